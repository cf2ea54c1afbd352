// A warp takes 128 columns of one row, and two heads share each read of a neighbour.
#include "cuda/elements.cuh"
#include "cuda/rows.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kPart = 4 * kLanes;  // columns
constexpr int kHeads = 2;
constexpr int kInFlight = 4;  // neighbours whose loads overlap

struct alignas(16) Statistics {
  float own, other, largest, inverse_sum;
};

KG_DEVICE Statistics& statistics(const Attention& call, int64_t node, int head) {
  return reinterpret_cast<Statistics*>(call.statistics)[node * call.heads + head];
}

KG_DEVICE float coefficient(const Attention& call, const Statistics& row, float other) {
  return __expf(attention_logit(row.own + other, call.slope) - row.largest) * row.inverse_sum;
}

// The heads from `first` on. With an odd number, the last comes again with a weight of zero.
struct HeadPair {
  int first, heads;
  KG_DEVICE bool has(int h) const { return first + h < heads; }
  KG_DEVICE int operator[](int h) const { return min(first + h, heads - 1); }
};

template <class A>
KG_DEVICE Quad head_weight(const Attention& call, HeadPair pair, int h, int column, float scale) {
  Quad weight = A::Floats::load(call.weight, pair[h], column, call.dim);
  KG_UNROLLED (i, 4) weight[i] *= pair.has(h) ? scale : 0.0f;
  return weight;
}

template <class A>
__global__ void __launch_bounds__(kThreads) attention_project(Attention call) {
  constexpr int kNodes = 4;  // They share the loads of the parameters.
  const int64_t first = global_warp() * kNodes;
  if (first >= call.nodes) return;
  for (HeadPair pair{0, int(call.heads)}; pair.has(0); pair.first += kHeads) {
    float sums[kNodes * kHeads * 2] = {};
    for (int column = 4 * lane_id(); column < call.dim; column += kPart) {
      Quad x[kNodes];
      KG_UNROLLED (n, kNodes) {
        x[n] = A::load(call.features, min(first + n, call.nodes - 1), column, call.dim);
      }
      KG_UNROLLED (v, 2 * kHeads) {
        Quad vector = A::Floats::load(call.attention, 2 * pair[v / 2] + v % 2, column, call.dim);
        const Quad weight = head_weight<A>(call, pair, v / 2, column, 1.0f);
        KG_UNROLLED (i, 4) vector[i] *= weight[i];
        KG_UNROLLED (n, kNodes) sums[4 * n + v] = dot(x[n], vector, sums[4 * n + v]);
      }
    }
    const float sum = scatter_sums(sums);
    const int n = lane_id() / 8, v = lane_id() / 2 % 4;
    if (lane_id() % 2 == 0 && first + n < call.nodes && pair.has(v / 2)) {
      Statistics& out = statistics(call, first + n, pair[v / 2]);
      (v % 2 ? out.other : out.own) = sum;
    }
  }
}

// A part is a pair of heads, and adjacent lanes take one each.
__global__ void __launch_bounds__(kThreads) attention_softmax(Attention call, Rows rows) {
  const HeadPair pair{rows.part() * kHeads, int(call.heads)};
  const int head = pair[lane_id() % kHeads];
  rows.for_each([&](auto row) {
    Statistics& out = statistics(call, row.node, head);
    const float own = out.own;
    const auto logit_of = [&](int edge) {
      return attention_logit(own + statistics(call, call.columns[edge], head).other, call.slope);
    };
    const auto visit = [&](auto body) { row.template for_each_edge<kHeads>(logit_of, body); };
    float largest = -INFINITY, sum = 0.0f;
    visit([&](float logit) { largest = fmaxf(largest, logit); });
    largest = row.template across_teams<kHeads, Max>(largest);
    visit([&](float logit) { sum += __expf(logit - largest); });
    sum = row.template across_teams<kHeads>(sum);
    if (row.first_warp() && lane_id() < kHeads) out.largest = largest, out.inverse_sum = 1.0f / sum;
  });
}

