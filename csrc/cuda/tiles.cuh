// A tile of products in registers, and how tiles are shared out. A group of four warps makes a
// tile. Each owns 32 whole rows of it, so work along a row needs no barrier.
#pragma once

#include "cuda/packed.cuh"
#include "cuda/warp.cuh"

namespace kgalign::cuda {

constexpr int kTileThreads = 4 * kLanes;
constexpr int kTileRows = 4;  // of each thread; four adjacent lanes share a row
// Two blocks share a multiprocessor, and one multiplies while the other runs its epilogue.
#define KG_TILE_KERNEL __global__ void __launch_bounds__(kTileThreads, 2)

inline int tile_slots(const Context& context) { return 2 * multiprocessors(context); }

// A thread's row r and its element e, within the tile.
KG_DEVICE int tile_row(int r, int lane = lane_id()) {
  return r / 2 * 64 + warp_id() % 4 * 16 + r % 2 * 8 + lane / 4;
}
KG_DEVICE int tile_column(int e) { return e / 2 * 8 + lane_id() % 4 * 2 + e % 2; }

// The bits of the elements whose columns are below `limit`, in a tile 128 wide.
KG_DEVICE uint32_t elements_below(int64_t limit) {
  if (limit >= kTile) return ~0u;
  const int pairs = limit / 8, rest = min(max(int(limit % 8) - lane_id() % 4 * 2, 0), 2);
  return static_cast<uint32_t>((uint64_t{1} << (2 * pairs + rest)) - 1);
}

// The bit of the element on the tile's diagonal in row r, if this thread holds it.
KG_DEVICE uint32_t diagonal_element(int r) {
  const int row = tile_row(r);
  return row % 8 / 2 == lane_id() % 4 ? 1u << (row / 8 * 2 + row % 2) : 0u;
}

// A thread's part of a tile that is kWidth blocks wide.
template <int kWidth>
struct Sums {
  float values[2][2 * kWidth][4];

  KG_DEVICE float& operator()(int r, int e) { return values[r / 2][e / 2][r % 2 * 2 + e % 2]; }

  // The bits of those that pass a test, among kCount elements of row r from `first` on.
  template <int kCount = 32, class Test>
  KG_DEVICE uint32_t where(int r, Test test, int first = 0) {
    uint32_t bits = 0;
    KG_UNROLLED (e, kCount) {
      if (test((*this)(r, first + e))) bits |= 1u << e;
    }
    return bits;
  }

  // Calls body(element, its value) for each of those bits that is set.
  template <int kCount = 32, class Body>
  KG_DEVICE void for_each(int r, uint32_t bits, Body body, int first = 0) {
    for (; bits; bits &= bits - 1) {
      body(first + __ffs(bits) - 1, pick<kCount>(r, first, __ffs(bits) - 1));
    }
  }

  // A tree of selects, since an index known only at run time would move the sums out of registers.
  template <int kCount>
  KG_DEVICE float pick(int r, int first, int e) {
    if constexpr (kCount == 1) {
      return (*this)(r, first);
    } else {
      const float low = pick<kCount / 2>(r, first, e);
      const float high = pick<kCount / 2>(r, first + kCount / 2, e);
      return e & kCount / 2 ? high : low;
    }
  }
};

// Writes one tile of a packed matrix. A warp's fragment of sums is one of its 8 x 8 matrices.
template <int kPlanes>
KG_DEVICE void store_packed(Sums<kTileBlocks>& sums, const Packed& matrix, int row_tile, int tile) {
  KG_UNROLLED (r, kTileRows) {
    const int row_block = row_tile * kTileBlocks + tile_row(r) / kBlock;
    auto* to = reinterpret_cast<uint32_t*>(matrix.block(row_block, tile * kTileBlocks));
    to = unhoisted(to + lane_id());
    KG_UNROLLED (n, 16) {
      uint32_t high, low;
      split(sums(r, 2 * n), sums(r, 2 * n + 1), high, low);
      const int at = (n / 2 * kPlanes * 4 + n % 2 * 2 + r % 2) * kLanes;
      to[at] = high;
      if (kPlanes == 2) to[at + 4 * kLanes] = low;
    }
  }
}

// Gives each block `share` consecutive steps of rows that are `length` steps long, and calls
// body(row, first step, steps) for each row that this block's share touches.
template <class Body>
KG_DEVICE void for_each_share(int rows, int length, int64_t share, Body body) {
  int row = uniform(blockIdx.x * share / length), first = uniform(blockIdx.x * share % length);
  for (; share > 0 && row < rows; ++row, first = 0) {
    const int steps = min(int64_t{length - first}, share);
    body(row, first, steps);
    share -= steps;
    __syncthreads();  // before the next sweep overwrites the stages
  }
}

// How many tiles of columns each block takes, so that the last wave of blocks is nearly full.
// `overhead` is a block's fixed cost, in tiles.
inline int tiles_per_block(const Context& context, int64_t row_tiles, int64_t column_tiles,
                           float overhead) {
  const int64_t slots = tile_slots(context);
  const auto cost = [&](int64_t tiles) {
    return ceil_div(row_tiles * ceil_div(column_tiles, tiles), slots) * (tiles + overhead);
  };
  int64_t best = column_tiles;
  for (int64_t splits = 2; splits <= std::min(column_tiles, slots); ++splits) {
    const int64_t tiles = ceil_div(column_tiles, splits);
    if (cost(tiles) < cost(best)) best = tiles;
  }
  return best;
}

}  // namespace kgalign::cuda
