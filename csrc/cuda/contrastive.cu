// The steps of a contrastive loss that take one vector at a time, and the order of all steps.
#include "cuda/contrastive.cuh"

namespace kgalign::cuda {
namespace {

// A strip has this many bytes for each multiprocessor, or this many rows of tiles if that is more.
// Each strip adds to the whole gradient, which would be the larger cost with fewer.
constexpr int64_t kStripBytes = 1 << 20, kLeastStripTiles = 20;
constexpr float kMostHalfBits = 15.9f, kLeastHalfBits = -14.0f;  // fp16's normal range

// A warp's row of a and of b, which are each other's positives.
template <class A>
struct Pair {
  const Pass& pass;
  int64_t item = global_warp();

  KG_DEVICE bool real() const { return item < pass.batch; }
  KG_DEVICE int64_t row(int side) const { return item + side * pass.side_rows(); }

  // Calls body(column, both unit vectors' values) for this lane's quads.
  template <class Body>
  KG_DEVICE void visit(Body body) const {
    const float scales[2] = {pass.norms[row(0)].x, pass.norms[row(1)].x};
    const int dim = pass.dim;
#pragma unroll 3
    for (int column = 4 * lane_id(); column < dim; column += 4 * kLanes) {
      Quad units[2] = {A::load(pass.a, item, column, dim), A::load(pass.b, item, column, dim)};
      KG_UNROLLED (i, 8) units[i / 4][i % 4] *= scales[i / 4];
      body(column, units);
    }
  }

