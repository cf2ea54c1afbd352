// A block takes a few groups, each a triple with some of its negatives. A thread draws each of
// these terms, and a team of lanes measures it. Then a warp takes 128 columns of a group through
// all its terms, so the rows that they share get one atomic. Rows are read again for each pass,
// from cache, so any width works.
#include "cuda/elements.cuh"
#include "cuda/warp.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kMostNegatives = 15;  // in a group

struct Plan {
  int team;       // lanes to a term
  int negatives;  // to a group, at most
  int groups_per_triple, groups_per_round;
  int64_t rounds;  // A round is what a block does at once.

  // Larger rounds keep more of a block busy, and smaller ones more of the device.
  Plan(const TranseLoss& call, const Context& context)
      : team(power_of_two(ceil_div(call.dim, 16), 4, kLanes)) {
    groups_per_triple = ceil_div(call.count, kMostNegatives);
    negatives = ceil_div(call.count, groups_per_triple);
    const int64_t groups = call.batch * groups_per_triple;
    groups_per_round =
        std::clamp<int64_t>(ceil_div(groups, 8 * multiprocessors(context)),
                            std::max(kThreads / team / span(), 1), kThreads / span());
    rounds = ceil_div(groups, groups_per_round);
  }

  __host__ KG_DEVICE int span() const { return negatives + 1; }
  __host__ KG_DEVICE int terms_per_round() const { return groups_per_round * span(); }
};

// Where a pass of the loss puts its results. Any part may be null.
struct Outputs {
  float* loss;             // [1], added to
  const float* grad_loss;  // [1], or null for 1
  float* grad_entities;    // [num_entities, dim], added to
  float* grad_relations;   // [num_relations, dim], added to
  // For Adam. The first term to flag a row as touched claims it.
  int32_t* touched;
  int64_t* claims;  // [rounds, terms_per_round, 3]: a row, or -1
};

// A triple's energy, with what its gradient needs.
struct alignas(16) Term {
  int head, relation, tail;  // The head is -1 if there is no such term.
  float energy;
  float head_scale = 1.0f, tail_scale = 1.0f;
  float head_along, tail_along;  // the direction's component along each unit row

  KG_DEVICE bool violates(const TranseLoss& call, const Term& positive) const {
    return head >= 0 && !(call.margin + positive.energy - energy <= 0.0f);
  }

  // Scales h and t, and returns the residual. The products are never fused with the sum, so that
  // equal rows cancel exactly.
  KG_DEVICE float residual(float& h, float r, float& t) const {
    h = __fmul_rn(h, head_scale), t = __fmul_rn(t, tail_scale);
    return h + r - t;
  }
};

// The energy's derivative by a residual, but for the L2 norm's division by the energy.
KG_DEVICE float direction(const TranseLoss& call, float residual) {
  return call.p == 2 || residual == 0.0f ? residual : copysignf(1.0f, residual);
}

// The term in one slot of a round, not yet measured. A bad index makes `loss` NaN.
KG_DEVICE Term draw(const TranseLoss& call, const Plan& plan, int64_t round, int slot,
                    float& loss) {
  const int j = slot % plan.span();
  const int64_t group = round * plan.groups_per_round + slot / plan.span(),
                row = group / plan.groups_per_triple;
  const int64_t negative = (group - row * plan.groups_per_triple) * plan.negatives + j - 1;
  if (row >= call.batch || negative >= call.count) return {-1};
  Triple triple = call.triples[row];
  if (j > 0 && in_range(call, triple))
    triple = negative_of(call, triple, row * call.count + negative);
  if (in_range(call, triple)) return {int(triple.head), int(triple.relation), int(triple.tail)};
  loss = NAN;
  return {-1};
}

