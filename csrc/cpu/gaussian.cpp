#include "common/gaussian.h"

#include "cpu/noise.h"
#include "cpu/parallel.h"

namespace kgalign::KG_ISA {
namespace {

constexpr int64_t kRefill = 1024;  // values at a time, so that they are read back from L1

// Calls body(row, noise) for every row. `inputs` are fetched while their noise is being drawn.
template <class Call, class Body, class... Input>
void for_noisy_rows(const Call& call, Context& context, Body body, Input... inputs) {
  const int64_t dim = call.dim, group = rows_per_run(dim, kRefill);
  const PerThread<float> buffers(context, group * dim + 2 * kNoiseBlock);
  const uint64_t seed = *call.seed;
  // Runs of a huge page each, where there are enough, so that two threads don't fault in the same.
  const int64_t run =
      std::clamp<int64_t>(call.rows * dim / (4 * context.threads), 1 << 13, 1 << 20);
  parallel_for(context, call.rows, rows_per_run(dim, run),
               [&](int64_t row, int64_t end, int thread) {
                 while (row < end) {
                   const int64_t stop = std::min(end, row + group);
                   const int64_t first = row * dim / kNoiseBlock * kNoiseBlock;
                   draw_noise(seed, first, stop * dim, buffers[thread], inputs...);
                   for (; row < stop; ++row) body(row, buffers[thread] + (row * dim - first));
                 }
               });
}

}  // namespace

void run(const GaussianForward& call, Context& context) {
  const auto* mu = static_cast<const float*>(call.mu);
  const auto* logvar = static_cast<const float*>(call.logvar);
  auto* out = static_cast<float*>(call.z);
  const int64_t dim = call.dim;
  const auto sample = [=](int64_t row, const float* noise) KG_LAMBDA {
    call.kl[row] = sum_over(dim, [&](int64_t i, auto lanes) KG_LAMBDA {
      const int64_t at = row * dim + i;
      Floats z, kl;
      gaussian_element<VectorMath>(lanes.load(mu + at), lanes.load(logvar + at),
                                   lanes.load(noise + i), z, kl);
      lanes.store(out + at, z);
      return kl;
    });
  };
  for_noisy_rows(call, context, sample, mu, logvar, out);
}

void run(const GaussianBackward& call, Context& context) {
  const auto* mu = static_cast<const float*>(call.mu);
  const auto* logvar = static_cast<const float*>(call.logvar);
  const auto* grad_z = static_cast<const float*>(call.grad_z);
  auto* grad_mu = static_cast<float*>(call.grad_mu);
  auto* grad_logvar = static_cast<float*>(call.grad_logvar);
  const int64_t dim = call.dim;
  const auto differentiate = [=](int64_t row, const float* noise) KG_LAMBDA {
    const float grad_kl = call.grad_kl[row];
    for_vectors(dim, [&](int64_t i, auto lanes) KG_LAMBDA {
      const int64_t at = row * dim + i;
      Floats by_mu, by_logvar;
      gaussian_element_gradient<VectorMath>(lanes.load(mu + at), lanes.load(logvar + at),
                                            lanes.load(noise + i), lanes.load(grad_z + at), grad_kl,
                                            by_mu, by_logvar);
      lanes.store(grad_mu + at, by_mu);
      lanes.store(grad_logvar + at, by_logvar);
    });
  };
  for_noisy_rows(call, context, differentiate, mu, logvar, grad_z, grad_mu, grad_logvar);
}

}  // namespace kgalign::KG_ISA
