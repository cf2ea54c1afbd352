// Reading and writing fp32, fp16 and bf16 arrays as floats, singly or four at a time.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "cuda/launch.cuh"

namespace kgalign::cuda {

KG_DEVICE float widen(float value) { return value; }
KG_DEVICE float widen(__half value) { return __half2float(value); }
KG_DEVICE float widen(__nv_bfloat16 value) { return __bfloat162float(value); }
KG_DEVICE void narrow(float value, float& to) { to = value; }
KG_DEVICE void narrow(float value, __half& to) { to = __float2half(value); }
KG_DEVICE void narrow(float value, __nv_bfloat16& to) { to = __float2bfloat16(value); }

// Four columns, adjacent unless said otherwise.
struct Quad {
  float values[4];
  KG_DEVICE float& operator[](int i) { return values[i]; }
  KG_DEVICE float operator[](int i) const { return values[i]; }
};

KG_DEVICE float dot(const Quad& a, const Quad& b, float sum = 0.0f) {
  KG_UNROLLED (i, 4) sum = fmaf(a[i], b[i], sum);
  return sum;
}

// How a kernel reaches an array of T. If kAligned, a quad is one access, and is never cut short.
template <class T, bool kAligned>
struct Access {
  using Floats = Access<float, kAligned>;
  struct alignas(4 * sizeof(T)) Packet {
    T values[4];
  };

  static KG_DEVICE float get(const void* data, int64_t at) {
    return widen(static_cast<const T*>(data)[at]);
  }

  static KG_DEVICE void set(void* data, int64_t at, float value) {
    narrow(value, static_cast<T*>(data)[at]);
  }

  // Columns from `dim` on read as zero.
  static KG_DEVICE Quad load(const void* data, int64_t row, int column, int dim) {
    const T* from = static_cast<const T*>(data) + row * dim + column;
    Quad quad{};
    if constexpr (kAligned) {
      Packet packet{};
      if (column < dim) packet = *reinterpret_cast<const Packet*>(from);
      KG_UNROLLED (i, 4) quad[i] = widen(packet.values[i]);
    } else {
      KG_UNROLLED (i, 4) quad[i] = widen(column + i < dim ? from[i] : T{});
    }
    return quad;
  }

  // The same for four columns that are a warp's width apart.
  static KG_DEVICE Quad load_spread(const void* data, int64_t row, int column, int dim) {
    const T* from = static_cast<const T*>(data) + row * dim + column;
    Quad quad;
    KG_UNROLLED (i, 4) quad[i] = widen(column + 32 * i < dim ? from[32 * i] : T{});
    return quad;
  }

  static KG_DEVICE void store(void* data, int64_t row, int column, int dim, const Quad& quad) {
    T* to = static_cast<T*>(data) + row * dim + column;
    Packet packet;
    KG_UNROLLED (i, 4) narrow(quad[i], packet.values[i]);
    if constexpr (kAligned) {
      if (column < dim) *reinterpret_cast<Packet*>(to) = packet;
    } else {
      KG_UNROLLED (i, 4) {
        if (column + i < dim) to[i] = packet.values[i];
      }
    }
  }
};

// Whether quads of these arrays, with rows of `dim`, can be single accesses.
template <class... Pointers>
__host__ KG_DEVICE bool aligned(int64_t dim, Pointers... arrays) {
  return dim % 4 == 0 && ((reinterpret_cast<uintptr_t>(arrays) % 16 == 0) && ...);
}

// These call `body` with the Access type that fits.
template <bool kAligned = false, class Body>
void with_access(DType dtype, Body body) {
  if (dtype == DType::kFloat32) body(Access<float, kAligned>{});
  if (dtype == DType::kFloat16) body(Access<__half, kAligned>{});
  if (dtype == DType::kBFloat16) body(Access<__nv_bfloat16, kAligned>{});
}

template <class Body>
void with_access(DType dtype, bool is_aligned, Body body) {
  is_aligned ? with_access<true>(dtype, body) : with_access<false>(dtype, body);
}

}  // namespace kgalign::cuda
