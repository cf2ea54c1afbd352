// Graph attention with diagonal weights, averaged over the heads. For a head with weight w and
// attention vectors (a0, a1), and the neighbours j of node i:
//   own_i = (a0 w) . x_i    other_j = (a1 w) . x_j
//   out_i = w * sum_j softmax_j(attention_logit(own_i + other_j)) x_j
// A node with no neighbours gets zeros. Python has checked the graph, which has under 2^31 edges.
#pragma once

#include "common/base.h"

namespace kgalign {

struct Attention {
  DType dtype;
  int64_t nodes, edges, dim, heads;
  float slope;
  const void* features;      // [nodes, dim]
  const float* weight;       // [heads, dim]
  const float* attention;    // [heads, 2, dim]
  const int32_t* row_start;  // [nodes + 1]
  const int32_t* columns;    // [edges]
  const int32_t* row_order;  // [nodes], longest row first
  // Written by the forward pass and read by the backward pass.
  float* statistics;  // [nodes, heads, 4]: own, other, the row's largest logit, 1 / its sum of exps
};

struct AttentionForward : Attention {
  void* out;  // [nodes, dim]
  KG_FIELDS(dtype, nodes, edges, dim, heads, slope, features, weight, attention, row_start, columns,
            row_order, statistics, out)
};

// One sweep of the transposed graph reads each grad_out_i once an edge, for both sum_i alpha_ij
// grad_out_i and the gradient of alpha_ij. The rest is scalars on edges and a pass over the nodes.
struct AttentionBackward : Attention {
  const int32_t* column_start;     // [nodes + 1], the transposed graph
  const int32_t* rows;             // [edges]
  const int32_t* column_order;     // [nodes], longest column first
  const int32_t* transposed_edge;  // [edges]: where each edge of `columns` stands in `rows`
  const void* grad_out;            // [nodes, dim]
  void* grad_features;             // [nodes, dim]
  float* grad_weight;              // [heads, dim]
  float* grad_attention;           // [heads, 2, dim]
  KG_FIELDS(dtype, nodes, edges, dim, heads, slope, features, weight, attention, row_start, columns,
            row_order, statistics, column_start, rows, column_order, transposed_edge, grad_out,
            grad_features, grad_weight, grad_attention)
};

template <class Real>
KG_INLINE Real attention_logit(Real sum, float slope) {
  return sum > 0.0f ? -sum : sum * -slope;
}

KG_INLINE float attention_logit_gradient(float sum, float slope) {
  return sum > 0.0f ? -1.0f : -slope;
}

}  // namespace kgalign
