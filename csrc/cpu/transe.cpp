// Scoring leaves a few numbers for each term (a triple or a negative). Sorting the terms' ends by
// row then lets one thread sum each row's gradient, in a fixed order and with no atomics. Residuals
// are found again there: reading the tables is cheaper than passing vectors between cores.
#include "common/transe.h"

#include <new>
#include <numeric>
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

using Term = TranseTerm;

KG_INLINE int64_t term_count(const TranseLoss& call) { return call.batch * (call.count + 1); }

// h + r - t
struct Residual {
  const float *head, *relation, *tail;
  float head_scale, tail_scale;

  KG_LAMBDA Residual(const TranseLoss& call, const Term& term)
      : head(static_cast<const float*>(call.entities) + term.head * call.dim),
        relation(static_cast<const float*>(call.relations) + term.relation * call.dim),
        tail(static_cast<const float*>(call.entities) + term.tail * call.dim),
        head_scale(term.scales[0]),
        tail_scale(term.scales[1]) {}

  template <class Lanes>
  KG_LAMBDA Floats at(int64_t i, Lanes lanes) const {
    // Both ends are rounded alike, so that equal ones cancel exactly.
    const Floats h = rounded(lanes.load(head + i) * head_scale);
    return (h + lanes.load(relation + i)) - rounded(lanes.load(tail + i) * tail_scale);
  }
};

KG_INLINE float energy(const TranseLoss& call, const Residual residual) {
  if (call.p == 1) {
    return sum_over(call.dim,
                    [&](int64_t i, auto lanes) KG_LAMBDA { return abs(residual.at(i, lanes)); });
  }
  return sqrtf(sum_over(call.dim, [&](int64_t i, auto lanes) KG_LAMBDA {
    const Floats x = residual.at(i, lanes);
    return x * x;
  }));
}

// Returns the loss. A triple's term is followed by those of its negatives.
float score(const TranseLoss& call, Term* terms, Context& context) {
  check_triples(call, call.triples, call.batch);
  if (call.negatives) check_triples(call, call.negatives, call.batch * call.count);
  const int64_t dim = call.dim, each = call.count + 1;
  if (term_count(call) >> 31) throw std::length_error("a batch can have under 2^31 triples in all");
  const int64_t grain = rows_per_run(each * std::max<int64_t>(dim, 64));
  const int64_t runs = ceil_div(call.batch, grain);
  double* losses = context.scratch<double>(runs);
  const auto* entities = static_cast<const float*>(call.entities);

  // Separate loops keep each one's steps independent, so the processor overlaps their latencies.
  parallel_for(context, call.batch, grain, [&](int64_t begin, int64_t end, int) {
    Term *const first = terms + begin * each, *const last = terms + end * each;
    Term* next = first;
    const auto add = [&](const Triple& t) KG_LAMBDA {
      *next++ = {uint32_t(t.head), uint32_t(t.relation), uint32_t(t.tail), {1, 1}};
    };
    for (int64_t b = begin; b < end; ++b) {
      add(call.triples[b]);
      for (int64_t j = 0; j < call.count; ++j) {
        add(negative_of(call, call.triples[b], b * call.count + j));
      }
    }

    const auto scale_of = [&](uint32_t entity)
                              KG_LAMBDA { return inverse_norm(entities + entity * dim, dim); };
    for (Term* own = first; call.normalize && own < last; own += each) {
      own->scales[0] = scale_of(own->head), own->scales[1] = scale_of(own->tail);
      for (Term* term = own + 1; term < own + each; ++term) {
        // A sampled negative keeps one end. Finding which without a branch saves a misprediction.
        const uint32_t ends[] = {term->head, term->tail};
        const int changed = term->head == own->head;
        const bool both = !changed & (term->tail != own->tail);
        term->scales[changed] = scale_of(ends[changed]);
        term->scales[!changed] = both ? scale_of(term->tail) : own->scales[!changed];
      }
    }

    // The weight holds the energy at first.
    for (Term* term = first; term < last; ++term) term->weight = energy(call, {call, *term});

    const auto weigh = [&](Term* term, bool active, float times) KG_LAMBDA {
      term->active = active;
      term->weight = call.p == 1 ? times : term->weight == 0 ? 0 : times / term->weight;
    };
    double loss = 0;
    for (Term* own = first; own < last; own += each) {
      int64_t violations = 0;
      for (Term* term = own + 1; term < own + each; ++term) {
        const float hinge = max(Floats{}, splat(call.margin + own->weight - term->weight))[0];
        loss += hinge;
        violations += hinge != 0;
        weigh(term, hinge != 0, -1);
      }
      weigh(own, violations, violations);
    }
    losses[begin / grain] = loss;
  });
  return static_cast<float>(std::accumulate(losses, losses + runs, 0.0) * call.scale);
}

