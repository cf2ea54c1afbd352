// Adds weights * negatives to the anchors' gradients, and weights^T * anchors to the negatives'.
// There are few tiles and they are deep, so blocks share out the depth.
#include "cuda/contrastive.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kGroups = 2;
// Adding a tile to the gradient takes about as long as this many blocks of depth.
constexpr int kAddingSteps = 16;

template <int kPlanes, int kWidth, bool kTransposed>
using Core = Tiles<kPlanes, kWidth, kGroups, kTransposed, true>;

struct Factors {
  Factor weights, transposed_weights, vectors;
};

// One tile of the vectors, and the tiles whose vectors its gradient sums.
struct Product {
  int tile, first, count;
  bool transposed;

  // The strip's anchors come first, then their negatives.
  static __host__ KG_DEVICE int total(const Pass& pass, const WeightStrip& strip) {
    return strip.tiles + (pass.symmetric ? strip.tiles + pass.side_tiles - 2 : pass.side_tiles);
  }

  KG_DEVICE Product(const Pass& pass, const WeightStrip& strip, int number) {
    transposed = number >= strip.tiles;
    if (!transposed) {
      tile = strip.first_tile + number, first = pass.first_negative(tile), count = pass.span();
    } else if (!pass.symmetric) {
      tile = pass.side_tiles + number - strip.tiles, first = strip.first_tile, count = strip.tiles;
    } else {
      tile = strip.first_tile + number - strip.tiles + 1;
      first = max(strip.first_tile, tile - pass.side_tiles + 1);
      count = min(strip.first_tile + strip.tiles, tile) - first;
    }
  }

  KG_DEVICE int steps() const { return count * kTileBlocks + kAddingSteps; }
};

// Adds the first `room` columns of a thread's row r. The whole warp takes part.
template <int kWidth>
KG_DEVICE void add_row(Sums<kWidth>& sums, int r, float* to, int room, bool in_quads) {
  if (has_vector_atomics() && in_quads) {
    // Adjacent lanes trade pairs, so that a row's four lanes add to a whole block at once.
    const bool odd = lane_id() % 2;
    const int own = lane_id() % 2 * 8 + lane_id() / 2 % 2 * 4;
    KG_UNROLLED (n, kWidth) {
      float low[2], high[2];
      KG_UNROLLED (i, 2) {
        low[i] = sums(r, 4 * n + i), high[i] = sums(r, 4 * n + 2 + i);
        const float traded = __shfl_xor_sync(kAllLanes, odd ? low[i] : high[i], 1);
        low[i] = odd ? traded : low[i], high[i] = odd ? high[i] : traded;
      }
      const int at = n * kBlock + own;
      if (at < room)
        atomic_add(reinterpret_cast<float4*>(to + at), {low[0], low[1], high[0], high[1]});
    }
  } else {
    to += tile_column(0), room -= tile_column(0);
    KG_UNROLLED (e, 4 * kWidth) {
      const int at = e / 2 * 8 + e % 2;
      if (at < room) atomicAdd(to + at, sums(r, e));
    }
  }
}

// `depth` blocks of a product from `skipped` on, for the columns of blockIdx.y.
template <int kPlanes, int kWidth, bool kTransposed>
KG_DEVICE void add_product(const Pass& pass, const Factors& factors, const WeightStrip& strip,
                           const Product& product, int skipped, int depth) {
  const bool draft = pass.keeps_draft(strip.first_tile);
  const int first_block = blockIdx.y * kGroups * kWidth, dim = pass.dim;
  const auto add = [&](int, auto& sums, const float2*) {
    const int side = product.tile / pass.side_tiles % 2;
    const int column = (first_block + warp_id() / 4 * kWidth) * kBlock;
    KG_UNROLLED (r, kTileRows) {
      const int64_t item = int64_t{product.tile % pass.side_tiles} * kTile + tile_row(r);
      float scale = draft ? exp2f(pass.draft_lift()) : 1.0f;
      if (draft && !kTransposed) scale *= pass.draft_scale(item);
      KG_UNROLLED (e, 4 * kWidth) sums(r, e) *= scale;
      add_row(sums, r, unhoisted(pass.gradient + (side * pass.batch + item) * dim + column),
              item < pass.batch ? dim - column : 0, dim % 4 == 0);
    }
  };
  const int top = strip.first_tile, left = pass.first_negative(top);
  const int outer = (product.tile - (kTransposed ? left : top)) * kTileBlocks;
  const int inner = (product.first - (kTransposed ? top : left)) * kTileBlocks + skipped;
  const int vector_tile = product.first + (draft && kTransposed ? 2 * pass.side_tiles : 0);
  Core<kPlanes, kWidth, kTransposed>::sweep(
      {{kTransposed ? factors.transposed_weights : factors.weights, outer, inner},
       {factors.vectors, first_block, vector_tile * kTileBlocks + skipped},
       1,
       depth},
      false, add);
}

