// A warp takes a triple with a few of its negatives. It reads each row again for every pass (norm,
// energy, gradient), from L1 after the first, so any width works. Lanes take single adjacent
// columns, which keeps the atomics of a warp in whole sectors.
#include "cuda/elements.cuh"
#include "cuda/warp.cuh"

namespace kgalign::cuda {
namespace {

// Negatives to a warp: more share the triple's own work, and fewer fill the device.
constexpr int kGroup = 8;

// Where a pass of the loss puts its results. Any part may be null.
struct Outputs {
  float* loss;             // [1], added to
  const float* grad_loss;  // [1], or null for 1
  float* grad_entities;    // [num_entities, dim], added to
  float* grad_relations;   // [num_relations, dim], added to
  // For Adam. The first to flag a row as touched claims it. There are three claims for each
  // negative, and for each group's triple: a row, or -1.
  int32_t* touched;
  int64_t* claims;
};

KG_INLINE int64_t groups_per_triple(const TripleBatch& call) {
  return ceil_div(call.count, kGroup);
}
KG_INLINE int64_t terms_per_triple(const TripleBatch& call) {
  return call.count + groups_per_triple(call);
}

// The energy of one triple, with what its gradient needs.
template <class A>
class Term {
 public:
  float energy;

  KG_DEVICE Term(const TranseLoss& call, const Triple& triple, bool for_gradient)
      : call_(call), triple_(triple) {
    float head_norm = 1.0f, tail_norm = 1.0f;
    if (call.normalize) {
      float head = 0.0f, tail = 0.0f;
      visit([&](int, float h, float t, float) { head += h * h, tail += t * t; });
      head_norm = sqrtf(reduce_lanes(head));
      tail_norm = sqrtf(reduce_lanes(tail));
      head_scale_ = 1.0f / fmaxf(head_norm, kMinNorm);
      tail_scale_ = 1.0f / fmaxf(tail_norm, kMinNorm);
    }
    float total = 0.0f, head = 0.0f, tail = 0.0f;
    visit([&](int, float h, float t, float residual) {
      const float slope = direction(residual);
      total += slope * residual, head += slope * h, tail += slope * t;
    });
    total = reduce_lanes(total);
    energy = call.p == 1 ? total : sqrtf(total);
    if (for_gradient && call.normalize) {
      head_along_ = head_norm < kMinNorm ? 0.0f : reduce_lanes(head);
      tail_along_ = tail_norm < kMinNorm ? 0.0f : reduce_lanes(tail);
    }
  }

  // Adds `weight` times the energy's gradient, through the normalisation.
  KG_DEVICE void add_gradient(const Outputs& out, float weight) const {
    if (energy == 0.0f) return;
    if (call_.p == 2) weight /= energy;
    float* head = out.grad_entities + triple_.head * call_.dim;
    float* tail = out.grad_entities + triple_.tail * call_.dim;
    float* relation = out.grad_relations + triple_.relation * call_.dim;
    visit([&](int column, float h, float t, float residual) {
      const float slope = direction(residual);
      atomicAdd(relation + column, weight * slope);
      atomicAdd(head + column, weight * head_scale_ * (slope - h * head_along_));
      atomicAdd(tail + column, weight * tail_scale_ * (t * tail_along_ - slope));
    });
  }

  KG_DEVICE void claim_rows(const Outputs& out, int64_t term) const {
    const int lane = lane_id();
    if (!out.claims || lane >= 3) return;
    const int64_t row = lane == 0   ? triple_.head
                        : lane == 1 ? triple_.tail
                                    : call_.num_entities + triple_.relation;
    if (!atomicExch(out.touched + row, 1)) out.claims[3 * term + lane] = row;
  }

 private:
  // The energy's derivative by a residual, but for the L2 norm's division by the energy.
  KG_DEVICE float direction(float residual) const {
    return call_.p == 2 || residual == 0.0f ? residual : copysignf(1.0f, residual);
  }

  // body(column, scaled head, scaled tail, residual)
  template <class Body>
  KG_DEVICE void visit(Body body) const {
    const int64_t dim = call_.dim;
    const auto load = [&](int column) {
      return float3{A::get(call_.entities, triple_.head * dim + column),
                    A::get(call_.relations, triple_.relation * dim + column),
                    A::get(call_.entities, triple_.tail * dim + column)};
    };
    for_each_column(dim, load, [&](int column, float3 raw) {
      // Never fused with the sum, so that equal rows cancel exactly.
      const float h = __fmul_rn(raw.x, head_scale_), t = __fmul_rn(raw.z, tail_scale_);
      body(column, h, t, h + raw.y - t);
    });
  }

