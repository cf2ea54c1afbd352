// What every kernel call shares, on the host and on the device.
#pragma once

#include <cstddef>
#include <cstdint>

// Internal linkage keeps each instruction set's copy of a function apart.
#ifdef __CUDACC__
#define KG_INLINE static __host__ __device__ __forceinline__
#else
#define KG_INLINE static inline __attribute__((always_inline))
#endif

// Names the members of a call's struct for the bindings, which fill them from keyword arguments.
#define KG_FIELDS(...)                \
  template <class Visitor>            \
  void fields(Visitor&& visit) {      \
    visit(#__VA_ARGS__, __VA_ARGS__); \
  }

namespace kgalign {

// The element type behind a call's void pointers. The CPU kernels are given kFloat32 only.
// Arrays are contiguous and row-major, but aligned only to their element.
enum class DType : int { kFloat32, kFloat16, kBFloat16 };

struct Context {
  int threads;   // CPU only
  int device;    // CUDA only; already the current device
  void* stream;  // CUDA only
  void* (*allocate)(void* owner, size_t bytes);
  void* owner;

  // Uninitialised memory on the call's device, aligned to 64 bytes or more. torch owns it, so it is
  // ordered on the stream and safe under graph capture, and frees it when the call returns. Each
  // request costs a few microseconds and must come from the calling thread.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(allocate(owner, sizeof(T) * static_cast<size_t>(count)));
  }
};

KG_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
KG_INLINE int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// Vectors are divided by max(norm, kMinNorm), as in torch.nn.functional.normalize.
constexpr float kMinNorm = 1e-12f;

}  // namespace kgalign
