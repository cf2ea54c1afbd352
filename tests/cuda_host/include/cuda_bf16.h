// The part of CUDA's bfloat16 header that the kernels use.
#pragma once

#include <cuda_runtime.h>

struct __nv_bfloat16 {
  uint16_t bits;
};

inline float __bfloat162float(__nv_bfloat16 value) {
  return __uint_as_float(uint32_t{value.bits} << 16);
}

inline __nv_bfloat16 __float2bfloat16(float value) {
  if (std::isnan(value)) return {0x7FFF};
  const uint32_t bits = __float_as_uint(value);
  return {uint16_t((bits + 0x7FFFu + (bits >> 16 & 1)) >> 16)};
}