// Rows are numbered with the entities first and the relations after them.
struct Contribution {
  uint32_t row;
  uint32_t source;  // 2 * term, plus 1 for a tail
};

// The contributions to the rows that have any, in order of row.
struct Rows {
  const Contribution* items;
  const int64_t* starts;  // [count + 1]
  int64_t count;

  int64_t operator[](int64_t n) const { return items[starts[n]].row; }

  // Calls body(begin, end, thread) on runs of about equal work, a few for each thread.
  template <class Body>
  void for_runs(const Context& context, int64_t dim, Body body) const {
    const auto work_before = [&](const int64_t& start) { return start + 2 * (&start - starts); };
    const int64_t work = work_before(starts[count]);
    const int64_t runs = std::clamp<int64_t>(work / rows_per_run(dim), 1, 4 * context.threads);
    const auto first = [&](int64_t run) {
      const auto earlier = [&](const int64_t& start) {
        return work_before(start) < work * run / runs;
      };
      return std::partition_point(starts, starts + count, earlier) - starts;
    };
    parallel_for(context, runs, 1, [&](int64_t run, int64_t, int thread) {
      body(first(run), first(run + 1), thread);
    });
  }
};

Rows sort_by_row(const TranseLoss& call, const Term* terms, Context& context) {
  Contribution* items = context.scratch<Contribution>(6 * term_count(call) + 2);
  Contribution* spare = items + 3 * term_count(call) + 1;
  int64_t size = 0;
  for (uint32_t n = 0; n < term_count(call); ++n) {
    const Term& term = terms[n];
    items[size] = {term.head, 2 * n};
    items[size + 1] = {static_cast<uint32_t>(call.num_entities + term.relation), 2 * n};
    items[size + 2] = {term.tail, 2 * n + 1};
    size += 3 * term.active;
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
  int64_t *starts = new (spare) int64_t[size + 1], count = 0;
  for (int64_t i = 0; i < size; ++i) {
    starts[count] = i;
    count += i == 0 || items[i].row != items[i - 1].row;
  }
  starts[count] = size;
  return {items, starts, count};
}

KG_INLINE float* row_of(const TranseLoss& call, void* entities, void* relations, int64_t row) {
  return row < call.num_entities
             ? static_cast<float*>(entities) + row * call.dim
             : static_cast<float*>(relations) + (row - call.num_entities) * call.dim;
}

constexpr int kBlock = 16;  // rows that go through each stage together

// The gradients of rows [begin, end), as [end - begin, dim rounded up to whole vectors].
void find_gradients(const TranseLoss& call, const Term* terms, const Rows& rows, int64_t begin,
                    int64_t end, float scale, float* sums) {
  const int64_t dim = call.dim, padded = round_up(dim, kLanes), last = rows.starts[rows.count] - 1;
  std::fill_n(sums, (end - begin) * padded, 0.0f);
  float* sum = sums;
  for (int64_t i = rows.starts[begin], row = rows[begin]; i < rows.starts[end]; ++i) {
    const Contribution item = rows.items[i];
    sum += (item.row != row) * padded, row = item.row;
    __builtin_prefetch(terms + rows.items[std::min(i + 24, last)].source / 2);
    const Term& term = terms[item.source / 2];
    const Residual residual(call, term);
    const Residual soon(call, terms[rows.items[std::min(i + 6, last)].source / 2]);
    const float weight = term.weight * scale * (1 - 2 * int(item.source % 2));
    const bool signs = call.p == 1;
    for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
      __builtin_prefetch(soon.head + c), __builtin_prefetch(soon.tail + c);
      Floats x = residual.at(c, lanes);
      if (signs) x = to_floats((x < 0.0f) - (x > 0.0f));
      store(sum + c, load(sum + c) + x * weight);
    });
  }
  for (int64_t n = begin; call.normalize && n < end && rows[n] < call.num_entities; ++n) {
    sum = sums + (n - begin) * padded;
    through_normalization(row_of(call, call.entities, nullptr, rows[n]), sum, dim, sum);
  }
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
  *call.loss = score(call, call.terms, context);
}