  const TranseLoss& call_;
  Triple triple_;
  float head_scale_ = 1.0f, tail_scale_ = 1.0f;
  float head_along_ = 0.0f, tail_along_ = 0.0f;  // the direction's component along each unit row
};

// The summed hinges of one group of a triple's negatives.
template <class A>
KG_DEVICE float group_loss(const TranseLoss& call, const Outputs& out, int64_t row, int group) {
  const int first = group * kGroup;
  const int count = min(kGroup, static_cast<int>(call.count) - first);
  const int64_t first_term = row * terms_per_triple(call) + first + group;
  if (out.claims && lane_id() < 3 * (count + 1)) out.claims[3 * first_term + lane_id()] = -1;
  const Triple triple = call.triples[row];
  if (!in_range(call, triple)) return NAN;
  const Triple drawn = negative_of(call, triple, row * call.count + first + lane_id() % count);
  __syncwarp();

  const bool gradient = out.grad_entities;
  const float weight = call.scale * (out.grad_loss ? *out.grad_loss : 1.0f);
  const Term<A> positive(call, triple, gradient);
  float loss = 0.0f;
  int violations = 0;
  for (int j = 0; j < count; ++j) {
    const Triple corrupted = {__shfl_sync(kAllLanes, drawn.head, j),
                              __shfl_sync(kAllLanes, drawn.relation, j),
                              __shfl_sync(kAllLanes, drawn.tail, j)};
    if (!in_range(call, corrupted)) {
      loss = NAN;
      continue;
    }
    const Term<A> negative(call, corrupted, gradient);
    const float hinge = call.margin + positive.energy - negative.energy;
    if (hinge <= 0.0f) continue;
    loss += hinge;
    ++violations;
    if (gradient) negative.add_gradient(out, -weight);
    negative.claim_rows(out, first_term + 1 + j);
  }
  if (gradient && violations) {
    positive.add_gradient(out, weight * violations);
    positive.claim_rows(out, first_term);
  }
  return loss;
}

template <class A>
__global__ void __launch_bounds__(kThreads, 3) transe_loss(TranseLoss call, Outputs out) {
  const int64_t groups = groups_per_triple(call);
  float loss = 0.0f;
  for (int64_t item = global_warp(); item < call.batch * groups; item += total_warps()) {
    loss += group_loss<A>(call, out, item / groups, item % groups);
  }
  if (out.loss) add_warp_values(out.loss, loss * call.scale);
}

__global__ void __launch_bounds__(kThreads)
    transe_adam(TranseAdam call, const int64_t* claims, int64_t count) {
  const float step_size = adam_step_size(call);
  const int dim = call.dim;
  for (int64_t claim = global_warp(); claim < count; claim += total_warps()) {
    const int64_t row = claims[claim], relation = row - call.num_entities;
    if (row < 0) continue;
    float* values = relation < 0 ? static_cast<float*>(call.entities) + row * dim
                                 : static_cast<float*>(call.relations) + relation * dim;
    float* gradient = call.gradient + row * dim;
    float* first = call.moments + row * 2 * dim;
    float* second = first + dim;
    const auto load = [&](int c) { return float4{gradient[c], first[c], second[c], values[c]}; };
    for_each_column(dim, load, [&](int c, float4 state) {
      adam_element(call, step_size, state.x, state.y, state.z, state.w);
      gradient[c] = 0.0f, first[c] = state.y, second[c] = state.z, values[c] = state.w;
    });
    if (lane_id() == 0) call.touched[row] = 0;
  }
}

__global__ void __launch_bounds__(kThreads) sample_negatives(SampleNegatives call) {
  const int64_t index = global_thread();
  if (index >= call.batch * call.count) return;
  const Triple triple = call.triples[index / call.count];
  call.out[index] = in_range(call, triple) ? negative_of(call, triple, index) : triple;
}

// A warp for each item, up to the most that the device can hold at once.
Shape looping_warps(const Context& context, int64_t items) {
  return warp_each(std::min<int64_t>(items, 64 * multiprocessors(context)), kReduceBytes);
}

void launch_loss(const TranseLoss& call, const Outputs& out, Context& context) {
  if (out.loss) fill_zero(context, out.loss, 1);
  const Shape shape = looping_warps(context, call.batch * groups_per_triple(call));
  with_access(call.dtype, [&](auto access) {
    launch(context, transe_loss<decltype(access)>, shape, call, out);
  });
}

}  // namespace

void run(const SampleNegatives& call, Context& context) {
  launch(context, sample_negatives, warp_each(ceil_div(call.batch * call.count, kLanes)), call);
}

void run(const TranseForward& call, Context& context) { launch_loss(call, {call.loss}, context); }

void run(const TranseBackward& call, Context& context) {
  fill_zero(context, call.grad_entities, call.num_entities * call.dim);
  fill_zero(context, call.grad_relations, call.num_relations * call.dim);
  launch_loss(call, {nullptr, call.grad_loss, call.grad_entities, call.grad_relations}, context);
}

void run(const TranseAdam& call, Context& context) {
  const int64_t count = 3 * call.batch * terms_per_triple(call);
  int64_t* claims = context.scratch<int64_t>(count);
  float* grad_relations = call.gradient + call.num_entities * call.dim;
  launch_loss(call, {call.loss, nullptr, call.gradient, grad_relations, call.touched, claims},
              context);
  launch(context, transe_adam, looping_warps(context, count), call, claims, count);
}

}  // namespace kgalign::cuda