// Each block takes `share` consecutive steps of the products.
template <int kPlanes, int kWidth>
__global__ void __launch_bounds__(kGroups* kTileThreads, 1)
    weight_products(Pass pass, const __grid_constant__ Factors factors, WeightStrip strip,
                    int64_t share) {
  // Relative to the start of the product in hand.
  int64_t begin = blockIdx.x * share;
  int number = 0;
  const int total = Product::total(pass, strip);
  while (true) {  // Skips a warp's width of products at a time, as long as they are all before it.
    const int own =
        number + lane_id() < total ? Product(pass, strip, number + lane_id()).steps() : 0;
    const int through = scan_lanes(own);
    const int skipped = __popc(__ballot_sync(kAllLanes, own && through <= begin));
    if (skipped == 0) break;
    begin -= __shfl_sync(kAllLanes, through, skipped - 1), number += skipped;
  }
  follow_closely();
  for (; number < total && begin + share > kAddingSteps; ++number) {
    const Product product(pass, strip, number);
    const int skipped = max(begin - kAddingSteps, int64_t{0});
    const int depth = min(begin + share, int64_t{product.steps()}) - kAddingSteps - skipped;
    begin -= product.steps();
    if (depth <= 0) continue;
    if (product.transposed) {
      add_product<kPlanes, kWidth, true>(pass, factors, strip, product, skipped, depth);
    } else {
      add_product<kPlanes, kWidth, false>(pass, factors, strip, product, skipped, depth);
    }
    __syncthreads();  // before the next product overwrites the stages
  }
}

template <int kPlanes, int kWidth>
void launch_products(const Pass& pass, const WeightStrip& strip, const Context& context) {
  static_assert(kGroups * kWidth <= kMostOverhang);
  const int64_t tiles = int64_t{strip.tiles} * (2 * pass.span() - 2 * pass.symmetric);
  const int64_t steps = tiles * kTileBlocks + Product::total(pass, strip) * kAddingSteps;
  // The blocks for a product's columns run side by side, and so read its weights from cache.
  const int columns = ceil_div(pass.vectors.column_blocks, kGroups * kWidth);
  const int64_t share =
      std::max<int64_t>(ceil_div(steps, std::max(multiprocessors(context) / columns, 1)), 4);
  const size_t bytes = Core<kPlanes, kWidth, false>::Ring::staging(context).bytes;
  const Factors factors{{context, strip.weights},
                        {context, strip.weights, true},
                        {context, pass.vectors, true, kGroups * kWidth}};
  launch(context, weight_products<kPlanes, kWidth>,
         early({dim3(ceil_div(steps, share), columns), kGroups * kTileThreads, bytes}), pass,
         factors, strip, share);
}

// Takes the width that pads the vectors least, and of equals the widest.
template <int kPlanes>
void choose_width(const Pass& pass, const WeightStrip& strip, const Context& context) {
  // Reading the weights costs as much as two more blocks of width.
  const auto cost = [&](int width) {
    return ceil_div(pass.vectors.column_blocks, kGroups * width) * (width + 2);
  };
  const int64_t least = std::min({cost(4), cost(5), cost(8), cost(10)});
  (cost(10) == least  ? launch_products<kPlanes, 10>
   : cost(8) == least ? launch_products<kPlanes, 8>
   : cost(5) == least ? launch_products<kPlanes, 5>
                      : launch_products<kPlanes, 4>)(pass, strip, context);
}

}  // namespace

void add_products(const Pass& pass, const WeightStrip& strip, const Context& context) {
  (pass.vectors.planes == 1 ? choose_width<1> : choose_width<2>)(pass, strip, context);
}

}  // namespace kgalign::cuda
