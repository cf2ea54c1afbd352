// Stands in for csrc/cuda/ptx.cuh. The fragment layouts are those of the PTX ISA manual.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

namespace kgalign::cuda {

template <class T>
T* shared_memory() {
  return static_cast<T*>(cuda_host::shared_memory());
}

inline void copy_async(uint4* to, const uint4* from) { cuda_host::start_copy(to, from); }

inline void wait_for_copies() { cuda_host::finish_copies(); }

template <bool kTransposed>
void load_matrices(uint32_t (&fragments)[4], const uint4* row) {
  struct Slot {
    uint32_t* fragments;
    const uint16_t* row;
  } slot{fragments, reinterpret_cast<const uint16_t*>(row)};
  cuda_host::collective<Slot>(slot, [](auto lanes) {
    for (int lane = 0; lane < 32; ++lane) {
      for (int matrix = 0; matrix < 4; ++matrix) {
        const auto at = [&](int r, int c) -> uint32_t {
          return kTransposed ? lanes(8 * matrix + c).row[r] : lanes(8 * matrix + r).row[c];
        };
        const int r = lane / 4, c = lane % 4 * 2;
        lanes(lane).fragments[matrix] = at(r, c) | at(r, c + 1) << 16;
      }
    }
  });
}

// Tensor cores round their sums toward zero, so this does too.
inline void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  struct Slot {
    float* sums;
    const uint32_t* a;
    uint32_t b[2];
  } slot{sums, a, {b0, b1}};
  cuda_host::collective<Slot>(slot, [](auto lanes) {
    double left[16][16], right[16][8];
    for (int lane = 0; lane < 32; ++lane) {
      for (int half = 0; half < 2; ++half) {
        const auto value = [&](uint32_t pair) {
          return __half2float({uint16_t(pair >> 16 * half)});
        };
        const int group = lane / 4, depth = lane % 4 * 2 + half;
        for (int i = 0; i < 4; ++i)
          left[group + i % 2 * 8][depth + i / 2 * 8] = value(lanes(lane).a[i]);
        for (int i = 0; i < 2; ++i) right[depth + i * 8][group] = value(lanes(lane).b[i]);
      }
    }
    for (int row = 0; row < 16; ++row) {
      double products[8] = {};
      for (int depth = 0; depth < 16; ++depth)
        for (int column = 0; column < 8; ++column)
          products[column] += left[row][depth] * right[depth][column];
      for (int column = 0; column < 8; ++column) {
        float& sum = lanes(row % 8 * 4 + column / 2).sums[row / 8 * 2 + column % 2];
        const auto exact = cuda_host::bit_cast<uint64_t>(sum + products[column]);
        sum = cuda_host::bit_cast<double>(exact >> 29 << 29);
      }
    }
  });
}

template <class T>
T* unhoisted(T* pointer) {
  return pointer;
}

inline float fast_exp2(float x) { return std::exp2(x); }

inline void atomic_add(float2* to, float2 value) {
  to->x += value.x;
  to->y += value.y;
}

}  // namespace kgalign::cuda
