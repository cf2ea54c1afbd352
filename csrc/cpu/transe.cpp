// Each term (a triple or a negative) leaves the gradient by its residual h + r - t. Sorting the
// terms' ends by row then lets one thread sum each row, in a fixed order and with no atomics.
#include "common/transe.h"

#include <stdexcept>
#include <string>

#include "cpu/parallel.h"
#include "cpu/vector_math.h"

namespace kgalign::KG_ISA {
namespace {

void check_index(const char* kind, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return;
  throw std::out_of_range(std::string(kind) + " index " + std::to_string(index) +
                          " is out of range for size " + std::to_string(size));
}

void check_triples(const TripleBatch& call, const Triple* triples, int64_t size) {
  for (const Triple* t = triples; t < triples + size; ++t) {
    if (in_range(call, *t)) continue;
    check_index("entity", t->head, call.num_entities);
    check_index("relation", t->relation, call.num_relations);
    check_index("entity", t->tail, call.num_entities);
  }
}

// A triple's term is followed by those of its negatives.
struct Terms {
  int64_t size;
  Triple* triples;    // [size]
  float* weights;     // [size]: the loss's derivative by the residual is weight * direction
  bool* active;       // [size]: in a violated margin
  float* directions;  // [size, dim]
  float loss;
};

struct Entity {
  const float* row;
  float scale;
};

template <bool kKeep>
KG_INLINE float energy(const TranseLoss& call, Entity head, const float* relation, Entity tail,
                       float* direction) {
  const auto residual = [&](int64_t i, auto lanes) KG_LAMBDA {
    Floats h = lanes.load(head.row + i) * head.scale, t = lanes.load(tail.row + i) * tail.scale;
#ifdef __x86_64__
    asm("" : "+v"(h), "+v"(t));  // rounds both alike, so that equal ends cancel exactly
#elif defined(__aarch64__)
    asm("" : "+w"(h), "+w"(t));
#endif
    return (h + lanes.load(relation + i)) - t;
  };
  if (call.p == 1) {
    return sum_over(call.dim, [&](int64_t i, auto lanes) KG_LAMBDA {
      const Floats x = residual(i, lanes);
      if (kKeep) lanes.store(direction + i, to_floats((x < 0.0f) - (x > 0.0f)));
      return abs(x);
    });
  }
  return sqrtf(sum_over(call.dim, [&](int64_t i, auto lanes) KG_LAMBDA {
    const Floats x = residual(i, lanes);
    if (kKeep) lanes.store(direction + i, x);
    return x * x;
  }));
}

template <bool kKeep>
Terms score(const TranseLoss& call, Context& context) {
  check_triples(call, call.triples, call.batch);
  if (call.negatives) check_triples(call, call.negatives, call.batch * call.count);
  const int64_t dim = call.dim, each = call.count + 1;
  const int64_t grain = rows_per_run(each * std::max<int64_t>(dim, 64));
  const int64_t runs = ceil_div(call.batch, grain);
  Terms terms{call.batch * each};
  if (terms.size >> 31) throw std::length_error("a batch can have under 2^31 triples in all");
  terms.triples = context.scratch<Triple>(terms.size);
  if (kKeep) {
    terms.directions = context.scratch<float>(terms.size * (dim + 2));
    terms.weights = terms.directions + terms.size * dim;
    terms.active = reinterpret_cast<bool*>(terms.weights + terms.size);
  }
  double* losses = context.scratch<double>(runs);
  const auto* entities = static_cast<const float*>(call.entities);
  const auto* relations = static_cast<const float*>(call.relations);
  const auto look_up = [&](int64_t index) KG_LAMBDA {
    const float* row = entities + index * dim;
    return Entity{row, call.normalize ? inverse_norm(row, dim) : 1.0f};
  };
  const auto weight = [&](float energy) { return call.p == 1 ? 1 : energy == 0 ? 0 : 1 / energy; };

  parallel_for(context, call.batch, grain, [&](int64_t begin, int64_t end, int) {
    for (int64_t b = begin; b < end; ++b) {
      terms.triples[b * each] = call.triples[b];
      for (int64_t j = 0; j < call.count; ++j) {
        terms.triples[b * each + 1 + j] = negative_of(call, call.triples[b], b * call.count + j);
      }
    }
    const auto energy_of = [&](int64_t term, Entity head, Entity tail) KG_LAMBDA {
      const Triple& ahead = terms.triples[std::min(term + 6, end * each - 1)];
      prefetch_row(entities + ahead.head * dim, std::min<int64_t>(dim, 128));
      prefetch_row(entities + ahead.tail * dim, std::min<int64_t>(dim, 128));
      return energy<kKeep>(call, head, relations + terms.triples[term].relation * dim, tail,
                           kKeep ? terms.directions + term * dim : nullptr);
    };
    double loss = 0;
    for (int64_t first = begin * each; first < end * each; first += each) {
      const Triple& triple = terms.triples[first];
      const Entity head = look_up(triple.head), tail = look_up(triple.tail);
      const float positive = energy_of(first, head, tail);
      int64_t violations = 0;
      for (int64_t term = first + 1; term < first + each; ++term) {
        const Triple& t = terms.triples[term];
        // A sampled negative keeps one end. Choosing it without a branch saves a misprediction.
        const bool same_head = t.head == triple.head;
        const Entity fresh = look_up(same_head ? t.tail : t.head);
        const Entity ends[] = {same_head || t.tail == triple.tail ? tail : look_up(t.tail), fresh,
                               head};
        const float negative = energy_of(term, ends[1 + same_head], ends[same_head]);
        const float hinge = call.margin + positive - negative;
        const bool active = !(hinge <= 0);
        loss += active ? hinge : 0.0f;
        violations += active;
        if (kKeep) terms.active[term] = active, terms.weights[term] = -weight(negative);
      }
      if (kKeep)
        terms.active[first] = violations, terms.weights[first] = violations * weight(positive);
    }
    losses[begin / grain] = loss;
  });
  double loss = 0;
  for (int64_t i = 0; i < runs; ++i) loss += losses[i];
  terms.loss = static_cast<float>(loss * call.scale);
  return terms;
}

// Rows are numbered with the entities first and the relations after them.
struct Contribution {
  uint32_t row;
  uint32_t source;  // 2 * term, plus 1 for a tail
};

struct Contributions {
  Contribution* items;
  int64_t size;
};

Contributions sort_by_row(const TranseLoss& call, const Terms& terms, Context& context) {
  Contribution* items = context.scratch<Contribution>(6 * terms.size);
  Contribution* spare = items + 3 * terms.size;
  int64_t size = 0;
  for (uint32_t term = 0; term < terms.size; ++term) {
    const Triple& t = terms.triples[term];
    items[size] = {static_cast<uint32_t>(t.head), 2 * term};
    items[size + 1] = {static_cast<uint32_t>(call.num_entities + t.relation), 2 * term};
    items[size + 2] = {static_cast<uint32_t>(t.tail), 2 * term + 1};
    size += 3 * terms.active[term];
  }
  // A radix sort, whose cost does not grow with the tables as a counting sort's would.
  const int bits = 64 - __builtin_clzll(call.num_entities + call.num_relations);
  const int width = ceil_div(bits, ceil_div(bits, 11));
  for (int shift = 0; shift < bits; shift += width) {
    int64_t next[(1 << 11) + 1];
    std::fill_n(next, (1 << width) + 1, 0);
    const auto digit = [&](Contribution c) { return c.row >> shift & ((1 << width) - 1); };
    for (int64_t i = 0; i < size; ++i) ++next[digit(items[i]) + 1];
    for (int d = 1; d < 1 << width; ++d) next[d] += next[d - 1];
    for (int64_t i = 0; i < size; ++i) spare[next[digit(items[i])]++] = items[i];
    std::swap(items, spare);
  }
  return {items, size};
}

KG_INLINE float* row_of(const TranseLoss& call, void* entities, void* relations, int64_t row) {
  return row < call.num_entities
             ? static_cast<float*>(entities) + row * call.dim
             : static_cast<float*>(relations) + (row - call.num_entities) * call.dim;
}

// Calls take(row, previous row or -1, gradient, a row that comes soon) for each row that has one.
template <class Take>
void for_row_gradients(const TranseLoss& call, const Terms& terms, Contributions sorted,
                       float scale, Context& context, Take take) {
  const int64_t dim = call.dim, head = std::min<int64_t>(dim, 128);
  const Contribution* items = sorted.items;
  const PerThread<float> sums(context, round_up(dim, kLanes));
  const int64_t grain = std::max(rows_per_run(dim), sorted.size / (8 * context.threads));
  parallel_for(context, sorted.size, grain, [&](int64_t i, int64_t end, int thread) {
    float* sum = sums[thread];
    while (i > 0 && i < end && items[i].row == items[i - 1].row) ++i;  // the previous run's row
    while (i < end) {
      const int64_t row = items[i].row, previous = i ? int64_t{items[i - 1].row} : -1;
      const int64_t soon = items[std::min(i + 12, sorted.size - 1)].row;
      prefetch_row(row_of(call, call.entities, call.relations, soon), head);
      for_vectors(dim, [&](int64_t c, auto) KG_LAMBDA { store(sum + c, Floats{}); });
      for (; i < sorted.size && items[i].row == row; ++i) {
        const int64_t term = items[i].source / 2;
        prefetch_row(terms.directions + items[std::min(i + 8, sorted.size - 1)].source / 2 * dim,
                     head);
        const float weight = terms.weights[term] * scale * (1 - 2 * int(items[i].source % 2));
        for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
          store(sum + c, load(sum + c) + lanes.load(terms.directions + term * dim + c) * weight);
        });
      }
      if (call.normalize && row < call.num_entities) {
        through_normalization(row_of(call, call.entities, nullptr, row), sum, dim, sum);
      }
      take(row, previous, sum, soon);
    }
  });
}

}  // namespace

