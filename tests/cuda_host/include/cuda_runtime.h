// The part of CUDA C++ and its runtime that the kernels use, on top of the emulator. Warp
// functions assume a mask of all lanes.
#pragma once

#include <math.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "emulator.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

struct alignas(8) float2 {
  float x, y;
};
struct float3 {
  float x, y, z;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

namespace cuda_host {

template <class To, class From>
To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

// Calls combine(lanes) once the warp has arrived, where lanes(i) is lane i's slot.
template <class Slot, class Combine>
void collective(Slot& slot, Combine combine, Site site = Site::here()) {
  static const Combine stateless = combine;
  const auto unpack = [](void* const* slots) {
    stateless([slots](int lane) -> Slot& { return *static_cast<Slot*>(slots[lane]); });
  };
  warp_collective(&slot, unpack, site);
}

template <class T>
T shuffle(T value, int source, Site site) {
  struct Slot {
    T value, result;
    int source;
  } slot{value, value, source & (kLanes - 1)};
  const auto exchange = [](auto lanes) {
    for (int i = 0; i < kLanes; ++i) lanes(i).result = lanes(lanes(i).source).value;
  };
  collective(slot, exchange, site);
  return slot.result;
}

inline int lane() { return threadIdx.x % kLanes; }

}  // namespace cuda_host

#define CUDA_HOST_SITE cuda_host::Site site = cuda_host::Site::here()

inline void __syncthreads(CUDA_HOST_SITE) { cuda_host::block_barrier(false, site); }
inline int __syncthreads_or(int vote, CUDA_HOST_SITE) {
  return cuda_host::block_barrier(vote, site);
}
inline void __syncwarp(CUDA_HOST_SITE) { cuda_host::shuffle(0, 0, site); }

template <class T>
T __shfl_sync(unsigned, T value, int source, CUDA_HOST_SITE) {
  return cuda_host::shuffle(value, source, site);
}
template <class T>
T __shfl_xor_sync(unsigned, T value, int offset, CUDA_HOST_SITE) {
  return cuda_host::shuffle(value, cuda_host::lane() ^ offset, site);
}
template <class T>
T __shfl_up_sync(unsigned, T value, int offset, CUDA_HOST_SITE) {
  const int lane = cuda_host::lane();
  return cuda_host::shuffle(value, lane >= offset ? lane - offset : lane, site);
}

inline unsigned __ballot_sync(unsigned, int vote, CUDA_HOST_SITE) {
  unsigned slot = vote != 0;
  const auto count = [](auto lanes) {
    unsigned votes = 0;
    for (int i = 0; i < cuda_host::kLanes; ++i) votes |= lanes(i) << i;
    for (int i = 0; i < cuda_host::kLanes; ++i) lanes(i) = votes;
  };
  cuda_host::collective(slot, count, site);
  return slot;
}
inline int __any_sync(unsigned mask, int vote, CUDA_HOST_SITE) {
  return __ballot_sync(mask, vote, site) != 0;
}

// One fiber runs at a time, so these are atomic as they stand.
template <class T>
T atomicExch(T* to, T value) {
  std::swap(*to, value);
  return value;
}
template <class T>
T atomicAdd(T* to, T value) {
  return atomicExch(to, *to + value);
}
template <class T>
T atomicMin(T* to, T value) {
  return atomicExch(to, std::min(*to, value));
}

using std::max;
using std::min;
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline unsigned __float_as_uint(float value) { return cuda_host::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return cuda_host::bit_cast<float>(bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmul_rn(float a, float b) { return a * b; }  // The build turns contraction off.
#define __expf expf                                         // glibc declares this name too.

enum cudaError_t { cudaSuccess };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
using cudaStream_t = void*;
struct cudaFuncAttributes {};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

inline const char* cudaGetErrorString(cudaError_t) { return "no error"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

// So few multiprocessors that small inputs reach the kernels' loops over their work.
inline cudaError_t cudaDeviceGetAttribute(int* count, cudaDeviceAttr, int) {
  *count = 2;
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute, int) {
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, Kernel) {
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  cuda_host::launch(config->gridDim, config->blockDim, config->dynamicSmemBytes,
                    [&] { kernel(arguments...); });
  return cudaSuccess;
}