// sums[h] = the sum over the row's edges of coefficient_of(neighbour, h) * table[neighbour].
// inspect(first edge, number of edges, their quads) sees each run of neighbours on the way.
template <class A, class AnyRow, class Coefficient, class Inspect>
KG_DEVICE void gather(const AnyRow& row, const int32_t* neighbours, const void* table, int column,
                      int dim, Quad (&sums)[kHeads], Coefficient coefficient_of, Inspect inspect) {
  KG_UNROLLED (h, kHeads) sums[h] = {};
  row.for_each_batch([&](int first, int count) {
    const int neighbour = neighbours[first + min(lane_id(), count - 1)];
    float coefficients[kHeads];
    KG_UNROLLED (h, kHeads) {
      coefficients[h] = lane_id() < count ? coefficient_of(neighbour, h) : 0.0f;
    }
    for (int run = 0; run < count; run += kInFlight) {
      Quad quads[kInFlight];
      KG_UNROLLED (e, kInFlight) {
        const int node = __shfl_sync(kAllLanes, neighbour, run + e);
        quads[e] = A::load(table, node, run + e < count ? column : dim, dim);
      }
      KG_UNROLLED (e, kInFlight)
        KG_UNROLLED (h, kHeads) {
          const float alpha = __shfl_sync(kAllLanes, coefficients[h], run + e);
          KG_UNROLLED (i, 4) sums[h][i] += alpha * quads[e][i];
        }
      inspect(first + run, count - run, quads);
    }
  });
  KG_UNROLLED (h, kHeads)
    KG_UNROLLED (i, 4) sums[h][i] = row.across_warps(sums[h][i]);
}

template <class A>
__global__ void __launch_bounds__(kThreads, 4) attention_forward(AttentionForward call, Rows rows) {
  const int column = rows.part() * kPart + 4 * lane_id();
  rows.for_each([&](auto row) {
    Quad out{};
    for (HeadPair pair{0, int(call.heads)}; pair.has(0); pair.first += kHeads) {
      const auto coefficient_of = [&](int neighbour, int h) {
        return coefficient(call, statistics(call, row.node, pair[h]),
                           statistics(call, neighbour, pair[h]).other);
      };
      Quad sums[kHeads];
      gather<A>(row, call.columns, call.features, column, call.dim, sums, coefficient_of,
                [](int, int, const Quad*) {});
      KG_UNROLLED (h, kHeads) {
        const Quad weight = head_weight<A>(call, pair, h, column, 1.0f / call.heads);
        KG_UNROLLED (i, 4) out[i] += weight[i] * sums[h][i];
      }
    }
    if (row.first_warp()) A::store(call.out, row.node, column, call.dim, out);
  });
}

// What the three kernels of the backward pass hand on, for one pair of heads.
struct Backward {
  HeadPair pair;
  float* grad_coefficients;  // [edges, kHeads], in the transposed graph's order
  float2* grad_projections;  // [nodes, kHeads]: by own, by other
  float* grad_features;      // [nodes, dim], summed over the heads so far
};

// Adds every warp's quad to a row of a parameter's gradient.
KG_DEVICE void add_to_parameter(float* gradient, int row, int column, int dim, const Quad& quad) {
  KG_UNROLLED (i, 4) {
    const float sum = reduce_warps(quad[i]);
    if (warp_id() == 0 && column + i < dim && sum != 0.0f) {
      atomicAdd(gradient + int64_t{row} * dim + column + i, sum);
    }
  }
}

