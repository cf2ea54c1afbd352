// loss = scale * sum over triples and their negatives of max(0, margin + E(triple) - E(negative)),
// where E = |h + r - t| in the L1 or L2 norm. A zero residual (or L1 component) has no gradient.
// On a bad index the CPU throws; CUDA makes the loss NaN and leaves that triple out.
#pragma once

#include "common/negatives.h"

namespace kgalign {

struct TranseLoss : TripleBatch {
  DType dtype;
  int64_t dim;
  void* entities;   // [num_entities, dim]
  void* relations;  // [num_relations, dim]
  int p;            // 1 or 2
  bool normalize;   // entities are scaled to unit length on lookup
  float margin, scale;
};
#define KG_TRANSE_LOSS KG_TRIPLE_BATCH, dtype, dim, entities, relations, p, normalize, margin, scale

// What the CPU keeps of a triple or a negative for the backward pass. CUDA draws and scores again.
struct TranseTerm {
  uint32_t head, relation, tail;
  float scales[2];  // of the head and the tail
  float weight;     // times the residual (L2) or its signs (L1), the derivative by the residual
  uint32_t active;  // in a violated margin
};
static_assert(sizeof(TranseTerm) == 7 * 4, "Python allocates these");

struct TranseForward : TranseLoss {
  float* loss;        // [1]
  TranseTerm* terms;  // [batch, 1 + count], CPU only
  KG_DERIVED_FIELDS(KG_TRANSE_LOSS, loss, terms)
};

// Writes every row of both gradients.
struct TranseBackward : TranseLoss {
  const TranseTerm* terms;  // [batch, 1 + count], CPU only
  const float* grad_loss;   // [1]
  float* grad_entities;     // [num_entities, dim]
  float* grad_relations;    // [num_relations, dim]
  KG_DERIVED_FIELDS(KG_TRANSE_LOSS, terms, grad_loss, grad_entities, grad_relations)
};

// The loss, then one Adam update of each row that appears in a violated margin (in the triple or
// the negative). Other rows and their moments are not touched. The tables are float32.
struct TranseAdam : TranseLoss {
  float* loss;          // [1]
  const float* lr;      // [1]
  const int64_t* step;  // [1], this step's number, from 1
  float beta1, beta2, eps;
  // Rows are the entities, then the relations.
  float* moments;  // [rows, 2, dim]
  // CUDA only. Both are zero before the call, and must be zero again after it.
  float* gradient;   // [rows, dim]
  int32_t* touched;  // [rows]
  KG_DERIVED_FIELDS(KG_TRANSE_LOSS, loss, lr, step, beta1, beta2, eps, moments, gradient, touched)
};

// The rate with both bias corrections, as in torch.optim.SparseAdam.
KG_INLINE float adam_step_size(const TranseAdam& call) {
  const float step = static_cast<float>(*call.step);
  return *call.lr * sqrtf(-expm1f(step * logf(call.beta2))) / -expm1f(step * logf(call.beta1));
}

template <class Math = ScalarMath, class Real = typename Math::Real>
KG_INLINE void adam_element(const TranseAdam& call, float step_size, Real gradient, Real& first,
                            Real& second, Real& value) {
  first += (gradient - first) * (1.0f - call.beta1);
  second += (gradient * gradient - second) * (1.0f - call.beta2);
  value -= first * step_size / (Math::sqrt(second) + call.eps);
}

}  // namespace kgalign
