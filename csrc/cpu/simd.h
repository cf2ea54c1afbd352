// Vectors of the instruction set that this file is compiled for (KG_ISA). Everything lives in that
// set's namespace, so the linker never mixes two sets' code.
#pragma once

#include <cstring>

#include "common/base.h"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define KG_LAMBDA __attribute__((always_inline))
#define KG_UNROLL _Pragma("GCC unroll 16")

namespace kgalign::KG_ISA {

#ifdef __AVX512F__
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));

constexpr float kInfinity = __builtin_inff();

template <class Vector = Floats>
KG_INLINE Vector load(const void* from) {
  Vector v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class Vector>
KG_INLINE void store(void* to, Vector v) {
  std::memcpy(to, &v, sizeof v);
}

KG_INLINE Floats splat(float x) { return x - Floats{}; }
KG_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }
KG_INLINE Floats abs(Floats x) { return (Floats)((Ints)x & 0x7FFFFFFF); }

// Keeps a product from being fused with the sum that follows it.
KG_INLINE Floats rounded(Floats x) {
#ifdef __x86_64__
  asm("" : "+v"(x));
#elif defined(__aarch64__)
  asm("" : "+w"(x));
#endif
  return x;
}

KG_INLINE Ints lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(kNumbers);
}

// Both return b when either is NaN.
#ifdef __AVX512F__
KG_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(-1, a, b); }
KG_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(-1, a, b); }
#elif defined(__AVX2__)
KG_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
KG_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
#else
KG_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }
KG_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }
#endif

// A bit for each lane in which a >= b.
KG_INLINE uint32_t lanes_at_least(Floats a, Floats b) {
#ifdef __AVX512F__
  return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps((Floats)(a >= b));
#elif defined(__x86_64__)
  return _mm_movemask_ps((Floats)(a >= b));
#else
  const Ints bits = (a >= b) & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// Writes the chosen lanes side by side. It may overwrite a whole vector's worth of memory.
KG_INLINE void store_chosen(void* to, uint32_t chosen, Ints v) {
#ifdef __AVX512F__
  store(to, _mm512_maskz_compress_epi32(chosen, (__m512i)v));
#else
  for (auto* next = static_cast<char*>(to); chosen; chosen &= chosen - 1, next += 4) {
    store<int32_t>(next, v[__builtin_ctz(chosen)]);
  }
#endif
}

// Writes the low 8 or 16 bits of each lane side by side.
template <class Element>
KG_INLINE void store_narrow(void* to, Words v) {
  typedef Element Elements __attribute__((vector_size(kLanes * sizeof(Element))));
#if defined(__AVX2__) && !defined(__AVX512F__)  // GCC 12 would take the lanes out one by one
  constexpr bool kBytes = sizeof(Element) == 1;
  const __m256i low = _mm256_set1_epi64x(kBytes ? 0x0C080400 : 0x0D0C090805040100);
  const __m256i halves = _mm256_shuffle_epi8((__m256i)v, low);
  const __m256i joined = kBytes ? _mm256_permutevar8x32_epi32(halves, _mm256_set1_epi64x(4LL << 32))
                                : _mm256_permute4x64_epi64(halves, 8);
  store(to, load<Elements>(&joined));
#else
  store(to, __builtin_convertvector(v, Elements));
#endif
}

// Combines all lanes, by halves.
template <class Combine>
KG_INLINE float fold(Floats v, Combine combine) {
  using Quad = float __attribute__((vector_size(16)));
#ifdef __AVX512F__
  const auto half = combine(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7),
                            __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15));
#else
  const auto half = v;
#endif
  Quad quad = __builtin_shufflevector(half, half, 0, 1, 2, 3);
#ifdef __AVX2__
  quad = combine(quad, __builtin_shufflevector(half, half, 4, 5, 6, 7));
#endif
  quad = combine(quad, __builtin_shufflevector(quad, quad, 2, 3, 2, 3));
  return combine(quad[0], quad[1]);
}

KG_INLINE float sum_of(Floats v) {
  return fold(v, [](auto a, auto b) KG_LAMBDA { return a + b; });
}

KG_INLINE float max_of(Floats v) {
  return fold(v, [](auto a, auto b) KG_LAMBDA { return a > b ? a : b; });
}

struct AllLanes {
  KG_LAMBDA Floats load(const float* from) const { return KG_ISA::load(from); }
  KG_LAMBDA void store(float* to, Floats v) const { KG_ISA::store(to, v); }
};

// The end of a row: other lanes load as zero and are not stored.
struct FirstLanes {
  int count;
#ifdef __AVX512F__
  KG_LAMBDA __mmask16 mask() const { return (1u << count) - 1; }
  KG_LAMBDA Floats load(const float* from) const { return _mm512_maskz_loadu_ps(mask(), from); }
  KG_LAMBDA void store(float* to, Floats v) const { _mm512_mask_storeu_ps(to, mask(), v); }
#elif defined(__AVX2__)
  KG_LAMBDA __m256i mask() const { return (__m256i)(lane_numbers() < count); }
  KG_LAMBDA Floats load(const float* from) const { return _mm256_maskload_ps(from, mask()); }
  KG_LAMBDA void store(float* to, Floats v) const { _mm256_maskstore_ps(to, mask(), v); }
#else
  KG_LAMBDA Floats load(const float* from) const {
    return Floats{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
  }
  KG_LAMBDA void store(float* to, Floats v) const {
    to[0] = v[0];
    if (count > 1) to[1] = v[1];
    if (count > 2) to[2] = v[2];
  }
#endif
};

// Calls body(offset, lanes) over a row of `size` floats.
template <class Body>
KG_INLINE void for_vectors(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, AllLanes{});
  if (i < size) body(i, FirstLanes{static_cast<int>(size - i)});
}

// Calls body(0 or 1 in turn, offset, lanes), for sums that run in two chains.
template <class Body>
KG_INLINE void for_alternate_vectors(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + 2 * kLanes <= size; i += 2 * kLanes)
    body(0, i, AllLanes{}), body(1, i + kLanes, AllLanes{});
  if (i + kLanes <= size) body(0, i, AllLanes{}), i += kLanes;
  if (i < size) body(1, i, FirstLanes{static_cast<int>(size - i)});
}

// The sum of term(offset, lanes) over a row, in an order that depends only on its size.
template <class Term>
KG_INLINE float sum_over(int64_t size, Term term) {
  Floats sums[2] = {};
  for_alternate_vectors(
      size, [&](int half, int64_t i, auto lanes) KG_LAMBDA { sums[half] += term(i, lanes); });
  return sum_of(sums[0] + sums[1]);
}

KG_INLINE float dot(const float* a, const float* b, int64_t size) {
  return sum_over(
      size, [&](int64_t i, auto lanes) KG_LAMBDA { return lanes.load(a + i) * lanes.load(b + i); });
}

KG_INLINE void prefetch_row(const float* row, int64_t size) {
  for (int64_t i = 0; i < size + 15; i += 16) __builtin_prefetch(row + i);
}

}  // namespace kgalign::KG_ISA
