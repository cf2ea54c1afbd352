#include "common/attention.h"

#include "cpu/parallel.h"
#include "cpu/vector_math.h"

namespace kgalign::KG_ISA {
namespace {

struct Statistics {
  float own, other, largest, inverse_sum;
};

constexpr int kGroup = 4;  // neighbours read side by side
constexpr int64_t kMaxRuns = 128;

// A layer's sizes and its parameters, in the forms that both passes use.
struct Layer {
  int64_t nodes, edges, dim, heads, padded, runs;
  const float* features;
  Statistics* statistics;  // [nodes, heads]
  float* probes;           // [heads, 2, padded]: attention * weight

  Layer(const Attention& call, Context& context)
      : nodes(call.nodes),
        edges(call.edges),
        dim(call.dim),
        heads(call.heads),
        padded(round_up(dim, kLanes)),
        runs(std::min(kMaxRuns, ceil_div((nodes + edges) * padded, 1 << 16))),
        features(static_cast<const float*>(call.features)),
        statistics(reinterpret_cast<Statistics*>(call.statistics)),
        probes(context.scratch<float>(2 * heads * padded)) {
    for (int64_t p = 0; p < 2 * heads; ++p) {
      for_vectors(dim, [&](int64_t c, auto lanes) {
        store(probes + p * padded + c,
              lanes.load(call.attention + p * dim + c) * lanes.load(call.weight + p / 2 * dim + c));
      });
    }
  }

  // Calls body(first row, end row, run, thread) on runs of about equal work, hubs or not.
  template <class Body>
  void for_runs(const Context& context, const int32_t* start, Body body) const {
    const auto first_row = [&](int64_t run) {
      const int64_t work = (2 * nodes + edges) * run / runs;
      const auto before = [&](const int32_t& edge) { return 2 * (&edge - start) + edge < work; };
      return std::partition_point(start, start + nodes, before) - start;
    };
    parallel_for(context, runs, 1, [&](int64_t run, int64_t, int thread) {
      body(first_row(run), first_row(run + 1), run, thread);
    });
  }
};

void exponentiate(float* values, int64_t size) {
  for_vectors(size, [&](int64_t i, auto lanes) KG_LAMBDA {
    lanes.store(values + i, VectorMath::exp(lanes.load(values + i)));
  });
}

// One row's weighted sums of its neighbours' vectors, for kHeads heads on one read of each. With
// kDots, also each neighbour's dot product with the head's `against` vector.
template <int kHeads, bool kDots>
KG_INLINE void gather_heads(const Layer& layer, const float* table, const int32_t* neighbours,
                            int64_t begin, int64_t end, const float* shares, float* sums,
                            const float* against, float* dots) {
  const int64_t dim = layer.dim, padded = layer.padded, edges = layer.edges;
  for (int64_t c = 0; c < kHeads * padded; c += kLanes) store(sums + c, Floats{});
  for (int64_t first = begin; first < end; first += kGroup) {
    const float *rows[kGroup], *ahead[kGroup];
    Floats share[kHeads][kGroup], products[kHeads][kGroup] = {};
    const int64_t next = std::min(first + kGroup, end);
    KG_UNROLL for (int g = 0; g < kGroup; ++g) {
      const int64_t edge = std::min(first + g, end - 1);
      rows[g] = table + neighbours[edge] * dim;
      ahead[g] = table + neighbours[std::min(next + kGroup + g, edges - 1)] * dim;
      KG_UNROLL for (int h = 0; h < kHeads; ++h) {
        share[h][g] = splat(shares[h * edges + edge] * (first + g < end));
      }
    }
    for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
      Floats x[kGroup];
      KG_UNROLL for (int g = 0; g < kGroup; ++g) {
        x[g] = lanes.load(rows[g] + c);
        __builtin_prefetch(ahead[g] + c);
      }
      KG_UNROLL for (int h = 0; h < kHeads; ++h) {
        Floats sum = load(sums + h * padded + c);
        KG_UNROLL for (int g = 0; g < kGroup; ++g) {
          sum += share[h][g] * x[g];
          if (kDots) products[h][g] += load(against + h * padded + c) * x[g];
        }
        store(sums + h * padded + c, sum);
      }
    });
    if (!kDots) continue;
    KG_UNROLL for (int h = 0; h < kHeads; ++h) {
      KG_UNROLL for (int g = 0; g < kGroup; ++g) {
        dots[h * edges + std::min(first + g, end - 1)] = sum_of(products[h][g]);
      }
    }
  }
}

