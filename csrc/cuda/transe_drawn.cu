// A drawn negative keeps its triple's relation and one end, so its energy is the distance from the
// new entity to a target: h + r for a new tail, and t - r for a new head. A team of lanes holds a
// triple's two targets and their gradients, and each negative costs one row read and one added to.
#include "cuda/transe.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kQuads = 4;  // of a row in each lane
constexpr int kDrawnThreads = 4 * kLanes;
// For a team. With fewer, the triple's own three rows are most of the work.
constexpr int kLeastNegatives = 4;

// A lane's part of a row.
struct Part {
  Quad quads[kQuads];
  KG_DEVICE float& operator[](int i) { return quads[i / 4][i % 4]; }
  KG_DEVICE float operator[](int i) const { return quads[i / 4][i % 4]; }
};
#define KG_EACH(i) KG_UNROLLED (i, 4 * kQuads)

// The block's shared memory.
struct Room {
  // Each thread's part of the targets for a new tail and a new head, as registers are short.
  float4 targets[2][kQuads][kDrawnThreads];
  // Rows on their way to single atomics. The gaps keep the teams in different banks.
  float staged[kDrawnThreads * (4 * kQuads + 1)];
};

// An entity's row as the loss sees it.
struct Entity {
  Part unit;
  float scale = 1.0f;
  bool projects = false;  // Its gradient loses the component along it.
};

// Every function here is called by the whole warp.
template <class A, int kSize>
struct Team {
  const TranseLoss& call;

  KG_DEVICE int member() const { return threadIdx.x % kSize; }
  KG_DEVICE int column(int quad) const { return 4 * (member() + quad * kSize); }

  // A negative row reads as zeros.
  KG_DEVICE Part load(const void* table, int row) const {
    Part part;
    const int dim = row < 0 ? 0 : call.dim;
    KG_UNROLLED (q, kQuads) part.quads[q] = A::load(table, row, column(q), dim);
    return part;
  }

  KG_DEVICE float product(const Part& a, const Part& b) const {
    float sums[2] = {};
    KG_UNROLLED (q, kQuads) sums[q % 2] = dot(a.quads[q], b.quads[q], sums[q % 2]);
    return reduce_lanes(sums[0] + sums[1], kSize);
  }

  // The products are never fused with a later sum, so that equal rows cancel exactly.
  KG_DEVICE Entity entity(const Part& row) const {
    Entity entity{row};
    if (!call.normalize) return entity;
    const float norm = ScalarMath::sqrt(product(row, row));
    entity.scale = __fdividef(1.0f, fmaxf(norm, kMinNorm)), entity.projects = !(norm < kMinNorm);
    KG_EACH(i) entity.unit[i] = __fmul_rn(row[i], entity.scale);
    return entity;
  }

  // Returns a residual's energy. The residual times `factor` is then the energy's gradient.
  KG_DEVICE float energy(Part& residual, float& factor) const {
    if (call.p == 2) {
      const float energy = ScalarMath::sqrt(product(residual, residual));
      factor = energy == 0.0f ? 0.0f : __fdividef(1.0f, energy);
      return energy;
    }
    const Part whole = residual;
    KG_EACH(i) residual[i] = direction(call, whole[i]);
    factor = 1.0f;
    return product(residual, whole);
  }

  // Adds to a row, unless it is negative.
  KG_DEVICE void add(float* table, int row, const Part& gradient) const {
    const int dim = row < 0 ? 0 : call.dim;
    float* to = table + int64_t{row} * dim;
    if (has_vector_atomics()) {
      KG_UNROLLED (q, kQuads) {
        const Quad& x = gradient.quads[q];
        if (column(q) < dim)
          atomic_add(reinterpret_cast<float4*>(to + column(q)), {x[0], x[1], x[2], x[3]});
      }
      return;
    }
    // Single atomics fill whole sectors only if adjacent lanes take adjacent columns.
    float* staged = shared_memory<Room>()->staged + (threadIdx.x - member()) * (4 * kQuads + 1);
    __syncwarp();
    KG_UNROLLED (q, kQuads) A::Floats::store(staged, 0, column(q), dim, gradient.quads[q]);
    __syncwarp();
#pragma unroll 4
    for (int at = member(); at < dim; at += kSize) atomicAdd(to + at, staged[at]);
  }