// The gradients through the weighted sum, with the coefficients held fixed.
template <class A>
__global__ void __launch_bounds__(kThreads, 3)
    attention_backward_sum(AttentionBackward call, Backward pass, Rows columns) {
  const int column = columns.part() * kPart + 4 * lane_id(), dim = call.dim;
  const HeadPair pair = pass.pair;
  const float mean = 1.0f / call.heads;
  Quad grad_weight[kHeads] = {};
  columns.for_each([&](auto row) {
    Quad x = A::load(call.features, row.node, column, dim);
    Quad messages[kHeads], sums[kHeads];
    KG_UNROLLED (h, kHeads) {
      messages[h] = head_weight<A>(call, pair, h, column, mean);
      KG_UNROLLED (i, 4) messages[h][i] *= x[i];
    }
    const auto coefficient_of = [&](int neighbour, int h) {
      return coefficient(call, statistics(call, neighbour, pair[h]),
                         statistics(call, row.node, pair[h]).other);
    };
    const auto write_products = [&](int64_t first, int count, const Quad* grad_out) {
      float products[kInFlight * kHeads];
      KG_UNROLLED (p, kInFlight * kHeads) products[p] = dot(grad_out[p / 2], messages[p % 2]);
      const float product = scatter_sums(products);
      constexpr int kCopies = kLanes / (kInFlight * kHeads);
      const int p = lane_id() / kCopies;
      if (lane_id() % kCopies == 0 && p < count * kHeads) {
        atomicAdd(pass.grad_coefficients + first * kHeads + p, product);
      }
    };
    gather<A>(row, call.rows, call.grad_out, column, dim, sums, coefficient_of, write_products);
    if (!row.first_warp()) return;
    x = A::load(unhoisted(call.features), row.node, column, dim);  // cheaper than keeping it
    Quad grad_x = pair.first ? A::Floats::load(pass.grad_features, row.node, column, dim) : Quad{};
    KG_UNROLLED (h, kHeads) {
      const Quad weight = head_weight<A>(call, pair, h, column, mean);
      KG_UNROLLED (i, 4) grad_x[i] += weight[i] * sums[h][i];
      KG_UNROLLED (i, 4) grad_weight[h][i] += mean * x[i] * sums[h][i];
    }
    A::Floats::store(pass.grad_features, row.node, column, dim, grad_x);
    if (column < 4 * kHeads) pass.grad_projections[int64_t{row.node} * kHeads + lane_id()] = {};
  });
  KG_UNROLLED (h, kHeads) {
    if (pair.has(h)) add_to_parameter(call.grad_weight, pair[h], column, dim, grad_weight[h]);
  }
}

// From the coefficients' gradients to those of own and other. Adjacent lanes take a head each.
__global__ void __launch_bounds__(kThreads)
    attention_backward_softmax(AttentionBackward call, Backward pass, Rows rows) {
  const int h = lane_id() % kHeads, head = pass.pair[h];
  rows.for_each([&](auto row) {
    const Statistics own = statistics(call, row.node, head);
    struct Edge {
      int neighbour;
      float other, grad_coefficient;
    };
    const auto load = [&](int edge) {
      const int neighbour = call.columns[edge];
      return Edge{neighbour, statistics(call, neighbour, head).other,
                  pass.grad_coefficients[int64_t{call.transposed_edge[edge]} * kHeads + h]};
    };
    float expected = 0.0f, grad_own = 0.0f;
    row.template for_each_edge<kHeads>(load, [&](Edge edge) {
      expected += coefficient(call, own, edge.other) * edge.grad_coefficient;
    });
    expected = row.template across_teams<kHeads>(expected);
    row.template for_each_edge<kHeads>(load, [&](Edge edge) {
      const float gradient = coefficient(call, own, edge.other) *
                             (edge.grad_coefficient - expected) *
                             attention_logit_gradient(own.own + edge.other, call.slope);
      grad_own += gradient;
      atomicAdd(&pass.grad_projections[int64_t{edge.neighbour} * kHeads + h].y, gradient);
    });
    grad_own = row.template across_teams<kHeads>(grad_own);
    if (row.first_warp() && lane_id() < kHeads) {
      pass.grad_projections[int64_t{row.node} * kHeads + h].x = grad_own;
    }
  });
}

