// Elementary functions on vectors, to about one unit in float32's last place.
#pragma once

#include <math.h>

#include <initializer_list>

#include "cpu/simd.h"

namespace kgalign::KG_ISA {

// Adding this to a float under 2^22 leaves the nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23f;

struct VectorMath {
  using Bits = Words;
  using Real = Floats;

  KG_INLINE void multiply_wide(Words a, uint32_t b, Words& high, Words& low) {
    using Longs = uint64_t __attribute__((vector_size(4 * kLanes)));
    const auto times_b = [b](Longs x) KG_LAMBDA {
#ifdef __AVX512F__
      return (Longs)_mm512_maskz_mul_epu32(-1, (__m512i)x, _mm512_set1_epi32(b));
#elif defined(__AVX2__)
      return (Longs)_mm256_mul_epu32((__m256i)x, _mm256_set1_epi32(b));
#elif defined(__x86_64__)
      return (Longs)_mm_mul_epu32((__m128i)x, _mm_set1_epi32(b));
#else
      return (x & 0xFFFFFFFF) * b;
#endif
    };
    const Longs even = times_b((Longs)a), odd = times_b((Longs)a >> 32);
#if defined(__AVX2__) && !defined(__AVX512F__)
    high = (Words)_mm256_blend_epi32((__m256i)(even >> 32), (__m256i)odd, 0xAA);
#else
    high = (Words)((even >> 32) | (odd & 0xFFFFFFFF00000000));
#endif
    low = a * b;
  }

  KG_INLINE Floats to_real(Words x) { return to_floats((Ints)x); }  // x < 2^31

  KG_INLINE Floats sqrt(Floats x) {
#ifdef __AVX512F__
    return _mm512_maskz_sqrt_ps(-1, x);
#elif defined(__AVX2__)
    return _mm256_sqrt_ps(x);
#elif defined(__x86_64__)
    return _mm_sqrt_ps(x);
#else
    return Floats{sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
  }

  // Zero below e^-87.7 and infinite above e^88.4. NaN stays NaN.
  KG_INLINE Floats exp(Floats x) {
    x = min(splat(89.0f), max(splat(-88.0f), x));
    const Floats shifted = x * 1.44269504f + kRounder, n = shifted - kRounder;
    const Floats r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
    Floats p = r * (1.0f / 5040) + 1.0f / 720;
    for (float c : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) p = p * r + c;
    return p * (Floats)(((Words)shifted + 127) << 23);
  }

  // 2^x to 3 parts in a million, with exp's range. The polynomial is a minimax fit.
  KG_INLINE Floats rough_exp2(Floats x) {
    x = min(splat(128.0f), max(splat(-127.0f), x));
    const Floats shifted = x + (kRounder + 127), r = x - (shifted - (kRounder + 127));
    Floats p = r * 0.00958287326f + 0.0559064813f;
    for (float c : {0.240240986f, 0.693124187f, 1.0f}) p = p * r + c;
    return p * (Floats)((Words)shifted << 23);
  }

  // For positive, normal x: log m = 2 atanh((m - 1) / (m + 1)), with m near 1.
  KG_INLINE Floats log(Floats x) {
    const Ints exponent = ((Ints)x - 0x3F3504F3) >> 23;  // the bits of sqrt(1/2)
    const Floats m = (Floats)((Words)x - ((Words)exponent << 23));
    const Floats s = (m - 1.0f) / (m + 1.0f), square = s * s;
    Floats p = square * (2.0f / 9) + 2.0f / 7;
    for (float c : {2.0f / 5, 2.0f / 3, 2.0f}) p = p * square + c;
    return to_floats(exponent) * 0.693147181f + s * p;
  }

  // For |x| <= pi.
  KG_INLINE void sincos(Floats x, Floats& sine, Floats& cosine) {
    const Floats shifted = x * 0.318309886f + kRounder, turns = shifted - kRounder;
    const Floats r = (x - turns * 3.140625f) - turns * 9.67653590e-4f, square = r * r;
    Floats s = square * (-1.0f / 39916800) + 1.0f / 362880;
    for (float c : {-1.0f / 5040, 1.0f / 120, -1.0f / 6, 1.0f}) s = s * square + c;
    Floats c = square * (1.0f / 479001600) - 1.0f / 3628800;
    for (float k : {1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1.0f}) c = c * square + k;
    const Words sign = (Words)shifted << 31;
    sine = (Floats)((Words)(s * r) ^ sign);
    cosine = (Floats)((Words)c ^ sign);
  }
};

// NaN where the squares overflow, since a zero would pass unnoticed.
KG_INLINE float inverse_norm(const float* x, int64_t dim) {
  const float norm = sqrtf(dot(x, x, dim));
  return 1.0f / (norm < kMinNorm ? kMinNorm : norm) + (norm - norm);
}

// Turns the gradient by x / |x| into the gradient by x. `out` may be `gradient`.
KG_INLINE void through_normalization(const float* x, const float* gradient, int64_t dim,
                                     float* out) {
  const float scale = inverse_norm(x, dim);
  const float along = scale < 1.0f / kMinNorm ? dot(x, gradient, dim) * scale * scale : 0.0f;
  for_vectors(dim, [&](int64_t i, auto lanes) KG_LAMBDA {
    lanes.store(out + i, (lanes.load(gradient + i) - lanes.load(x + i) * along) * scale);
  });
}

}  // namespace kgalign::KG_ISA
