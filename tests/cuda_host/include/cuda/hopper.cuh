// Stands in for csrc/cuda/hopper.cuh. Copies and products happen as late as they may.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/ptx.cuh"

namespace kgalign::cuda {

inline bool on_hopper() { return cuda_host::hopper; }
inline void open_products() {}
using cuda_host::commit_products;

template <int kPending, class Sums>
void wait_for_products(Sums&) {
  cuda_host::finish_products(kPending);
}

using GroupFactor = const uint4*;
inline GroupFactor group_factor(const uint4* factor) { return factor; }

// One row of a factor that is stored as 8 x 8 matrices, [outer / 8][depth / 8].
template <bool kTransposed>
void read_factor(float (&values)[16], const uint4* factor, int outer) {
  const __half* halves = reinterpret_cast<const __half*>(factor) + outer / 8 * 128;
  for (int depth = 0; depth < 16; ++depth) {
    const int within = kTransposed ? depth % 8 * 8 + outer % 8 : outer % 8 * 8 + depth % 8;
    values[depth] = __half2float(halves[depth / 8 * 64 + within]);
  }
}

template <bool kTransposeA, bool kTransposeB, int kOctets>
void group_multiply_add(float (&sums)[kOctets][4], GroupFactor a, GroupFactor b) {
  cuda_host::start_product([&sums, a, b] {
    const int warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
    float rows[2][16], column[16];
    for (int r = 0; r < 2; ++r) read_factor<kTransposeA>(rows[r], a, 16 * warp + 8 * r + lane / 4);
    for (int e = 0; e < 2 * kOctets; ++e) {
      read_factor<kTransposeB>(column, b, e / 2 * 8 + lane % 4 * 2 + e % 2);
      for (int r = 0; r < 2; ++r) {
        double products = 0;
        for (int depth = 0; depth < 16; ++depth) products += rows[r][depth] * column[depth];
        add_truncated(sums[e / 2][2 * r + e % 2], products);
      }
    }
  });
}

struct SliceMap {
  const uint4* data;
  int blocks;
  uint64_t block_stride, outer_half_stride, depth_half_stride;
};

template <class... Fields>
SliceMap map_slices(const Context&, uint4* data, int blocks, Fields... strides) {
  return {data, blocks, uint64_t(strides)...};
}

inline bool elected() { return cuda_host::lane() == 0; }

struct Arrival {
  uint64_t state;

  void open() { cuda_host::open_arrival(this); }
  static void publish() {}
  void close() { cuda_host::close_arrival(this); }
  void expect(int words) { cuda_host::expect_bytes(this, words * sizeof(uint4)); }
  void wait(int parity) { cuda_host::wait_for_arrival(this, parity); }

  void copy(uint4* to, const uint4* from, int words) {
    cuda_host::order_copy(this, to, from, words * sizeof(uint4));
  }

  void copy_slice(uint4* to, const SliceMap& map, int first) {
    for (int i = 0; i < 4 * map.blocks; ++i) {
      const uint64_t offset = i / 4 * map.block_stride + i / 2 % 2 * map.outer_half_stride +
                              i % 2 * map.depth_half_stride;
      copy(to + 8 * i, map.data + 32 * int64_t{first} + offset, 8);
    }
  }
};

}  // namespace kgalign::cuda