  KG_DEVICE Quad gradient(int side, int column) const {
    return A::Floats::load(pass.gradient, side * pass.batch + item, column, pass.dim);
  }
  KG_DEVICE void set_gradient(int side, int column, const Quad& value) const {
    A::Floats::store(pass.gradient, side * pass.batch + item, column, pass.dim, value);
  }
};

struct Anchor {
  float loss, normaliser, grad_positive;  // See Pass::anchors.
  float log_weights;                      // of the sum of its negatives' weights
  bool draft_fails;
};

// The whole warp takes part in these two.
KG_DEVICE Anchor anchor_of(const InfoNce& call, const Pass& pass, int64_t row, float positive) {
  const float2* partials = pass.partials + row * pass.most_partials();
  const int count = pass.block_of(row / kTile, pass.span() - 1) - pass.block_of(row / kTile, 0) + 1;
  float top = kNoLogit, sum = 0.0f;
  for (int i = lane_id(); i < count; i += kLanes) top = fmaxf(top, partials[i].x);
  top = reduce_lanes<Max>(top);
  for (int i = lane_id(); i < count; i += kLanes) sum += partials[i].y * exp2f(partials[i].x - top);
  const float negatives = top + log2f(reduce_lanes(sum));

  const float logit = positive / call.temperature, gap = negatives / kLog2E - logit;
  const float loss = (gap < 0.0f ? 0.0f : gap) + log1pf(expf(-fabsf(gap)));
  const float normaliser = (logit + loss) * kLog2E;
  // If the draft's mean is a normal number, all that underflows is within the rounding of its sum.
  const bool underflows = negatives - pass.shift < log2f(call.batch) + kLeastHalfBits;
  return {loss, normaliser, -1.0f / (1.0f + expf(-gap)) / call.temperature, negatives - normaliser,
          underflows && row / kTile < pass.draft_tiles};
}

KG_DEVICE Anchor anchor_of(const MultiSimilarity& call, const Pass& pass, int64_t row,
                           float positive) {
  Anchor anchor{};
  const float sum = pass.sums[row];
  anchor.loss =
      multi_similarity_anchor(call, positive, sum, anchor.grad_positive, anchor.normaliser);
  anchor.log_weights = log2f(sum * anchor.normaliser);
  return anchor;
}

// Lowers `least`, which is not negative, to the least of the warps' values.
KG_DEVICE void lower_to_warp_values(float* least, float value) {
  value = fmaxf(-reduce_warps<Max>(-value), 0.0f) + 0.0f;
  if (threadIdx.x == 0) atomicMin(reinterpret_cast<unsigned*>(least), __float_as_uint(value));
}

// It also clears the gradients.
template <class A, class Call>
__global__ void __launch_bounds__(kThreads) contrastive_anchors(Pass pass, Call call) {
  follow_closely();
  constexpr int kSides = std::is_same_v<Call, MultiSimilarity> ? 2 : 1;  // that are anchors
  const Pair<A> pair{pass};
  const float mean = 1.0f / (kSides * pass.batch);
  Anchor anchors[2];
  KG_UNROLLED (side, 2) anchors[side] = {0.0f, pass.symmetric ? 0.0f : INFINITY, 0.0f, -INFINITY};
  if (pair.real()) {
    float positive = 0.0f;
    pair.visit([&](int, const Quad* units) { positive = dot(units[0], units[1], positive); });
    for (int column = 4 * lane_id(); pass.gradient && column < pass.dim; column += 4 * kLanes) {
      KG_UNROLLED (side, 2) pair.set_gradient(side, column, {});
    }
    positive = reduce_lanes(positive);
    KG_UNROLLED (side, kSides) anchors[side] = anchor_of(call, pass, pair.row(side), positive);
  }
  if (lane_id() == 0) {
    KG_UNROLLED (side, 3) {
      const Anchor& anchor = anchors[side % 2];
      pass.anchors[pair.row(side)] = {anchor.normaliser, anchor.grad_positive * mean};
    }
    if (anchors[0].draft_fails) pass.extremes->draft_failed = 1;
  }
  add_warp_values(pass.loss, (anchors[0].loss + anchors[1].loss) * mean);
  lower_to_warp_values(&pass.extremes->headroom,
                       -fmaxf(anchors[0].log_weights, anchors[1].log_weights));
  if (pass.draft_tiles) {
    lower_to_warp_values(&pass.extremes->least_norm, anchors[0].normaliser + pass.most_logit());
  }
}

template <class A>
__global__ void __launch_bounds__(kThreads) contrastive_finish(Pass pass) {
  follow_closely();
  const Pair<A> pair{pass};
  if (!pair.real()) return;
  const float scale = pass.weight / kUnitLength * exp2f(-pass.lift());
  const float positive = pass.anchors[pair.row(0)].y + pass.anchors[pair.row(1)].y;
  const auto of_unit = [&](int side, int column, const Quad* units) {
    Quad gradient = pair.gradient(side, column);
    KG_UNROLLED (i, 4) gradient[i] = gradient[i] * scale + positive * units[1 - side][i];
    return gradient;
  };
  float along[2] = {};
  pair.visit([&](int column, const Quad* units) {
    KG_UNROLLED (side, 2) along[side] = dot(of_unit(side, column, units), units[side], along[side]);
  });
  const float2 norms[2] = {pass.norms[pair.row(0)], pass.norms[pair.row(1)]};
  KG_UNROLLED (side, 2) along[side] = norms[side].y < kMinNorm ? 0.0f : reduce_lanes(along[side]);
  pair.visit([&](int column, const Quad* units) {
    Quad gradients[2] = {of_unit(0, column, units), of_unit(1, column, units)};
    KG_UNROLLED (side, 2) {
      Quad& gradient = gradients[side];
      KG_UNROLLED (i, 4) gradient[i] = (gradient[i] - along[side] * units[side][i]) * norms[side].x;
      pair.set_gradient(side, column, gradient);
    }
  });
}

template <class Call>
void run_loss(const Call& call, Pass pass, Context& context) {
  pass.side_tiles = ceil_div(call.batch, kTile);
  const int planes = call.bfloat16 ? 1 : 2, tiles = pass.anchor_tiles();
  const int64_t side_rows = pass.side_rows();
  pass.share = ceil_div(int64_t{tiles} * pass.span(), tile_slots(context));
  pass.vectors = {nullptr, planes, int(ceil_div(call.dim, kBlock))};
  pass.staging = tile_staging(context, planes, pass.vectors.column_blocks);
  WeightStrip strip{0, 0, {nullptr, planes, pass.span() * kTileBlocks}};
  const int64_t fitting =
      kStripBytes * multiprocessors(context) / sizeof(uint4) / strip.weights.words(1);
  strip.tiles = ceil_div(tiles, ceil_div(tiles, std::max(fitting, kLeastStripTiles)));
  if (call.gradient && planes == 1 && !pass.symmetric) pass.draft_tiles = strip.tiles;
  const int64_t strip_words =
      strip.weights.words(strip.tiles) + strip.weights.offset(0, strip.tiles * kTileBlocks);
  allocate(context,
           request(pass.vectors.data,
                   pass.vectors.words(3 * pass.side_tiles) + pass.vectors.offset(0, kMostOverhang)),
           request(strip.weights.data, call.gradient ? strip_words : 0),
           request(pass.norms, 3 * side_rows), request(pass.anchors, 3 * side_rows),
           request(pass.partials, pass.symmetric ? 0 : side_rows * pass.most_partials()),
           request(pass.sums, pass.symmetric ? 2 * side_rows : 0), request(pass.extremes, 1));

  PackJobs jobs{call.dtype, Scaling::kUnit, int(call.dim)};
  for (int side = 0; side < 2 + pass.symmetric; ++side) {
    PackJob& job = jobs.jobs[side];
    job = {side == 1 ? call.b : call.a, call.batch, nullptr, nullptr, call.batch, pass.vectors};
    job.out.data += pass.vectors.words(side * pass.side_tiles);
    job.terms = pass.norms + side * side_rows;
  }
  if (pass.symmetric) fill_zero(context, pass.sums, 2 * side_rows);
  pack(jobs, context);
  sum_negatives(pass, strip, context);
  with_access(call.dtype, aligned(call.dim, call.a, call.b, call.gradient), [&](auto access) {
    using A = decltype(access);
    const Shape pairs = early(warp_each(side_rows, kReduceBytes));
    launch(context, contrastive_anchors<A, Call>, pairs, pass, call);
    if (!call.gradient) return;
    for (; strip.first_tile < tiles; strip.first_tile += strip.tiles) {
      strip.tiles = std::min(strip.tiles, tiles - strip.first_tile);
      write_weights(pass, strip, context);
      add_products(pass, strip, context);
    }
    launch(context, contrastive_finish<A>, pairs, pass);
  });
}

}  // namespace

void run(const InfoNce& call, Context& context) {
  Pass pass{call, false, kLog2E / call.temperature};
  pass.shift = pass.most_logit() - kMostHalfBits;
  pass.weight = 1.0f / (call.temperature * call.batch);
  run_loss(call, pass, context);
}

void run(const MultiSimilarity& call, Context& context) {
  const float sharpness = call.beta * kLog2E;
  run_loss(call, {call, true, sharpness, sharpness * call.base, 0.5f / call.batch}, context);
}

}  // namespace kgalign::cuda
