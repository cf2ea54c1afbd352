// The part of CUDA's half-precision header that the kernels use.
#pragma once

#include <cuda_runtime.h>

struct __half {
  uint16_t bits;
};

struct alignas(4) __half2 {
  __half x, y;
};

inline float __half2float(__half value) {
  const uint32_t magnitude = (value.bits & 0x7FFFu) << 13;
  const float result = magnitude >= 0x7C00u << 13 ? __uint_as_float(magnitude | 0x7F800000u)
                                                  : __uint_as_float(magnitude) * 0x1p112f;
  return __uint_as_float(__float_as_uint(result) | (value.bits & 0x8000u) << 16);
}

inline __half __float2half(float value) {
  const uint32_t sign = __float_as_uint(value) >> 16 & 0x8000u;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return {0x7FFF};
  if (magnitude >= 65520.f) return {uint16_t(sign | 0x7C00u)};
  const int exponent = std::max(std::ilogb(magnitude), -14);
  const int significand = std::nearbyint(std::ldexp(magnitude, 10 - exponent));
  return {uint16_t(sign | (((exponent + 14) << 10) + significand))};
}

inline __half2 __floats2half2_rn(float x, float y) { return {__float2half(x), __float2half(y)}; }

inline float2 __half22float2(__half2 pair) { return {__half2float(pair.x), __half2float(pair.y)}; }
