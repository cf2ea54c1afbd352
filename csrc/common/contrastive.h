// Losses on the cosines s of two batches, whose rows i are each other's positives. The loss is a
// scalar, so one call gives it with its gradients, and Python scales those in the backward pass.
// Memory is linear in the batch.
#pragma once

#include <math.h>

#include "common/base.h"

namespace kgalign {

struct Contrastive {
  DType dtype;
  int64_t batch, dim;  // each at least 1
  const void* a;       // [batch, dim], not yet normalised
  const void* b;       // [batch, dim]
  bool bfloat16;       // the products may round their operands to bfloat16
  float* loss;         // [1]
  float* gradient;     // [2, batch, dim], for a and then b; or null
};

// The mean over i of log sum_j exp(s(a_i, b_j) / temperature) - s(a_i, b_i) / temperature.
struct InfoNce : Contrastive {
  float temperature;
  KG_FIELDS(dtype, batch, dim, a, b, bfloat16, loss, gradient, temperature)
};

// The mean over all 2 * batch vectors of multi_similarity_anchor, whose negatives are every vector
// but the anchor and its positive. beta * (1 - base) <= 70, so that sums of exps need no shift.
struct MultiSimilarity : Contrastive {
  float alpha, beta, base;
  KG_FIELDS(dtype, batch, dim, a, b, bfloat16, loss, gradient, alpha, beta, base)
};

// `negatives` is the sum of exp(beta * (s - base)). Each of its terms, times `negative_scale`, is
// the loss's derivative by that s.
KG_INLINE float multi_similarity_anchor(const MultiSimilarity& call, float positive,
                                        float negatives, float& grad_positive,
                                        float& negative_scale) {
  const float x = call.alpha * (call.base - positive);
  grad_positive = -1.0f / (1.0f + expf(-x));
  negative_scale = 1.0f / (1.0f + negatives);
  return (fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x)))) / call.alpha + log1pf(negatives) / call.beta;
}

}  // namespace kgalign