void run(const SampleNegatives& call, Context& context) {
  check_triples(call, call.triples, call.batch);
  parallel_for(context, call.batch * call.count, 4096, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      call.out[i] = negative_of(call, call.triples[i / call.count], i);
    }
  });
}

void run(const TranseForward& call, Context& context) {
  *call.loss = score<false>(call, context).loss;
}

void run(const TranseBackward& call, Context& context) {
  const Terms terms = score<true>(call, context);
  const Contributions sorted = sort_by_row(call, terms, context);
  const int64_t entities = call.num_entities, dim = call.dim;
  const auto gradient = [&](int64_t row) {
    return row_of(call, call.grad_entities, call.grad_relations, row);
  };
  const auto clear = [&](int64_t from, int64_t to) {
    const int64_t middle = std::clamp(entities, from, to);
    if (from < middle) std::fill_n(gradient(from), (middle - from) * dim, 0.0f);
    if (middle < to) std::fill_n(gradient(middle), (to - middle) * dim, 0.0f);
  };
  for_row_gradients(call, terms, sorted, call.scale * *call.grad_loss, context,
                    [&](int64_t row, int64_t previous, const float* sum, int64_t) KG_LAMBDA {
                      clear(previous + 1, row);
                      std::copy_n(sum, dim, gradient(row));
                    });
  clear(sorted.size ? sorted.items[sorted.size - 1].row + 1 : 0, entities + call.num_relations);
}

void run(const TranseAdam& call, Context& context) {
  const Terms terms = score<true>(call, context);
  const int64_t dim = call.dim;
  const float step_size = adam_step_size(call);
  const auto update = [&](int64_t row, int64_t, const float* sum, int64_t soon) KG_LAMBDA {
    prefetch_row(call.moments + soon * 2 * dim, std::min<int64_t>(2 * dim, 256));
    float* values = row_of(call, call.entities, call.relations, row);
    float* moments = call.moments + row * 2 * dim;
    for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
      Floats first = lanes.load(moments + c), second = lanes.load(moments + dim + c);
      Floats value = lanes.load(values + c);
      adam_element<VectorMath>(call, step_size, lanes.load(sum + c), first, second, value);
      lanes.store(moments + c, first);
      lanes.store(moments + dim + c, second);
      lanes.store(values + c, value);
    });
  };
  for_row_gradients(call, terms, sort_by_row(call, terms, context), call.scale, context, update);
  *call.loss = terms.loss;
}

}  // namespace kgalign::KG_ISA
