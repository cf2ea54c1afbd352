// The host side of a kernel: checked launches, scratch memory and facts about the device.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "common/calls.h"

#define KG_DEVICE __device__ __forceinline__
// A loop whose index is a constant in each copy, so that the arrays it indexes stay in registers.
#define KG_UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

namespace kgalign::cuda {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
  }
}

// This module has its own copy of the CUDA runtime, so it selects the device for itself.
inline cudaStream_t stream_of(const Context& context) {
  check(cudaSetDevice(context.device));
  return static_cast<cudaStream_t>(context.stream);
}

inline int multiprocessors(const Context& context) {
  int count;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, context.device));
  return count;
}

struct Shape {
  dim3 grid;
  int threads;
  size_t shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(const Context& context, void (*kernel)(Parameters...), Shape shape,
            const Arguments&... arguments) {
  if (shape.grid.x == 0 || shape.grid.y == 0) return;
  cudaLaunchConfig_t config{};
  config.stream = stream_of(context);
  config.gridDim = shape.grid;
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  if (shape.shared_bytes > 48 << 10) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(shape.shared_bytes)));
  }
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// Clears one array or two. In a CUDA graph, a kernel follows another sooner than a memset does.
void fill_zero(const Context& context, float* first, int64_t first_count, float* second = nullptr,
               int64_t second_count = 0);

template <class T>
struct Request {
  T*& pointer;
  int64_t count;
  int64_t bytes() const { return round_up(count * sizeof(T), 256); }
};

template <class T>
Request<T> request(T*& pointer, int64_t count) {
  return {pointer, count};
}

// Points every request at scratch memory. One allocation serves them all, as each calls Python.
template <class... T>
void allocate(Context& context, Request<T>... requests) {
  char* next = context.scratch<char>((requests.bytes() + ...));
  ((requests.pointer = reinterpret_cast<T*>(next), next += requests.bytes()), ...);
}

// The least power of two that is at least `value`, kept within two bounds that are powers of two.
inline int64_t power_of_two(int64_t value, int64_t least, int64_t most) {
  while (least < value && least < most) least *= 2;
  return least;
}

}  // namespace kgalign::cuda
