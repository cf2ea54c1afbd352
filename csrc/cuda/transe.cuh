// What TransE's two loss kernels share.
#pragma once

#include "cuda/elements.cuh"
#include "cuda/warp.cuh"

namespace kgalign::cuda {

// Where a pass of the loss puts its results. Any part may be null.
struct Outputs {
  float* loss;             // [1], added to
  const float* grad_loss;  // [1], or null for 1
  float* grad_entities;    // [num_entities, dim], added to
  float* grad_relations;   // [num_relations, dim], added to
  // For Adam. The first term to flag a row as touched claims it, if there are claims.
  int32_t* touched;
  int64_t* claims;  // [rounds, terms_per_round, 3]: a row, or -1
};

// The energy's derivative by a residual, but for the L2 norm's division by the energy.
KG_DEVICE float direction(const TranseLoss& call, float residual) {
  return call.p == 2 || residual == 0.0f ? residual : copysignf(1.0f, residual);
}

// The kernel for many drawn negatives. It makes no claims.
bool suits_drawn_loss(const TranseLoss& call, const Context& context);
void launch_drawn_loss(const TranseLoss& call, const Outputs& out, const Context& context);

}  // namespace kgalign::cuda