void run(const TranseBackward& call, Context& context) {
  const Rows rows = sort_by_row(call, call.terms, context);
  const int64_t entities = call.num_entities, dim = call.dim, padded = round_up(dim, kLanes);
  const PerThread<float> buffers(context, kBlock * padded);
  const auto gradient = [&](int64_t row) {
    return row_of(call, call.grad_entities, call.grad_relations, row);
  };
  // Zeros the span of rows [n, end), with the gap before it, and the last span's gap after it.
  const auto clear = [&](int64_t n, int64_t end) {
    const int64_t from = n ? rows[n - 1] + 1 : 0;
    const int64_t to = end < rows.count ? rows[end - 1] + 1 : entities + call.num_relations;
    const int64_t middle = std::clamp(entities, from, to);
    if (from < middle) std::fill_n(gradient(from), (middle - from) * dim, 0.0f);
    if (middle < to) std::fill_n(gradient(middle), (to - middle) * dim, 0.0f);
  };
  if (rows.count == 0) return clear(0, 0);
  rows.for_runs(context, dim, [&](int64_t begin, int64_t end, int thread) {
    for (; begin < end; begin += kBlock) {
      const int64_t stop = std::min(end, begin + kBlock);
      clear(begin, stop);
      find_gradients(call, call.terms, rows, begin, stop, call.scale * *call.grad_loss,
                     buffers[thread]);
      for (int64_t n = begin; n < stop; ++n) {
        const float* sum = buffers[thread] + (n - begin) * padded;
        float* out = gradient(rows[n]);
        for_vectors(dim,
                    [&](int64_t c, auto lanes) KG_LAMBDA { lanes.store(out + c, load(sum + c)); });
      }
    }
  });
}

void run(const TranseAdam& call, Context& context) {
  Term* terms = context.scratch<Term>(term_count(call));
  *call.loss = score(call, terms, context);
  const Rows rows = sort_by_row(call, terms, context);
  const int64_t dim = call.dim, padded = round_up(dim, kLanes);
  float* gradients = context.scratch<float>(rows.count * padded);
  rows.for_runs(context, dim, [&](int64_t begin, int64_t end, int) {
    for (; begin < end; begin += kBlock) {
      find_gradients(call, terms, rows, begin, std::min(end, begin + kBlock), call.scale,
                     gradients + begin * padded);
    }
  });
  const float step_size = adam_step_size(call);
  rows.for_runs(context, dim, [&, adam = call](int64_t n, int64_t end, int) {
    for (; n < end; ++n) {
      float* values = row_of(call, call.entities, call.relations, rows[n]);
      float* moments = call.moments + rows[n] * 2 * dim;
      const int64_t ahead = rows[std::min(n + 4, end - 1)];
      const float* soon = call.moments + ahead * 2 * dim;
      const float* soon_values = row_of(call, call.entities, call.relations, ahead);
      for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        __builtin_prefetch(soon + c, 1), __builtin_prefetch(soon + dim + c, 1);
        __builtin_prefetch(soon_values + c, 1);
        Floats first = lanes.load(moments + c), second = lanes.load(moments + dim + c);
        Floats value = lanes.load(values + c);
        adam_element<VectorMath>(adam, step_size, load(gradients + n * padded + c), first, second,
                                 value);
        lanes.store(moments + c, first);
        lanes.store(moments + dim + c, second);
        lanes.store(values + c, value);
      });
    }
  });
}

}  // namespace kgalign::KG_ISA