// From own and other to the features and the parameters. blockIdx.y is the part.
template <class A>
__global__ void __launch_bounds__(kThreads, 3)
    attention_backward_project(AttentionBackward call, Backward pass) {
  const int column = blockIdx.y * kPart + 4 * lane_id(), dim = call.dim;
  const HeadPair pair = pass.pair;
  const auto attention = [&](int v) {
    return A::Floats::load(call.attention, 2 * pair[v / 2] + v % 2, column, dim);
  };
  Quad vectors[2 * kHeads], grad_vectors[2 * kHeads] = {};
  KG_UNROLLED (v, 2 * kHeads) {
    vectors[v] = attention(v);
    const Quad weight = head_weight<A>(call, pair, v / 2, column, 1.0f);
    KG_UNROLLED (i, 4) vectors[v][i] *= weight[i];
  }
  constexpr int kNodes = 2;  // whose loads overlap
  for (int64_t first = global_warp() * kNodes; first < call.nodes;
       first += total_warps() * kNodes) {
    Quad x[kNodes], grad_x[kNodes], grads[kNodes];
    KG_UNROLLED (n, kNodes) {
      const int64_t node = min(first + n, call.nodes - 1);
      x[n] = A::load(call.features, node, column, dim);
      grad_x[n] = A::Floats::load(pass.grad_features, node, column, dim);
      grads[n] = Access<float, true>::load(pass.grad_projections, node, 0, 2 * kHeads);
    }
    KG_UNROLLED (n, kNodes) {
      if (first + n == call.nodes) break;
      KG_UNROLLED (v, 2 * kHeads) {
        KG_UNROLLED (i, 4) {
          grad_x[n][i] += grads[n][v] * vectors[v][i];
          grad_vectors[v][i] += grads[n][v] * x[n][i];
        }
      }
      if (pair.has(kHeads)) {
        A::Floats::store(pass.grad_features, first + n, column, dim, grad_x[n]);
      } else {
        A::store(call.grad_features, first + n, column, dim, grad_x[n]);
      }
    }
  }
  KG_UNROLLED (h, kHeads) {
    if (!pair.has(h)) break;
    const Quad weight = head_weight<A>(call, pair, h, column, 1.0f);
    Quad grad_weight{};
    KG_UNROLLED (side, 2) {
      Quad gradient = grad_vectors[2 * h + side];
      const Quad vector = attention(2 * h + side);
      KG_UNROLLED (i, 4) grad_weight[i] += gradient[i] * vector[i], gradient[i] *= weight[i];
      add_to_parameter(call.grad_attention, 2 * pair[h] + side, column, dim, gradient);
    }
    add_to_parameter(call.grad_weight, pair[h], column, dim, grad_weight);
  }
}

Rows rows_of(const Attention& call, const Context& context, int parts) {
  return Rows(context, call.row_start, call.row_order, call.nodes, call.edges, parts, 2);
}

}  // namespace

void run(const AttentionForward& call, Context& context) {
  const Rows by_head = rows_of(call, context, ceil_div(call.heads, kHeads));
  const Rows by_part = rows_of(call, context, ceil_div(call.dim, kPart));
  const bool quads = aligned(call.dim, call.features, call.weight, call.attention, call.out);
  with_access(call.dtype, quads, [&](auto access) {
    using A = decltype(access);
    launch(context, attention_project<A>, warp_each(ceil_div(call.nodes, 4)), call);
    launch(context, attention_softmax, by_head.shape(), call, by_head);
    launch(context, attention_forward<A>, by_part.shape(), call, by_part);
  });
}

void run(const AttentionBackward& call, Context& context) {
  fill_zero(context, call.grad_weight, call.heads * call.dim, call.grad_attention,
            call.heads * 2 * call.dim);
  const bool in_place = call.dtype == DType::kFloat32;
  const int parts = ceil_div(call.dim, kPart);
  Backward pass{{0, int(call.heads)}};
  allocate(context, request(pass.grad_coefficients, call.edges * kHeads),
           request(pass.grad_projections, call.nodes * kHeads),
           request(pass.grad_features, in_place ? 0 : call.nodes * call.dim));
  if (in_place) pass.grad_features = static_cast<float*>(call.grad_features);

  const Rows rows = rows_of(call, context, 1);
  // A warp takes many rows here, as each block ends with atomics on the parameters' gradients.
  const Rows columns(context, call.column_start, call.column_order, call.nodes, call.edges, parts,
                     8);
  Shape nodes = warp_each(
      std::min(call.nodes, ceil_div(3 * multiprocessors(context), parts) * kWarps), kReduceBytes);
  nodes.grid.y = parts;
  const bool quads = aligned(call.dim, call.features, call.weight, call.attention, call.grad_out,
                             call.grad_features);
  with_access(call.dtype, quads, [&](auto access) {
    using A = decltype(access);
    for (int& first = pass.pair.first; first < call.heads; first += kHeads) {
      fill_zero(context, pass.grad_coefficients, call.edges * kHeads);
      launch(context, attention_backward_sum<A>, columns.shape(), call, pass, columns);
      launch(context, attention_backward_softmax, rows.shape(), call, pass, rows);
      launch(context, attention_backward_project<A>, nodes, call, pass);
    }
  });
}

}  // namespace kgalign::cuda
