// Counter-based randomness. The templates take `Math`, a set of types and elementary functions:
// ScalarMath below, or the CPU's SIMD vectors.
#pragma once

#include <math.h>

#include "common/base.h"

namespace kgalign {

struct ScalarMath {
  using Bits = uint32_t;
  using Real = float;
  KG_INLINE void multiply_wide(uint32_t a, uint32_t b, uint32_t& high, uint32_t& low) {
    const uint64_t product = static_cast<uint64_t>(a) * b;
    high = static_cast<uint32_t>(product >> 32);
    low = static_cast<uint32_t>(product);
  }
  KG_INLINE float to_real(uint32_t x) { return static_cast<float>(x); }
#ifdef __CUDA_ARCH__
  KG_INLINE float sqrt(float x) {
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
  // The hardware's logarithm has an absolute error near 1, where a short series has none.
  KG_INLINE float log(float x) {
    const float t = x - 1.0f;
    const float series = t * (1.0f + t * (-0.5f + t * (1.0f / 3 + t * -0.25f)));
    return fabsf(t) < 1.0f / 32 ? series : __logf(x);
  }
  KG_INLINE float exp(float x) { return __expf(x); }
  KG_INLINE void sincos(float x, float& sine, float& cosine) { __sincosf(x, &sine, &cosine); }
#else
  KG_INLINE float sqrt(float x) { return sqrtf(x); }
  KG_INLINE float log(float x) { return logf(x); }
  KG_INLINE float exp(float x) { return expf(x); }
  KG_INLINE void sincos(float x, float& sine, float& cosine) { sine = sinf(x), cosine = cosf(x); }
#endif
};

// Philox4x32-10 (Salmon et al., 2011). Turns a counter into random bits, in place.
template <class Math = ScalarMath>
KG_INLINE void philox(uint64_t seed, typename Math::Bits (&words)[4]) {
  uint32_t key0 = static_cast<uint32_t>(seed), key1 = static_cast<uint32_t>(seed >> 32);
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    typename Math::Bits high0, low0, high1, low1;
    Math::multiply_wide(words[0], 0xD2511F53u, high0, low0);
    Math::multiply_wide(words[2], 0xCD9E8D57u, high1, low1);
    words[0] = high1 ^ words[1] ^ key0;
    words[1] = low1;
    words[2] = high0 ^ words[3] ^ key1;
    words[3] = low0;
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
}

// The steps of Box-Muller. A pair of values takes two random words.
template <class Math = ScalarMath>
KG_INLINE typename Math::Real uniform_from(typename Math::Bits word) {
  return Math::to_real((word >> 8) + 1u) * 0x1p-24f;  // in (0, 1]
}

template <class Math = ScalarMath>
KG_INLINE typename Math::Real squared_radius(typename Math::Real uniform) {
  return Math::log(uniform) * -2.0f;
}

template <class Math = ScalarMath>
KG_INLINE typename Math::Real angle_from(typename Math::Bits word) {
  return (Math::to_real(word >> 8) * 0x1p-23f - 1.0f) * 3.14159265f;
}

// The standard normal noise of flat elements 4q to 4q + 3, given q's two halves (Box-Muller).
template <class Math = ScalarMath>
KG_INLINE void normal_quad(uint64_t seed, typename Math::Bits q_low, typename Math::Bits q_high,
                           typename Math::Real (&noise)[4]) {
  typename Math::Bits words[4] = {q_low, q_high, {}, {}};
  philox<Math>(seed, words);
  for (int i = 0; i < 4; i += 2) {
    const auto uniform = uniform_from<Math>(words[i]), angle = angle_from<Math>(words[i + 1]);
    const auto radius = Math::sqrt(squared_radius<Math>(uniform));
    Math::sincos(angle, noise[i], noise[i + 1]);
    noise[i] *= radius;
    noise[i + 1] *= radius;
  }
}

}  // namespace kgalign