// The whole warp takes part, a team of lanes to each term.
template <class A>
KG_DEVICE Term measure(const TranseLoss& call, Term term, int team) {
  const int dim = call.dim, first = term.head < 0 ? dim : 4 * (lane_id() & (team - 1));
  float head_norm = 0.0f, tail_norm = 0.0f;
  if (call.normalize) {
    for (int column = first; column < dim; column += 16 * team) {
      KG_UNROLLED (ahead, 4) {
        const Quad h = A::load(call.entities, term.head, column + 4 * team * ahead, dim);
        const Quad t = A::load(call.entities, term.tail, column + 4 * team * ahead, dim);
        head_norm = dot(h, h, head_norm), tail_norm = dot(t, t, tail_norm);
      }
    }
    head_norm = sqrtf(reduce_lanes(head_norm, team));
    tail_norm = sqrtf(reduce_lanes(tail_norm, team));
    term.head_scale = 1.0f / fmaxf(head_norm, kMinNorm);
    term.tail_scale = 1.0f / fmaxf(tail_norm, kMinNorm);
  }
  float total = 0.0f, head_along = 0.0f, tail_along = 0.0f;
  for (int column = first; column < dim; column += 8 * team) {
    KG_UNROLLED (ahead, 2) {
      Quad h = A::load(call.entities, term.head, column + 4 * team * ahead, dim);
      Quad t = A::load(call.entities, term.tail, column + 4 * team * ahead, dim);
      const Quad r = A::load(call.relations, term.relation, column + 4 * team * ahead, dim);
      KG_UNROLLED (i, 4) {
        const float residual = term.residual(h[i], r[i], t[i]), slope = direction(call, residual);
        total += slope * residual, head_along += slope * h[i], tail_along += slope * t[i];
      }
    }
  }
  total = reduce_lanes(total, team);
  head_along = reduce_lanes(head_along, team);
  tail_along = reduce_lanes(tail_along, team);
  term.energy = call.p == 1 ? total : sqrtf(total);
  term.head_along = head_norm < kMinNorm ? 0.0f : head_along;
  term.tail_along = tail_norm < kMinNorm ? 0.0f : tail_along;
  return term;
}

// A lane's part of the gradients of a term's head, relation and tail. Its four columns are 32
// apart, so that each atomic of a warp fills whole sectors.
constexpr int kPart = 4 * kLanes;
struct Gradients {
  Quad head, relation, tail;
};

// `weight` times the energy's gradient, through the normalisation.
template <class A>
KG_DEVICE Gradients gradients_of(const TranseLoss& call, const Term& term, int column,
                                 float weight) {
  const int dim = call.dim;
  Quad h = A::load_spread(call.entities, term.head, column, dim);
  Quad t = A::load_spread(call.entities, term.tail, column, dim);
  const Quad r = A::load_spread(call.relations, term.relation, column, dim);
  if (call.p == 2) weight = term.energy == 0.0f ? 0.0f : __fdividef(weight, term.energy);
  Gradients out;
  KG_UNROLLED (i, 4) {
    const float slope = direction(call, term.residual(h[i], r[i], t[i]));
    out.head[i] = weight * term.head_scale * (slope - h[i] * term.head_along);
    out.relation[i] = weight * slope;
    out.tail[i] = weight * term.tail_scale * (t[i] * term.tail_along - slope);
  }
  return out;
}

// A group's first term is its triple. It comes last, with what the negatives add to its rows.
template <class A>
KG_DEVICE void add_gradients(const TranseLoss& call, const Outputs& out, const Term* group,
                             int negatives, int column, float weight) {
  const int dim = call.dim;
  const Term& positive = group[0];
  Gradients shared{};
  for (int j = negatives, violations = 0; j >= 0; --j) {
    const Term term = group[j];
    if (j > 0 ? !term.violates(call, positive) : violations == 0) continue;
    const Gradients own =
        gradients_of<A>(call, term, column, j > 0 ? -weight : weight * violations);
    ++violations;
    const auto add = [&](float* table, int row, int shared_row, Quad gradient, Quad& sum) {
      if (row == shared_row) {
        KG_UNROLLED (i, 4) gradient[i] = sum[i] += gradient[i];
        if (j > 0) return;
      }
      float* to = table + int64_t{row} * dim + column;
      KG_UNROLLED (i, 4) {
        if (column + i * kLanes < dim) atomicAdd(to + i * kLanes, gradient[i]);
      }
    };
    add(out.grad_entities, term.head, positive.head, own.head, shared.head);
    add(out.grad_relations, term.relation, positive.relation, own.relation, shared.relation);
    add(out.grad_entities, term.tail, positive.tail, own.tail, shared.tail);
  }
}

