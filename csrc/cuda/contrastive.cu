// InfoNCE and Multi-Similarity are both a function of each anchor's positive cosine and of a
// log-sum-exp over its negatives:
//   1. A sweep streams the log-sum-exps.
//   2. Each anchor's loss follows, with the normaliser of its negatives' weights.
//   3. For a strip of anchors at a time, a second sweep writes the weights as a packed matrix, and
//      their products with the vectors are the gradients. Memory is the strip times the batch.
//   4. The positives are added in fp32, and the gradients go back through the normalisation.
// The vectors are one packed matrix: a, then b, each padded to whole tiles. Logits are in base 2.
#include "cuda/tiles.cuh"

namespace kgalign::cuda {
namespace {

constexpr float kLog2E = 1.44269504f;
constexpr int kStripTiles = 20;
constexpr float kWeightBits = 14.0f;  // The largest weight is stored as 2^14.

struct Pass : Contrastive {
  bool symmetric;   // Every vector is an anchor against all the others, and not just a against b.
  float sharpness;  // logit = sharpness * cosine
  float weight;     // of a negative's softmax weight in the gradient of the loss
  int side_tiles, splits;
  Packed vectors;
  float2* norms;     // [vectors]: see Scaling::kUnit
  float2* partials;  // [anchors, splits]: the largest logit, and the sum of exps below it
  float2* anchors;   // [anchors]: the log of the normaliser, and the gradient of the positive
  float* headroom;   // [1]: minus the log of the largest weight

  __host__ KG_DEVICE int anchor_tiles() const { return symmetric ? 2 * side_tiles : side_tiles; }
  // Negatives span as many tiles as anchors do.
  KG_DEVICE int first_negative_tile() const { return symmetric ? 0 : side_tiles; }
  KG_DEVICE int64_t side_rows() const { return int64_t{side_tiles} * kTile; }

  // Calls epilogue(tile of negatives, logits, its anchors), with -inf for all but negatives.
  template <int kPlanes, class Epilogue>
  KG_DEVICE void sweep(int row_tile, int first, int tiles, const float2* terms,
                       Epilogue epilogue) const {
    const float scale = sharpness / (kUnitLength * kUnitLength);
    Tiles<kPlanes>::sweep(
        factor(vectors, row_tile * kTileBlocks),
        factor(vectors, (first_negative_tile() + first) * kTileBlocks), tiles,
        vectors.column_blocks, terms, [&](int step, auto& logits, const float2* shared_terms) {
          KG_UNROLLED(r, kTileRows) KG_UNROLLED(e, 32) logits(r, e) *= scale;
          const int tile = (first + step) % side_tiles;
          const bool diagonal = tile == row_tile % side_tiles;
          if (diagonal || tile == side_tiles - 1) {
            const uint32_t real = elements_below(batch - int64_t{tile} * kTile);
            KG_UNROLLED(r, kTileRows) {
              const uint32_t kept = diagonal ? real & ~diagonal_element(r) : real;
              KG_UNROLLED(e, 32) logits(r, e) = kept >> e & 1 ? logits(r, e) : -INFINITY;
            }
          }
          epilogue(first + step, logits, shared_terms);
        });
  }
};

// Finite, so that a row with no negatives has a sum of zero and not NaN.
constexpr float kNoLogit = -1e30f;

template <int kPlanes>
KG_TILE_KERNEL contrastive_sums(Pass pass, int tiles_per_split) {
  if (blockIdx.x + blockIdx.y + threadIdx.x == 0) *pass.loss = 0.0f, *pass.headroom = 100.0f;
  const int first = blockIdx.y * tiles_per_split;
  float largest[kTileRows], sums[kTileRows];
  KG_UNROLLED(r, kTileRows) largest[r] = kNoLogit, sums[r] = 0.0f;
  const auto accumulate = [&](int, auto& logits, const float2*) {
    KG_UNROLLED(r, kTileRows) {
      float top = largest[r];
      KG_UNROLLED(e, 32) top = fmaxf(top, logits(r, e));
      float sum = 0.0f;
      KG_UNROLLED(e, 32) sum += fast_exp2(logits(r, e) - top);
      sums[r] = sums[r] * fast_exp2(largest[r] - top) + sum;
      largest[r] = top;
    }
  };
  pass.sweep<kPlanes>(blockIdx.x, first, min(tiles_per_split, pass.anchor_tiles() - first), nullptr,
                      accumulate);
  KG_UNROLLED(r, kTileRows) {
    const float top = reduce_lanes<Max>(largest[r], 4);
    const float sum = reduce_lanes(sums[r] * fast_exp2(largest[r] - top), 4);
    const int64_t row = int64_t{blockIdx.x} * kTile + tile_row(r);
    if (lane_id() % 4 == 0) pass.partials[row * pass.splits + blockIdx.y] = {top, sum};
  }
}

// A vector and its positive.
template <class A>
struct Pair {
  const Pass& pass;
  int64_t row, partner, item;  // two rows of `vectors`, and their row in a and b
  bool second;

