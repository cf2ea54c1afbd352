#include "cuda/launch.cuh"

namespace kgalign::cuda {
namespace {

__global__ void probe() {}

}  // namespace

const char* obstacle(int device) {
  cudaFuncAttributes attributes;
  cudaError_t status = cudaSetDevice(device);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, probe);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace kgalign::cuda