// shares, dots: [heads, edges]; sums, against: [heads, padded].
template <bool kDots>
KG_INLINE void gather(const Layer& layer, const float* table, const int32_t* neighbours,
                      int64_t begin, int64_t end, const float* shares, float* sums,
                      const float* against = nullptr, float* dots = nullptr) {
  for (int64_t h = 0; h < layer.heads; h += 2) {
    const int64_t by_edge = h * layer.edges, by_column = h * layer.padded;
    const auto kernel = h + 1 < layer.heads ? gather_heads<2, kDots> : gather_heads<1, kDots>;
    kernel(layer, table, neighbours, begin, end, shares + by_edge, sums + by_column,
           kDots ? against + by_column : nullptr, kDots ? dots + by_edge : nullptr);
  }
}

}  // namespace

void run(const AttentionForward& call, Context& context) {
  const Layer layer(call, context);
  const int64_t dim = call.dim, heads = call.heads, padded = layer.padded;
  const int32_t* start = call.row_start;
  // The edges read only `other`, which is kept compact for them.
  float* other = context.scratch<float>(heads * (call.nodes + call.edges));  // [heads, nodes]
  float* exps = other + heads * call.nodes;                                  // [heads, edges]
  const PerThread<float> sums(context, heads * padded);

  parallel_for(context, call.nodes, rows_per_run(dim), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const float* x = layer.features + i * dim;
      for (int64_t h = 0; h < heads; ++h) {
        Statistics& node = layer.statistics[i * heads + h];
        node.own = dot(x, layer.probes + 2 * h * padded, dim);
        node.other = other[h * call.nodes + i] = dot(x, layer.probes + (2 * h + 1) * padded, dim);
      }
    }
  });

  layer.for_runs(context, start, [&](int64_t begin, int64_t end, int64_t, int thread) {
    for (int64_t h = 0; h < heads; ++h) {
      float* values = exps + h * call.edges;
      for (int64_t e = start[begin]; e < start[end]; ++e) {
        values[e] = other[h * call.nodes + call.columns[e]];
      }
      for (int64_t i = begin; i < end; ++i) {
        Statistics& node = layer.statistics[i * heads + h];
        float* row = values + start[i];
        const int64_t degree = start[i + 1] - start[i];
        const auto logits = [&](int64_t e, auto lanes) KG_LAMBDA {
          const Floats all = attention_logit(lanes.load(row + e) + node.own, call.slope);
          return lane_numbers() < static_cast<int32_t>(degree - e) ? all : splat(-kInfinity);
        };
        Floats largest = splat(-kInfinity);
        for_vectors(degree, [&](int64_t e, auto lanes)
                                KG_LAMBDA { largest = max(logits(e, lanes), largest); });
        node.largest = max_of(largest);
        const float sum = sum_over(degree, [&](int64_t e, auto lanes) KG_LAMBDA {
          const Floats value = VectorMath::exp(logits(e, lanes) - node.largest);
          lanes.store(row + e, value);
          return value;
        });
        node.inverse_sum = degree ? 1 / sum : 0;
      }
    }
    for (int64_t i = begin; i < end; ++i) {
      gather<false>(layer, layer.features, call.columns, start[i], start[i + 1], exps,
                    sums[thread]);
      for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        Floats out{};
        for (int64_t h = 0; h < heads; ++h) {
          out += load(sums[thread] + h * padded + c) * lanes.load(call.weight + h * dim + c) *
                 layer.statistics[i * heads + h].inverse_sum;
        }
        lanes.store(static_cast<float*>(call.out) + i * dim + c, out * (1.0f / heads));
      });
    }
  });
}