  KG_DEVICE Pair(const Pass& pass, int64_t row) : pass(pass), row(row) {
    second = row >= pass.side_rows();
    item = second ? row - pass.side_rows() : row;
    partner = second ? item : item + pass.side_rows();
  }
  KG_DEVICE bool real() const { return item < pass.batch; }
  KG_DEVICE float* gradient() const {
    return pass.gradient + (second * pass.batch + item) * pass.dim;
  }

  // body(column, the unit vector's value, its positive's)
  template <class Body>
  KG_DEVICE void for_each_column(Body body) const {
    const float own = pass.norms[row].x, other = pass.norms[partner].x;
#pragma unroll 4
    for (int column = lane_id(); column < pass.dim; column += kLanes) {
      const int64_t at = item * pass.dim + column;
      body(column, A::get(second ? pass.b : pass.a, at) * own,
           A::get(second ? pass.a : pass.b, at) * other);
    }
  }
};

struct Anchor {
  float loss, log_normaliser, grad_positive;
};

// `negatives` is the base-2 log-sum-exp of the negatives' logits.
KG_DEVICE Anchor anchor_of(const InfoNce& call, float positive, float negatives) {
  const float logit = positive / call.temperature, gap = negatives / kLog2E - logit;
  const float loss = (gap < 0.0f ? 0.0f : gap) + log1pf(expf(-fabsf(gap)));
  return {loss, (logit + loss) * kLog2E, -1.0f / (1.0f + expf(-gap)) / call.temperature};
}

KG_DEVICE Anchor anchor_of(const MultiSimilarity& call, float positive, float negatives) {
  const float shift = call.beta * call.base * kLog2E;
  float grad_positive, scale;
  const float loss =
      multi_similarity_anchor(call, positive, exp2f(negatives - shift), grad_positive, scale);
  return {loss, shift - log2f(scale), grad_positive};
}

// A warp for each vector. It also clears the vector's gradient.
template <class A, class Call>
__global__ void __launch_bounds__(kThreads) contrastive_anchors(Pass pass, Call call) {
  const Pair<A> pair(pass, global_warp());
  const bool is_anchor = pair.real() && (pass.symmetric || !pair.second);
  const float mean = 1.0f / (pass.symmetric ? 2 * pass.batch : pass.batch);
  Anchor anchor{0.0f, INFINITY, 0.0f};
  float top = kNoLogit;
  if (is_anchor) {
    float positive = 0.0f, sum = 0.0f;
    pair.for_each_column([&](int, float own, float other) { positive += own * other; });
    const float2* partials = pass.partials + pair.row * pass.splits;
    for (int i = lane_id(); i < pass.splits; i += kLanes) top = fmaxf(top, partials[i].x);
    top = reduce_lanes<Max>(top);
    for (int i = lane_id(); i < pass.splits; i += kLanes) {
      sum += partials[i].y * exp2f(partials[i].x - top);
    }
    positive = reduce_lanes(positive);
    anchor = anchor_of(call, positive, top + log2f(reduce_lanes(sum)));
  }
  if (lane_id() == 0) pass.anchors[pair.row] = {anchor.log_normaliser, anchor.grad_positive * mean};
  if (pass.gradient && pair.real()) {
    for (int column = lane_id(); column < pass.dim; column += kLanes) pair.gradient()[column] = 0;
  }
  add_warp_values(pass.loss, anchor.loss * mean);
  // Floats that are not negative order as their bits do.
  const float headroom = fmaxf(-reduce_warps<Max>(top - anchor.log_normaliser), 0.0f) + 0.0f;
  if (threadIdx.x == 0) {
    atomicMin(reinterpret_cast<unsigned*>(pass.headroom), __float_as_uint(headroom));
  }
}

struct Strip {
  int first_tile, tiles;
  Packed weights;  // [tiles * 128, negatives]
};

// A symmetric loss adds the weight that the negative, as an anchor, gives to this anchor.
template <int kPlanes>
KG_TILE_KERNEL contrastive_weights(Pass pass, Strip strip) {
  const int row_tile = strip.first_tile + blockIdx.y;
  const float lift = *pass.headroom + kWeightBits;
  float shifts[kTileRows];
  KG_UNROLLED(r, kTileRows) {
    shifts[r] = lift - pass.anchors[int64_t{row_tile} * kTile + tile_row(r)].x;
  }
  const auto write = [&](int tile, auto& logits, const float2* anchors) {
    if (pass.symmetric) {
      KG_UNROLLED(e, 32) {
        const float shift = lift - anchors[tile_column(e)].x;
        KG_UNROLLED(r, kTileRows) {
          logits(r, e) = fast_exp2(logits(r, e) + shifts[r]) + fast_exp2(logits(r, e) + shift);
        }
      }
    } else {
      KG_UNROLLED(r, kTileRows)
      KG_UNROLLED(e, 32) logits(r, e) = fast_exp2(logits(r, e) + shifts[r]);
    }
    // A warp's fragment of sums is one 8 x 8 matrix of the packed layout.
    KG_UNROLLED(r, kTileRows) {
      const int row_block = blockIdx.y * kTileBlocks + 2 * warp_id() + r / 2;
      auto* to = reinterpret_cast<uint32_t*>(strip.weights.block(row_block, tile * kTileBlocks));
      KG_UNROLLED(n, 16) {
        uint32_t high, low;
        split(logits(r, 2 * n), logits(r, 2 * n + 1), high, low);
        const int word = (n / 2 * kPlanes * 4 + n % 2 * 2 + r % 2) * kLanes + lane_id();
        to[word] = high;
        if (kPlanes == 2) to[word + 4 * kLanes] = low;
      }
    }
  };
  pass.sweep<kPlanes>(row_tile, blockIdx.x, 1, pass.anchors + int64_t{blockIdx.x} * kTile, write);
}

// Adds weights * negatives to the anchors' gradients, or if kTransposed, weights^T * anchors to the
// negatives'. There are few tiles and they are deep, so blocks take equal shares of all the steps.
template <int kPlanes, int kWidth, bool kTransposed>
KG_DEVICE void add_products(const Pass& pass, const Strip& strip) {
  using Core = Tiles<kPlanes, kWidth, kTransposed, true>;
  const int row_tiles = kTransposed ? pass.anchor_tiles() : strip.tiles;
  const int steps = (kTransposed ? strip.tiles : pass.anchor_tiles()) * kTileBlocks / Core::kStep;
  const int first_row = kTransposed ? pass.first_negative_tile() : strip.first_tile;
  const int first_vector = kTransposed ? strip.first_tile : pass.first_negative_tile();
  const int column_tiles = ceil_div(pass.vectors.column_blocks, kWidth), dim = pass.dim;
  const int64_t total = int64_t{row_tiles} * column_tiles * steps;
  const int64_t end = total * (blockIdx.x + 1) / gridDim.x;
  for (int64_t at = total * blockIdx.x / gridDim.x; at < end;) {
    const int tile = at / steps, step = at % steps, count = min(int64_t{steps - step}, end - at);
    const int row_tile = tile / column_tiles, column_block = tile % column_tiles * kWidth;
    const auto add = [&](int, auto& sums, const float2*) {
      const int out_tile = first_row + row_tile;
      KG_UNROLLED(r, kTileRows) {
        const int64_t item = int64_t{out_tile % pass.side_tiles} * kTile + tile_row(r);
        if (item >= pass.batch) continue;
        float* row = pass.gradient + (out_tile / pass.side_tiles * pass.batch + item) * dim;
        KG_UNROLLED(n, Core::kElements / 2) {
          const int column = column_block * kBlock + tile_column(2 * n);
          const float2 pair{sums(r, 2 * n), sums(r, 2 * n + 1)};
          if (dim % 2 == 0) {
            if (column < dim) atomic_add(reinterpret_cast<float2*>(row + column), pair);
          } else {
            if (column < dim) atomicAdd(row + column, pair.x);
            if (column + 1 < dim) atomicAdd(row + column + 1, pair.y);
          }
        }
      }
    };
    const int depth_block = step * Core::kStep;
    Core::sweep(factor<kTransposed>(strip.weights, row_tile * kTileBlocks, depth_block),
                factor<true>(pass.vectors, column_block, first_vector * kTileBlocks + depth_block),
                1, count * Core::kStep, nullptr, add);
    at += count;
    __syncthreads();
  }
}

template <int kPlanes, int kWidth>
KG_TILE_KERNEL contrastive_products(Pass pass, Strip strip) {
  if (blockIdx.y == 0) {
    add_products<kPlanes, kWidth, false>(pass, strip);
  } else {
    add_products<kPlanes, kWidth, true>(pass, strip);
  }
}

template <class A>
__global__ void __launch_bounds__(kThreads) contrastive_finish(Pass pass) {
  const Pair<A> pair(pass, global_warp());
  if (!pair.real()) return;
  const float scale = pass.weight / kUnitLength * exp2f(-*pass.headroom - kWeightBits);
  const float positive = pass.anchors[pair.row].y + pass.anchors[pair.partner].y;
  const float2 norm = pass.norms[pair.row];
  float* gradient = pair.gradient();
  float along = 0.0f;
  pair.for_each_column([&](int column, float own, float other) {
    along += (gradient[column] * scale + positive * other) * own;
  });
  along = norm.y < kMinNorm ? 0.0f : reduce_lanes(along);
  pair.for_each_column([&](int column, float own, float other) {
    gradient[column] = (gradient[column] * scale + positive * other - along * own) * norm.x;
  });
}

// Tiles 160 wide pad a width such as 300 much less than tiles 128 wide.
constexpr int kWideBlocks = 10;

template <int kPlanes>
void add_negative_gradients(const Pass& pass, Strip strip, Context& context) {
  const int blocks = pass.vectors.column_blocks, tiles = pass.anchor_tiles();
  const bool wide = round_up(blocks, kWideBlocks) <= round_up(blocks, kTileBlocks);
  const int products = pass.symmetric ? 1 : 2;
  for (; strip.first_tile < tiles; strip.first_tile += strip.tiles) {
    strip.tiles = std::min(strip.tiles, tiles - strip.first_tile);
    launch(context, contrastive_weights<kPlanes>,
           {dim3(tiles, strip.tiles), kTileThreads, Tiles<kPlanes>::kSharedBytes}, pass, strip);
    const int64_t work = int64_t{tiles} * strip.tiles * ceil_div(blocks, kWideBlocks);
    const dim3 grid(std::min<int64_t>(work, tile_slots(context) / products), products);
    launch(context,
           wide ? contrastive_products<kPlanes, kWideBlocks>
                : contrastive_products<kPlanes, kTileBlocks>,
           {grid, kTileThreads, Tiles<kPlanes, kWideBlocks>::kSharedBytes}, pass, strip);
  }
}

template <class Call>
void run_loss(const Call& call, bool symmetric, float sharpness, float weight, Context& context) {
  Pass pass{call, symmetric, sharpness * kLog2E, weight, int(ceil_div(call.batch, kTile))};
  const int planes = call.bfloat16 ? 1 : 2, tiles = pass.anchor_tiles();
  const int tiles_per_split = tiles_per_block(context, tiles, tiles, 1, 32);
  const int64_t side_rows = int64_t{pass.side_tiles} * kTile;
  pass.splits = ceil_div(tiles, tiles_per_split);
  pass.vectors = {nullptr, planes, int(ceil_div(call.dim, kBlock))};
  Strip strip{0,
              int(ceil_div(tiles, ceil_div(tiles, kStripTiles))),
              {nullptr, planes, tiles * kTileBlocks}};
  // A tile of the transposed vectors may reach past their last column, into values that it ignores.
  const int64_t overhang = pass.vectors.offset(0, kWideBlocks);
  allocate(context, request(pass.vectors.data, pass.vectors.words(2 * pass.side_tiles) + overhang),
           request(strip.weights.data, call.gradient ? strip.weights.words(strip.tiles) : 0),
           request(pass.norms, 2 * side_rows), request(pass.anchors, 2 * side_rows),
           request(pass.partials, int64_t{tiles} * kTile * pass.splits), request(pass.headroom, 1));

  PackJobs jobs{call.dtype, Scaling::kUnit, int(call.dim)};
  for (int side = 0; side < 2; ++side) {
    Packed out = pass.vectors;
    out.data += out.words(side * pass.side_tiles);
    jobs.jobs[side] = {side ? call.b : call.a,       call.batch, nullptr, nullptr, call.batch, out,
                       pass.norms + side * side_rows};
  }
  pack(jobs, context);
  with_planes(planes, [&](auto count) {
    constexpr int kPlanes = decltype(count)::value;
    launch(context, contrastive_sums<kPlanes>,
           {dim3(tiles, pass.splits), kTileThreads, Tiles<kPlanes>::kSharedBytes}, pass,
           tiles_per_split);
  });
  with_access(call.dtype, [&](auto access) {
    using A = decltype(access);
    const Shape vectors = warp_each(2 * side_rows, kReduceBytes);
    launch(context, contrastive_anchors<A, Call>, vectors, pass, call);
    if (!call.gradient) return;
    (planes == 1 ? add_negative_gradients<1> : add_negative_gradients<2>)(pass, strip, context);
    launch(context, contrastive_finish<A>, vectors, pass);
  });
}

}  // namespace

void run(const InfoNce& call, Context& context) {
  run_loss(call, false, 1.0f / call.temperature, 1.0f / (call.temperature * call.batch), context);
}

void run(const MultiSimilarity& call, Context& context) {
  run_loss(call, true, call.beta, 0.5f / call.batch, context);
}

}  // namespace kgalign::cuda
