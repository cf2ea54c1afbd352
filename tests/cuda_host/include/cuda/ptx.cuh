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

// A register holds kPacked factors: two halves, or one TF32 value. Tensor cores round their sums
// toward zero, so this does too.
template <int kPacked>
void emulate_mma(float* sums, const uint32_t* a, uint32_t b0, uint32_t b1) {
  struct Slot {
    float* sums;
    const uint32_t* a;
    uint32_t b[2];
  } slot{sums, a, {b0, b1}};
  cuda_host::collective<Slot>(slot, [](auto lanes) {
    constexpr int kHalf = 4 * kPacked;  // of the depth
    double left[16][2 * kHalf], right[2 * kHalf][8];
    for (int lane = 0; lane < 32; ++lane) {
      for (int part = 0; part < kPacked; ++part) {
        const auto value = [&](uint32_t bits) {
          return kPacked == 2 ? __half2float({uint16_t(bits >> 16 * part)})
                              : __uint_as_float(bits >> 13 << 13);
        };
        const int group = lane / 4, depth = lane % 4 * kPacked + part;
        for (int i = 0; i < 4; ++i)
          left[group + i % 2 * 8][depth + i / 2 * kHalf] = value(lanes(lane).a[i]);
        for (int i = 0; i < 2; ++i) right[depth + i * kHalf][group] = value(lanes(lane).b[i]);
      }
    }
    for (int row = 0; row < 16; ++row) {
      double products[8] = {};
      for (int depth = 0; depth < 2 * kHalf; ++depth)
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

constexpr auto multiply_add = emulate_mma<2>;
constexpr auto multiply_add_tf32 = emulate_mma<1>;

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
