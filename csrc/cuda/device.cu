// Clearing memory, and asking whether a device can run the kernels.
#include "cuda/warp.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kZerosEach = 8;

__global__ void __launch_bounds__(kThreads)
    clear(float* first, int64_t first_count, float* second, int64_t second_count) {
  KG_UNROLLED (i, kZerosEach) {
    const int64_t at = (int64_t{blockIdx.x} * kZerosEach + i) * kThreads + threadIdx.x;
    if (at < first_count) first[at] = 0.0f;
    if (at < second_count) second[at] = 0.0f;
  }
}

}  // namespace

void fill_zero(const Context& context, float* first, int64_t first_count, float* second,
               int64_t second_count) {
  const dim3 grid(ceil_div(std::max(first_count, second_count), kZerosEach * kThreads));
  launch(context, clear, {grid, kThreads}, first, first_count, second, second_count);
}

const char* obstacle(int device) {
  cudaFuncAttributes attributes;
  cudaError_t status = cudaSetDevice(device);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, clear);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

#define KG_QUOTE(...) #__VA_ARGS__
#define KG_QUOTE_VALUE(...) KG_QUOTE(__VA_ARGS__)
const char* architectures() { return KG_QUOTE_VALUE(__CUDA_ARCH_LIST__); }

}  // namespace kgalign::cuda