  // Adds `weight` times a gradient of the unit row, through the normalisation.
  KG_DEVICE void add(const Outputs& out, int row, const Entity& entity, Part gradient,
                     float weight) const {
    weight *= entity.scale;
    float along = product(gradient, entity.unit);
    along = entity.projects ? along * weight : 0.0f;
    KG_EACH(i) gradient[i] = gradient[i] * weight - entity.unit[i] * along;
    add(out.grad_entities, row, gradient);
    if (out.touched && row >= 0 && member() == 0) out.touched[row] = 1;
  }
};

// A team takes `each` of one triple's negatives. It returns the sum of their hinges.
template <bool kGradient, class A, int kSize>
KG_DEVICE float run_group(const Team<A, kSize>& team, const Outputs& out, int64_t row,
                          int64_t first, int each) {
  const TranseLoss& call = team.call;
  const Triple triple = call.triples[min(row, call.batch - 1)];
  const bool real = row < call.batch && in_range(call, triple);
  const int head = real ? triple.head : -1, tail = real ? triple.tail : -1;
  const int relation = real ? triple.relation : -1;

  auto& targets = shared_memory<Room>()->targets;
  const auto set_target = [&](int end, const Part& target) {
    KG_UNROLLED (q, kQuads) {
      const Quad& x = target.quads[q];
      targets[end][q][threadIdx.x] = {x[0], x[1], x[2], x[3]};
    }
  };
  const auto from_target = [&](int end, const Entity& entity) {
    Part residual;
    KG_UNROLLED (q, kQuads) {
      const float4 target = targets[end][q][threadIdx.x];
      const Quad& x = entity.unit.quads[q];
      residual.quads[q] = {x[0] - target.x, x[1] - target.y, x[2] - target.z, x[3] - target.w};
    }
    return residual;
  };
  Part after = team.load(call.entities, head), before = team.load(call.entities, tail);
  const Part translation = team.load(call.relations, relation);
  const Entity h = team.entity(after), t = team.entity(before);
  KG_EACH(i) after[i] = h.unit[i] + translation[i], before[i] = t.unit[i] - translation[i];
  set_target(0, after), set_target(1, before);

  Part residual = from_target(0, t);
  float factor, loss = row < call.batch && !real ? NAN : 0.0f;
  const float level = call.margin + team.energy(residual, factor);

  const float weight = call.scale * (out.grad_loss ? *out.grad_loss : 1.0f);
  Part pulls[2] = {};  // the targets' gradients, over `weight`
  int violations = 0;
  for (int done = 0; done < each; done += kSize) {
    // Each member draws one. Twice the entity, plus one for a head, fits 32 bits.
    constexpr uint32_t kNone = ~0u;
    uint32_t drawn = kNone;
    const int64_t number = first + done + team.member();
    if (real && done + team.member() < each && number < call.count) {
      const Triple negative = negative_of(call, triple, row * call.count + number);
      drawn = negative.head != head ? 2 * negative.head + 1 : 2 * negative.tail;
    }
    const auto take = [&](int j) {
      return __shfl_sync(kAllLanes, drawn, lane_id() - team.member() + j);
    };
    const auto entity_of = [](uint32_t code) { return code == kNone ? -1 : int(code / 2); };
    const int count = min(kSize, each - done);
    uint32_t next = take(0);
    Part loaded = team.load(call.entities, entity_of(next));
    for (int j = 1; j <= count; ++j) {
      const uint32_t code = next;
      const Entity entity = team.entity(loaded);
      if (j < count) loaded = team.load(call.entities, entity_of(next = take(j)));
      residual = from_target(code % 2, entity);
      const float hinge = level - team.energy(residual, factor);
      const bool violates = code != kNone && !(hinge <= 0.0f);
      if (violates) loss += hinge, ++violations;
      if (!kGradient || !__any_sync(kAllLanes, violates)) continue;
      if (violates) {
        const float factors[2] = {code % 2 ? 0.0f : factor, code % 2 ? factor : 0.0f};
        KG_UNROLLED (end, 2) {
          KG_EACH(i) pulls[end][i] = fmaf(residual[i], factors[end], pulls[end][i]);
        }
      }
      team.add(out, violates ? entity_of(code) : -1, entity, residual, -weight * factor);
    }
  }
  if (!kGradient) return loss;

  // The triple's ends are read again, so that they need no registers meanwhile.
  const Entity last = team.entity(team.load(call.entities, tail));
  residual = from_target(0, last);
  team.energy(residual, factor);
  Part of_relation;
  KG_EACH(i) {
    const float own = residual[i] * factor * violations;
    pulls[0][i] -= own;
    of_relation[i] = (pulls[0][i] - pulls[1][i]) * weight;
    pulls[1][i] += own;
  }
  team.add(out, violations ? tail : -1, last, pulls[1], weight);
  team.add(out, violations ? head : -1, team.entity(team.load(call.entities, head)), pulls[0],
           weight);
  team.add(out.grad_relations, violations ? relation : -1, of_relation);
  if (out.touched && violations && team.member() == 0)
    out.touched[call.num_entities + relation] = 1;
  return loss;
}