void run(const AttentionBackward& call, Context& context) {
  const Layer layer(call, context);
  const int64_t dim = call.dim, heads = call.heads, padded = layer.padded, edges = call.edges;
  const int32_t* start = call.column_start;
  const float mean = 1.0f / heads;
  auto* grad_features = static_cast<float*>(call.grad_features);
  // Both [heads, edges], in the transposed order.
  float* shares = context.scratch<float>(2 * heads * edges + heads * call.nodes);
  float* grad_edges = shares + heads * edges;    // by the share at first, then by own + other
  float* grad_own = grad_edges + heads * edges;  // [nodes, heads]
  // Each run's part of the gradients by the weight and by the two probes: [runs, 3 * heads,
  // padded].
  const int64_t part = 3 * heads * padded;
  float* parts = context.scratch<float>(layer.runs * part);
  const PerThread<float> buffers(context, 2 * heads * padded);

  layer.for_runs(context, start, [&](int64_t begin, int64_t end, int64_t run, int thread) {
    for (int64_t h = 0; h < heads; ++h) {
      float *values = shares + h * edges, *scales = grad_edges + h * edges;
      for (int64_t j = begin; j < end; ++j) {
        const float other = layer.statistics[j * heads + h].other;
        for (int64_t e = start[j]; e < start[j + 1]; ++e) {
          const Statistics& row = layer.statistics[call.rows[e] * heads + h];
          values[e] = attention_logit(splat(row.own + other), call.slope)[0] - row.largest;
          scales[e] = row.inverse_sum * mean;
        }
      }
      exponentiate(values + start[begin], start[end] - start[begin]);
      for (int64_t e = start[begin]; e < start[end]; ++e) values[e] *= scales[e];
    }
    float *sums = buffers[thread], *weighted = sums + heads * padded;
    float* grad_weight = parts + run * part;
    std::fill_n(grad_weight, part, 0.0f);
    for (int64_t j = begin; j < end; ++j) {
      const float* x = layer.features + j * dim;
      for (int64_t h = 0; h < heads; ++h) {
        for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
          store(weighted + h * padded + c,
                lanes.load(x + c) * lanes.load(call.weight + h * dim + c));
        });
      }
      gather<true>(layer, static_cast<const float*>(call.grad_out), call.rows, start[j],
                   start[j + 1], shares, sums, weighted, grad_edges);
      for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        Floats gradient{};
        for (int64_t h = 0; h < heads; ++h) {
          const int64_t at = h * padded + c;
          gradient += load(sums + at) * lanes.load(call.weight + h * dim + c);
          store(grad_weight + at, load(grad_weight + at) + load(sums + at) * lanes.load(x + c));
        }
        lanes.store(grad_features + j * dim + c, gradient);
      });
    }
  });

  // Through each row's softmax.
  layer.for_runs(context, call.row_start, [&](int64_t begin, int64_t end, int64_t, int) {
    for (int64_t h = 0; h < heads; ++h) {
      float *share = shares + h * edges, *gradient = grad_edges + h * edges;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = call.row_start[i], last = call.row_start[i + 1];
        const float own = layer.statistics[i * heads + h].own;
        const float slopes[] = {attention_logit_gradient(-1, call.slope),
                                attention_logit_gradient(1, call.slope)};
        float expected = 0, total = 0;
        for (int64_t e = first; e < last; ++e) {
          expected += share[call.transposed_edge[e]] * gradient[call.transposed_edge[e]];
        }
        expected *= heads;
        for (int64_t e = first; e < last; ++e) {
          const int64_t t = call.transposed_edge[e];
          const float other = layer.statistics[call.columns[e] * heads + h].other;
          total += gradient[t] = share[t] * (gradient[t] - expected) * slopes[own + other > 0];
        }
        grad_own[i * heads + h] = total;
      }
    }
  });

  // Through own and other.
  layer.for_runs(context, start, [&](int64_t begin, int64_t end, int64_t run, int) {
    for (int64_t j = begin; j < end; ++j) {
      const float* x = layer.features + j * dim;
      float* gradient = grad_features + j * dim;
      for (int64_t h = 0; h < heads; ++h) {
        const float* column = grad_edges + h * edges + start[j];
        const float own = grad_own[j * heads + h];
        const float other = sum_over(start[j + 1] - start[j], [&](int64_t e, auto lanes) KG_LAMBDA {
          return lanes.load(column + e);
        });
        const float* probe = layer.probes + 2 * h * padded;
        float* grad_probe = parts + run * part + (heads + 2 * h) * padded;
        for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
          const Floats through = load(probe + c) * own + load(probe + padded + c) * other;
          lanes.store(gradient + c, lanes.load(gradient + c) + through);
          store(grad_probe + c, load(grad_probe + c) + lanes.load(x + c) * own);
          store(grad_probe + padded + c, load(grad_probe + padded + c) + lanes.load(x + c) * other);
        });
      }
    }
  });

  for (int64_t run = 1; run < layer.runs; ++run) {
    for (int64_t c = 0; c < part; ++c) parts[c] += parts[run * part + c];
  }
  for (int64_t h = 0; h < heads; ++h) {
    for (int64_t c = 0; c < dim; ++c) {
      float by_weight = parts[h * padded + c];
      for (int64_t p = 2 * h; p < 2 * h + 2; ++p) {
        const float by_probe = parts[(heads + p) * padded + c];
        by_weight += by_probe * call.attention[p * dim + c];
        call.grad_attention[p * dim + c] = by_probe * call.weight[h * dim + c];
      }
      call.grad_weight[h * dim + c] = by_weight;
    }
  }
}

}  // namespace kgalign::KG_ISA
