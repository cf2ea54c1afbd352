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
  int side_tiles;
  int64_t share;  // tiles of cosines to a block of the first sweep
  Packed vectors;
  float2* norms;     // [vectors]: see Scaling::kUnit
  float2* partials;  // [anchors, most_partials]: the largest logit, and the sum of exps below it
  float2* anchors;   // [anchors]: the log of the normaliser, and the gradient of the positive
  float* headroom;   // [1]: minus the log of the largest weight

  __host__ KG_DEVICE int anchor_tiles() const { return symmetric ? 2 * side_tiles : side_tiles; }
  // Negatives span as many tiles as anchors do.
  KG_DEVICE int first_negative_tile() const { return symmetric ? 0 : side_tiles; }
  __host__ KG_DEVICE int64_t side_rows() const { return int64_t{side_tiles} * kTile; }

  // An anchor gets one partial from each block whose share touches its row of tiles.
  __host__ KG_DEVICE int most_partials() const { return ceil_div(anchor_tiles(), share) + 1; }
  KG_DEVICE int block_of(int64_t row_tile, int tile) const {
    return (row_tile * anchor_tiles() + tile) / share;
  }

  // Calls epilogue(tile of negatives, logits, its anchors), with -inf for all but negatives.
  template <int kPlanes, class Epilogue>
  KG_DEVICE void sweep(int row_tile, int first, int tiles, const float2* terms,
                       Epilogue epilogue) const {
    const float scale = sharpness / (kUnitLength * kUnitLength);
    const auto mask = [&](int step, auto& logits, const float2* shared_terms) {
      KG_UNROLLED (r, kTileRows) {
        KG_UNROLLED (e, 32) logits(r, e) *= scale;
      }
      const int tile = (first + step) % side_tiles;
      const bool diagonal = tile == row_tile % side_tiles;
      if (diagonal || tile == side_tiles - 1) {
        const uint32_t real = elements_below(batch - int64_t{tile} * kTile);
        KG_UNROLLED (r, kTileRows) {
          const uint32_t kept = diagonal ? real & ~diagonal_element(r) : real;
          KG_UNROLLED (e, 32) logits(r, e) = kept >> e & 1 ? logits(r, e) : -INFINITY;
        }
      }
      epilogue(first + step, logits, shared_terms);
    };
    Tiles<kPlanes>::sweep(factor(vectors, row_tile * kTileBlocks),
                          factor(vectors, (first_negative_tile() + first) * kTileBlocks), tiles,
                          vectors.column_blocks, terms, mask);
  }
};

// Finite, so that a row with no negatives has a sum of zero and not NaN.
constexpr float kNoLogit = -1e30f;