template <class A, int kSize, bool kGradient>
__global__ void __launch_bounds__(kDrawnThreads, kGradient ? 4 : 6)
    drawn_loss(TranseLoss call, Outputs out, int groups_per_triple, int each) {
  const int64_t group = (int64_t{blockIdx.x} * kDrawnThreads + threadIdx.x) / kSize;
  const int64_t row = group / groups_per_triple, first = (group - row * groups_per_triple) * each;
  float loss = run_group<kGradient>(Team<A, kSize>{call}, out, row, first, each);
  loss = reduce_lanes(loss, kLanes, kSize);
  if (out.loss && lane_id() == 0) atomicAdd(out.loss, loss * call.scale);
}

template <class A, bool kGradient>
auto kernel_for(int team) {
  return team == 4    ? drawn_loss<A, 4, kGradient>
         : team == 8  ? drawn_loss<A, 8, kGradient>
         : team == 16 ? drawn_loss<A, 16, kGradient>
                      : drawn_loss<A, 32, kGradient>;
}

int team_size(const TranseLoss& call) {
  return power_of_two(ceil_div(call.dim, 4 * kQuads), 4, kLanes);
}

}  // namespace

bool suits_drawn_loss(const TranseLoss& call, const Context& context) {
  // A team takes its negatives in turn, so it is the slower way for a batch that leaves the device
  // idle.
  const int64_t lane_steps = call.batch * call.count * team_size(call);
  return !call.negatives && call.count >= kLeastNegatives && call.dim <= 4 * kQuads * kLanes &&
         aligned(call.dim, call.entities, call.relations) &&
         lane_steps >= kLeastNegatives * kDrawnThreads * multiprocessors(context);
}

void launch_drawn_loss(const TranseLoss& call, const Outputs& out, const Context& context) {
  // A triple's negatives are split only as far as it takes to fill the device.
  const int team = team_size(call);
  const int groups =
      std::clamp<int64_t>(4 * kDrawnThreads * multiprocessors(context) / (call.batch * team), 1,
                          call.count / kLeastNegatives);
  const Shape shape{dim3(ceil_div(call.batch * groups * team, kDrawnThreads)), kDrawnThreads,
                    sizeof(Room)};
  with_access<true>(call.dtype, [&](auto access) {
    using A = decltype(access);
    launch(context, out.grad_entities ? kernel_for<A, true>(team) : kernel_for<A, false>(team),
           shape, call, out, groups, int(ceil_div(call.count, groups)));
  });
}

}  // namespace kgalign::cuda
