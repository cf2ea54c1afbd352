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
  int outer_stride, depth_stride;
};

// The depth is the matrix's columns, or its rows if kTransposed.
template <bool kTransposed = false>
KG_DEVICE Factor factor(const Packed& matrix, int64_t outer_block, int64_t depth_block = 0) {
  const int down = matrix.offset(1, 0), across = matrix.offset(0, 1);
  const int outer = kTransposed ? across : down, depth = kTransposed ? down : across;
  return {matrix.data + outer_block * outer + depth_block * depth, outer, depth};
}

// A thread's part of a tile that is kWidth blocks wide.
template <int kWidth>
struct Sums {
  float values[2][2 * kWidth][4];

  KG_DEVICE float& operator()(int r, int e) { return values[r / 2][e / 2][r % 2 * 2 + e % 2]; }

  // The bits of row r's elements that pass a test.
  template <class Test>
  KG_DEVICE uint32_t where(int r, Test test) {
    uint32_t bits = 0;
    KG_UNROLLED (e, 32) {
      if (test((*this)(r, e))) bits |= 1u << e;
    }
    return bits;
  }

  // Calls body(element, its value) for each set bit.
  template <class Body>
  KG_DEVICE void for_each(int r, uint32_t bits, Body body) {
    for (; bits; bits &= bits - 1) body(__ffs(bits) - 1, pick<32>(r, 0, __ffs(bits) - 1));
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

// Shared memory holds two stages, each with a word a thread of every outer block of both factors,
// and the column terms of two tiles.
constexpr int kTermWords = kTile / 2;
__host__ __device__ constexpr size_t tile_bytes(int width = kTileBlocks) {
  return 2 * ((kTileBlocks + width) * kTileThreads + kTermWords) * sizeof(uint4);
}

inline Shape tile_shape(int64_t x, int y = 1, int width = kTileBlocks) {
  return {dim3(x, y), kTileThreads, tile_bytes(width)};
}

template <int kPlanes, int kWidth = kTileBlocks, bool kTransposeA = false, bool kTransposeB = false>
struct Tiles {
  static constexpr int kBlockWords = kPlanes * kPlaneWords;
  static constexpr int kStep = kTileThreads / kBlockWords;  // blocks of depth in a stage
  static constexpr int kStageWords = (kTileBlocks + kWidth) * kTileThreads;

  // Multiplies one tile of `a` by `tiles` consecutive tiles of `b`, over `depth` blocks, and calls
  // epilogue(tile, sums, terms) for each. `terms` is the tile's part of `column_terms` (which may
  // be null), in shared memory. The next stage loads during the products and the epilogue.
  template <class Epilogue>
  static KG_DEVICE void sweep(Factor a, Factor b, int tiles, int depth, const float2* column_terms,
                              Epilogue epilogue) {
    uint4* const stages = shared_memory<uint4>();
    uint4* const terms = stages + 2 * kStageWords;
    const int own_block = threadIdx.x / kBlockWords, own_word = threadIdx.x % kBlockWords;
    // Constants where they can be, which saves the registers of their multiples.
    const int64_t a_stride = kTransposeA ? kBlockWords : a.outer_stride;
    const int64_t b_stride = kTransposeB ? kBlockWords : b.outer_stride;
    const auto fetch = [&](int stage, int64_t tile, int at) {
      if (column_terms && at == 0 && threadIdx.x < kTermWords) {
        copy_async(terms + tile % 2 * kTermWords + threadIdx.x,
                   reinterpret_cast<const uint4*>(column_terms) + tile * kTermWords + threadIdx.x);
      }
      if (at + own_block >= depth) return;
      uint4* to = stages + stage * kStageWords + threadIdx.x;
      const uint4* from = a.data + int64_t{at + own_block} * a.depth_stride + own_word;
      KG_UNROLLED (i, kTileBlocks) copy_async(to + i * kTileThreads, from + i * a_stride);
      to += kTileBlocks * kTileThreads;
      from =
          b.data + tile * kWidth * b_stride + int64_t{at + own_block} * b.depth_stride + own_word;
      KG_UNROLLED (i, kWidth) copy_async(to + i * kTileThreads, from + i * b_stride);
    };

    int stage = 0;
    fetch(stage, 0, 0);
    for (int tile = 0; tile < tiles; ++tile) {
      Sums<kWidth> sums{};
      for (int at = 0; at < depth; at += kStep, stage ^= 1) {
        wait_for_copies();
        __syncthreads();  // This stage has arrived, and everyone has finished with the other.
        const bool last = at + kStep >= depth;
        if (tile + last < tiles) fetch(stage ^ 1, tile + last, last ? 0 : at + kStep);
        KG_UNROLLED (i, kStep) {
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
    KG_UNROLLED (p, kPlanes)
      load_matrices<kTransposed>(fragments[p], block + p * kPlaneWords + word);
  }

  // One block of depth. Eight independent products stand between two that share their sums.
  static KG_DEVICE void multiply(const uint4* stage, Sums<kWidth>& sums) {
    uint32_t a[2][kPlanes][4], b[2][kPlanes][4];
    KG_UNROLLED (m, 2) load<kTransposeA, false>(a[m], stage + (2 * warp_id() + m) * kTileThreads);
    KG_UNROLLED (pair, kWidth / 2) {
      KG_UNROLLED (n, 2) {
        load<kTransposeB, true>(b[n], stage + (kTileBlocks + 2 * pair + n) * kTileThreads);
      }
      // high * high, then low * high and high * low
      KG_UNROLLED (term, 2 * kPlanes - 1)
        KG_UNROLLED (m, 2)
          KG_UNROLLED (n, 4) {
            const uint32_t* column = b[n / 2][term / 2] + n % 2 * 2;
            multiply_add(sums.values[m][4 * pair + n], a[m][term % 2], column[0], column[1]);
          }
    }
  }
};

// Gives each block `share` consecutive steps of rows that are `length` steps long, and calls
// body(row, first step, steps) for each row that this block's share touches.
template <class Body>
KG_DEVICE void for_each_share(int rows, int length, int64_t share, Body body) {
  const int64_t end = min(int64_t{rows} * length, (blockIdx.x + 1) * share);
  for (int64_t at = blockIdx.x * share; at < end;) {
    const int first = at % length, steps = min(int64_t{length - first}, end - at);
    body(static_cast<int>(at / length), first, steps);
    at += steps;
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
