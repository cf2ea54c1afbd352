// Products of packed matrices on the tensor cores, a tile at a time, handed to an epilogue in
// registers. Four warps each own 32 whole rows of the tile, so work along a row needs no barrier.
// Two blocks share a multiprocessor, and one multiplies while the other runs its epilogue.
#pragma once

#include "cuda/packed.cuh"
#include "cuda/warp.cuh"

namespace kgalign::cuda {

constexpr int kTileThreads = 4 * kLanes;
constexpr int kTileRows = 4;  // of each thread; four adjacent lanes share a row
#define KG_TILE_KERNEL __global__ void __launch_bounds__(kTileThreads, 2)

inline int tile_slots(const Context& context) { return 2 * multiprocessors(context); }

// A thread's row r and its element e, within the tile.
KG_DEVICE int tile_row(int r) { return warp_id() * 32 + r * 8 + lane_id() / 4; }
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

// One factor, from some block on. `outer` runs along the product's rows or columns.
struct Factor {
  const uint4* data;
  int64_t outer_stride, depth_stride;
};

// The depth is the matrix's columns, or its rows if kTransposed.
template <bool kTransposed = false>
KG_DEVICE Factor factor(const Packed& matrix, int64_t outer_block, int64_t depth_block = 0) {
  const int64_t down = matrix.offset(1, 0), across = matrix.offset(0, 1);
  const int64_t outer = kTransposed ? across : down, depth = kTransposed ? down : across;
  return {matrix.data + outer_block * outer + depth_block * depth, outer, depth};
}

// Tiles are 128 rows by kWidth blocks.
template <int kPlanes, int kWidth = kTileBlocks, bool kTransposeA = false, bool kTransposeB = false>
struct Tiles {
  static constexpr int kElements = 4 * kWidth;  // of each of a thread's rows
  static constexpr int kBlockWords = kPlanes * kPlaneWords;
  static constexpr int kStep = kTileThreads / kBlockWords;  // blocks of depth in a stage
  static constexpr int kStageWords = (kTileBlocks + kWidth) * kTileThreads;
  static constexpr int kTermWords = kTile / 2;
  static constexpr size_t kSharedBytes = 2 * (kStageWords + kTermWords) * sizeof(uint4);

  struct Sums {
    float values[2][2 * kWidth][4];
    KG_DEVICE float& operator()(int r, int e) { return values[r / 2][e / 2][r % 2 * 2 + e % 2]; }
  };

  // Multiplies one tile of `a` by `tiles` consecutive tiles of `b`, over `depth` blocks, and calls
  // epilogue(tile, sums, terms) for each. `terms` is the tile's part of `column_terms` (which may
  // be null), in shared memory. The next stage loads during the products and the epilogue.
  template <class Epilogue>
  static KG_DEVICE void sweep(Factor a, Factor b, int tiles, int depth, const float2* column_terms,
                              Epilogue epilogue) {
    uint4* const stages = shared_memory<uint4>();
    uint4* const terms = stages + 2 * kStageWords;
    const int own_block = threadIdx.x / kBlockWords, own_word = threadIdx.x % kBlockWords;
    const auto fetch = [&](int stage, int64_t tile, int at) {
      if (column_terms && at == 0 && threadIdx.x < kTermWords) {
        copy_async(terms + tile % 2 * kTermWords + threadIdx.x,
                   reinterpret_cast<const uint4*>(column_terms) + tile * kTermWords + threadIdx.x);
      }
      if (at + own_block >= depth) return;
      uint4* to = stages + stage * kStageWords + threadIdx.x;
      const uint4* from = a.data + (at + own_block) * a.depth_stride + own_word;
      KG_UNROLLED(i, kTileBlocks) copy_async(to + i * kTileThreads, from + i * a.outer_stride);
      to += kTileBlocks * kTileThreads;
      from = b.data + tile * kWidth * b.outer_stride + (at + own_block) * b.depth_stride + own_word;
      KG_UNROLLED(i, kWidth) copy_async(to + i * kTileThreads, from + i * b.outer_stride);
    };

    int stage = 0;
    fetch(stage, 0, 0);
    for (int tile = 0; tile < tiles; ++tile) {
      Sums sums{};
      for (int at = 0; at < depth; at += kStep, stage ^= 1) {
        wait_for_copies();
        __syncthreads();  // This stage has arrived, and everyone has finished with the other.
        const bool last = at + kStep >= depth;
        if (tile + last < tiles) fetch(stage ^ 1, tile + last, last ? 0 : at + kStep);
        KG_UNROLLED(i, kStep) {
          if (at + i < depth) multiply(stages + stage * kStageWords + i * kBlockWords, sums);
        }
      }
      epilogue(tile, sums, reinterpret_cast<const float2*>(terms + tile % 2 * kTermWords));
    }
  }

 private:
  // mma takes A's four matrices with the outer half varying fastest, and B's with the depth half.
  template <bool kTransposed, bool kIsB>
  static KG_DEVICE void load(uint32_t (&fragments)[kPlanes][4], const uint4* block) {
    const int lane = lane_id();
    const int word = kTransposed == kIsB ? lane : lane % 8 + (lane & 8) * 2 + (lane & 16) / 2;
    KG_UNROLLED(p, kPlanes)
    load_matrices<kTransposed>(fragments[p], block + p * kPlaneWords + word);
  }

  // One block of depth. Eight independent products stand between two that share their sums.
  static KG_DEVICE void multiply(const uint4* stage, Sums& sums) {
    uint32_t a[2][kPlanes][4], b[2][kPlanes][4];
    KG_UNROLLED(m, 2) load<kTransposeA, false>(a[m], stage + (2 * warp_id() + m) * kTileThreads);
    KG_UNROLLED(pair, kWidth / 2) {
      KG_UNROLLED(n, 2) {
        load<kTransposeB, true>(b[n], stage + (kTileBlocks + 2 * pair + n) * kTileThreads);
      }
      // high * high, then low * high and high * low
      KG_UNROLLED(term, 2 * kPlanes - 1) KG_UNROLLED(m, 2) KG_UNROLLED(n, 4) {
        const uint32_t* column = b[n / 2][term / 2] + n % 2 * 2;
        multiply_add(sums.values[m][4 * pair + n], a[m][term % 2], column[0], column[1]);
      }
    }
  }
};

// How many tiles of columns each block takes, so that the last wave of blocks is nearly full.
// `overhead` is a block's fixed cost, in tiles.
inline int tiles_per_block(const Context& context, int64_t row_tiles, int64_t column_tiles,
                           int64_t overhead, int64_t most_splits) {
  const int64_t slots = tile_slots(context);
  const auto cost = [&](int64_t tiles) {
    return ceil_div(row_tiles * ceil_div(column_tiles, tiles), slots) * (tiles + overhead);
  };
  int64_t best = column_tiles;
  for (int64_t splits = 2; splits <= std::min({column_tiles, slots, most_splits}); ++splits) {
    const int64_t tiles = ceil_div(column_tiles, splits);
    if (cost(tiles) < cost(best)) best = tiles;
  }
  return best;
}

// Calls `body` with the number of planes as a type.
template <class Body>
void with_planes(int planes, Body body) {
  planes == 1 ? body(std::integral_constant<int, 1>{}) : body(std::integral_constant<int, 2>{});
}

}  // namespace kgalign::cuda