template <int kPlanes>
KG_TILE_KERNEL contrastive_sums(Pass pass) {
  if (blockIdx.x + threadIdx.x == 0) *pass.loss = 0.0f, *pass.headroom = 100.0f;
  const int tiles = pass.anchor_tiles();
  for_each_share(tiles, tiles, pass.share, [&](int row_tile, int first, int count) {
    float largest[kTileRows], sums[kTileRows];
    KG_UNROLLED (r, kTileRows) largest[r] = kNoLogit, sums[r] = 0.0f;
    pass.sweep<kPlanes>(row_tile, first, count, nullptr, [&](int, auto& logits, const float2*) {
      KG_UNROLLED (r, kTileRows) {
        float top = largest[r], sum = 0.0f;
        KG_UNROLLED (e, 32) top = fmaxf(top, logits(r, e));
        KG_UNROLLED (e, 32) sum += fast_exp2(logits(r, e) - top);
        sums[r] = sums[r] * fast_exp2(largest[r] - top) + sum;
        largest[r] = top;
      }
    });
    float2* partials = pass.partials + (blockIdx.x - pass.block_of(row_tile, 0));
    KG_UNROLLED (r, kTileRows) {
      const float top = reduce_lanes<Max>(largest[r], 4);
      const float sum = reduce_lanes(sums[r] * fast_exp2(largest[r] - top), 4);
      const int64_t row = int64_t{row_tile} * kTile + tile_row(r);
      if (lane_id() % 4 == 0) partials[row * pass.most_partials()] = {top, sum};
    }
  });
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

  // body(column, the unit vector's value, its positive's, that of `extra` unless it is null)
  template <class Body>
  KG_DEVICE void visit(const float* extra, Body body) const {
    const float own = pass.norms[row].x, other = pass.norms[partner].x;
    const auto load = [&](int column) {
      const int64_t at = item * pass.dim + column;
      return float3{A::get(second ? pass.b : pass.a, at), A::get(second ? pass.a : pass.b, at),
                    extra ? extra[column] : 0.0f};
    };
    for_each_column(pass.dim, load, [&](int column, float3 raw) {
      body(column, raw.x * own, raw.y * other, raw.z);
    });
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
    pair.visit(nullptr, [&](int, float own, float other, float) { positive += own * other; });
    const float2* partials = pass.partials + pair.row * pass.most_partials();
    const int count = pass.block_of(pair.row / kTile, pass.anchor_tiles() - 1) -
                      pass.block_of(pair.row / kTile, 0) + 1;
    for (int i = lane_id(); i < count; i += kLanes) top = fmaxf(top, partials[i].x);
    top = reduce_lanes<Max>(top);
    for (int i = lane_id(); i < count; i += kLanes) {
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
KG_TILE_KERNEL contrastive_weights(Pass pass, Strip strip, int64_t share) {
  const float lift = *pass.headroom + kWeightBits;
  for_each_share(strip.tiles, pass.anchor_tiles(), share, [&](int row_tile, int first, int count) {
    const float2* anchors = pass.anchors + int64_t{strip.first_tile + row_tile} * kTile;
    float shifts[kTileRows];
    KG_UNROLLED (r, kTileRows) shifts[r] = lift - anchors[tile_row(r)].x;
    const auto write = [&](int tile, auto& logits, const float2* negatives) {
      if (pass.symmetric) {
        KG_UNROLLED (e, 32) {
          const float shift = lift - negatives[tile_column(e)].x;
          KG_UNROLLED (r, kTileRows) {
            logits(r, e) = fast_exp2(logits(r, e) + shifts[r]) + fast_exp2(logits(r, e) + shift);
          }
        }
      } else {
        KG_UNROLLED (r, kTileRows) {
          KG_UNROLLED (e, 32) logits(r, e) = fast_exp2(logits(r, e) + shifts[r]);
        }
      }
      store_packed<kPlanes>(logits, strip.weights, row_tile, tile);
    };
    pass.sweep<kPlanes>(strip.first_tile + row_tile, first, count,
                        pass.anchors + int64_t{first} * kTile, write);
  });
}

// Adds weights * negatives to the anchors' gradients, or if kTransposed, weights^T * anchors to the
// negatives'. There are few tiles and they are deep, so blocks share out the steps of depth.
template <int kPlanes, int kWidth, bool kTransposed>
KG_DEVICE void add_products(const Pass& pass, const Strip& strip) {
  using Core = Tiles<kPlanes, kWidth, kTransposed, true>;
  const int row_tiles = kTransposed ? pass.anchor_tiles() : strip.tiles;
  const int steps = (kTransposed ? strip.tiles : pass.anchor_tiles()) * kTileBlocks / Core::kStep;
  const int first_row = kTransposed ? pass.first_negative_tile() : strip.first_tile;
  const int first_vector = kTransposed ? strip.first_tile : pass.first_negative_tile();
  const int column_tiles = ceil_div(pass.vectors.column_blocks, kWidth), dim = pass.dim;
  const int tiles = row_tiles * column_tiles;
  const int64_t share = ceil_div(int64_t{tiles} * steps, gridDim.x);
  for_each_share(tiles, steps, share, [&](int tile, int step, int count) {
    const int row_tile = tile / column_tiles, column_block = tile % column_tiles * kWidth;
    const auto add = [&](int, auto& sums, const float2*) {
      const int out_tile = first_row + row_tile, side = out_tile >= pass.side_tiles;
      const int column = column_block * kBlock + tile_column(0), room = dim - column;
      KG_UNROLLED (r, kTileRows) {
        const int64_t item = int64_t{out_tile - side * pass.side_tiles} * kTile + tile_row(r);
        if (item >= pass.batch) continue;
        float* to = unhoisted(pass.gradient + (side * pass.batch + item) * dim + column);
        if (dim % 2 == 0) {
          KG_UNROLLED (n, 2 * kWidth) {
            if (8 * n >= room) break;
            atomic_add(reinterpret_cast<float2*>(to + 8 * n), {sums(r, 2 * n), sums(r, 2 * n + 1)});
          }
        } else {
          KG_UNROLLED (e, 4 * kWidth) {
            const int offset = e / 2 * 8 + e % 2;
            if (offset < room) atomicAdd(to + offset, sums(r, e));
          }
        }
      }
    };
    const int depth_block = step * Core::kStep;
    Core::sweep(factor<kTransposed>(strip.weights, row_tile * kTileBlocks, depth_block),
                factor<true>(pass.vectors, column_block, first_vector * kTileBlocks + depth_block),
                1, count * Core::kStep, nullptr, add);
  });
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
  pair.visit(gradient, [&](int, float own, float other, float negatives) {
    along += (negatives * scale + positive * other) * own;
  });
  along = norm.y < kMinNorm ? 0.0f : reduce_lanes(along);
  pair.visit(gradient, [&](int column, float own, float other, float negatives) {
    gradient[column] = (negatives * scale + positive * other - along * own) * norm.x;
  });
}

// Tiles 160 wide pad a width such as 300 much less than tiles 128 wide.
constexpr int kWideBlocks = 10;

template <int kPlanes>
void add_negative_gradients(const Pass& pass, Strip strip, Context& context) {
  const int blocks = pass.vectors.column_blocks, tiles = pass.anchor_tiles();
  const bool wide = round_up(blocks, kWideBlocks) <= round_up(blocks, kTileBlocks);
  const int64_t products = pass.symmetric ? 1 : 2, slots = tile_slots(context);
  for (; strip.first_tile < tiles; strip.first_tile += strip.tiles) {
    strip.tiles = std::min(strip.tiles, tiles - strip.first_tile);
    const int64_t work = int64_t{tiles} * strip.tiles, share = ceil_div(work, slots);
    launch(context, contrastive_weights<kPlanes>, tile_shape(ceil_div(work, share)), pass, strip,
           share);
    launch(
        context,
        wide ? contrastive_products<kPlanes, kWideBlocks>
             : contrastive_products<kPlanes, kTileBlocks>,
        tile_shape(std::min(2 * kPlanes * work * ceil_div(blocks, kWideBlocks), slots / products),
                   products, kWideBlocks),
        pass, strip);
  }
}

template <class Call>
void run_loss(const Call& call, bool symmetric, float sharpness, float weight, Context& context) {
  Pass pass{call, symmetric, sharpness * kLog2E, weight, int(ceil_div(call.batch, kTile))};
  const int planes = call.bfloat16 ? 1 : 2, tiles = pass.anchor_tiles();
  const int64_t side_rows = pass.side_rows(), work = int64_t{tiles} * tiles;
  pass.share = ceil_div(work, tile_slots(context));
  pass.vectors = {nullptr, planes, int(ceil_div(call.dim, kBlock))};
  const int strip_tiles = ceil_div(tiles, ceil_div(tiles, kStripTiles));
  Strip strip{0, strip_tiles, {nullptr, planes, tiles * kTileBlocks}};
  // A tile of the transposed vectors may reach past their last column, into values that it ignores.
  const int64_t overhang = pass.vectors.offset(0, kWideBlocks);
  allocate(context, request(pass.vectors.data, pass.vectors.words(2 * pass.side_tiles) + overhang),
           request(strip.weights.data, call.gradient ? strip.weights.words(strip.tiles) : 0),
           request(pass.norms, 2 * side_rows), request(pass.anchors, 2 * side_rows),
           request(pass.partials, int64_t{tiles} * kTile * pass.most_partials()),
           request(pass.headroom, 1));

  PackJobs jobs{call.dtype, Scaling::kUnit, int(call.dim)};
  for (int side = 0; side < 2; ++side) {
    PackJob& job = jobs.jobs[side];
    job = {side ? call.b : call.a, call.batch, nullptr, nullptr, call.batch, pass.vectors};
    job.out.data += pass.vectors.words(side * pass.side_tiles);
    job.terms = pass.norms + side * side_rows;
  }
  pack(jobs, context);
  launch(context, planes == 1 ? contrastive_sums<1> : contrastive_sums<2>,
         tile_shape(ceil_div(work, pass.share)), pass);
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