// Claims row `part` (head, relation, tail) of a group's term j, if it gets a gradient.
KG_DEVICE int64_t claim(const TranseLoss& call, int32_t* touched, const Term* group, int negatives,
                        int j, int part) {
  const auto row_of = [&](const Term& term) -> int64_t {
    return part == 0 ? term.head : part == 1 ? call.num_entities + term.relation : term.tail;
  };
  bool moves = j > 0 && group[j].violates(call, group[0]) && row_of(group[j]) != row_of(group[0]);
  for (int i = 1; j == 0 && i <= negatives; ++i) moves |= group[i].violates(call, group[0]);
  return moves && !atomicExch(touched + row_of(group[j]), 1) ? row_of(group[j]) : -1;
}

template <class A>
__global__ void __launch_bounds__(kThreads, 4)
    transe_loss(TranseLoss call, Plan plan, Outputs out) {
  Term* terms = shared_memory<Term>();
  const int slots = plan.terms_per_round(), parts = ceil_div(call.dim, kPart);
  const float weight = call.scale * (out.grad_loss ? *out.grad_loss : 1.0f);
  float loss = 0.0f;
  for (int64_t round = blockIdx.x; round < plan.rounds; round += gridDim.x) {
    if (threadIdx.x < slots) terms[threadIdx.x] = draw(call, plan, round, threadIdx.x, loss);
    __syncthreads();
    for (int first = 0; first < slots; first += kThreads / plan.team) {
      const int slot = first + threadIdx.x / plan.team;
      const Term term = measure<A>(call, slot < slots ? terms[slot] : Term{-1}, plan.team);
      __syncwarp();
      if (slot < slots && threadIdx.x % plan.team == 0) terms[slot] = term;
    }
    __syncthreads();

    for (int i = threadIdx.x; i < 3 * slots; i += kThreads) {
      const int slot = i / 3, part = i % 3, j = slot % plan.span();
      const Term* group = terms + slot - j;
      if (part == 0 && j > 0 && group[j].violates(call, group[0])) {
        loss += call.margin + group[0].energy - group[j].energy;
      }
      if (out.claims) {
        out.claims[round * 3 * slots + i] =
            group[j].head < 0 ? -1 : claim(call, out.touched, group, plan.negatives, j, part);
      }
    }
    for (int i = warp_id(); out.grad_entities && i < plan.groups_per_round * parts; i += kWarps) {
      add_gradients<A>(call, out, terms + i / parts * plan.span(), plan.negatives,
                       i % parts * kPart + lane_id(), weight);
    }
    __syncthreads();
  }
  if (out.loss) add_warp_values(out.loss, reduce_lanes(loss) * call.scale);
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

// Blocks loop over their work beyond this many, which keeps the loss's atomics few.
int64_t most_blocks(const Context& context) { return 16 * multiprocessors(context); }

void launch_loss(const TranseLoss& call, const Outputs& out, Context& context) {
  const Plan plan(call, context);
  const Shape shape{dim3(std::min(plan.rounds, most_blocks(context))), kThreads,
                    std::max(kReduceBytes, plan.terms_per_round() * sizeof(Term))};
  if (out.loss) fill_zero(context, out.loss, 1);
  with_access(call.dtype, aligned(call.dim, call.entities, call.relations), [&](auto access) {
    launch(context, transe_loss<decltype(access)>, shape, call, plan, out);
  });
}

}  // namespace

void run(const SampleNegatives& call, Context& context) {
  launch(context, sample_negatives, warp_each(ceil_div(call.batch * call.count, kLanes)), call);
}

void run(const TranseForward& call, Context& context) { launch_loss(call, {call.loss}, context); }

void run(const TranseBackward& call, Context& context) {
  fill_zero(context, call.grad_entities, call.num_entities * call.dim, call.grad_relations,
            call.num_relations * call.dim);
  launch_loss(call, {nullptr, call.grad_loss, call.grad_entities, call.grad_relations}, context);
}

void run(const TranseAdam& call, Context& context) {
  const Plan plan(call, context);
  const int64_t count = plan.rounds * plan.terms_per_round() * 3;
  int64_t* claims = context.scratch<int64_t>(count);
  float* grad_relations = call.gradient + call.num_entities * call.dim;
  launch_loss(call, {call.loss, nullptr, call.gradient, grad_relations, call.touched, claims},
              context);
  launch(context, transe_adam, warp_each(std::min(count, kWarps * most_blocks(context))), call,
         claims, count);
}

}  // namespace kgalign::cuda
