// z = mu + sigma * noise, and each row's KL divergence from N(0, I). Noise is normal_quad's.
#pragma once

#include "common/random.h"

namespace kgalign {

struct GaussianForward {
  DType dtype;
  int64_t rows, dim;
  const void* mu;       // [rows, dim]
  const void* logvar;   // [rows, dim]
  const int64_t* seed;  // [1]
  void* z;              // [rows, dim]
  float* kl;            // [rows]
  KG_FIELDS(dtype, rows, dim, mu, logvar, seed, z, kl)
};

struct GaussianBackward {
  DType dtype;
  int64_t rows, dim;
  const void* mu;        // [rows, dim]
  const void* logvar;    // [rows, dim]
  const int64_t* seed;   // [1]
  const void* grad_z;    // [rows, dim]
  const float* grad_kl;  // [rows]
  void* grad_mu;         // [rows, dim]
  void* grad_logvar;     // [rows, dim]
  KG_FIELDS(dtype, rows, dim, mu, logvar, seed, grad_z, grad_kl, grad_mu, grad_logvar)
};

template <class Math = ScalarMath, class Real = typename Math::Real>
KG_INLINE void gaussian_element(Real mu, Real logvar, Real noise, Real& z, Real& kl) {
  const Real sigma = Math::exp(logvar * 0.5f);
  z = mu + sigma * noise;
  kl = (mu * mu + (sigma * sigma - 1.0f - logvar)) * 0.5f;
}

template <class Math = ScalarMath, class Real = typename Math::Real>
KG_INLINE void gaussian_element_gradient(Real mu, Real logvar, Real noise, Real grad_z,
                                         float grad_kl, Real& grad_mu, Real& grad_logvar) {
  const Real sigma = Math::exp(logvar * 0.5f);
  grad_mu = grad_z + mu * grad_kl;
  grad_logvar = (grad_z * sigma * noise + (sigma * sigma - 1.0f) * grad_kl) * 0.5f;
}

}  // namespace kgalign
