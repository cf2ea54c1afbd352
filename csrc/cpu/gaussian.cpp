#include "common/gaussian.h"

#include <utility>

#include "cpu/parallel.h"
#include "cpu/vector_math.h"

namespace kgalign::KG_ISA {
namespace {

constexpr int64_t kNoiseBlock = 4 * kLanes;
constexpr int64_t kRefill = 1024;  // values at a time, so that they are read back from L1

template <int kFrom, size_t... kLane>
KG_INLINE Floats interleave(Floats a, Floats b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, (kFrom + kLane / 2 + kLane % 2 * kLanes)...);
}

KG_INLINE void interleave(Floats a, Floats b, Floats& low, Floats& high) {
  low = interleave<0>(a, b, std::make_index_sequence<kLanes>{});
  high = interleave<kLanes / 2>(a, b, std::make_index_sequence<kLanes>{});
}

// The noise of the kNoiseBlock elements from `first`, which is a multiple of that.
KG_INLINE void draw_block(uint64_t seed, int64_t first, float* out) {
  const uint64_t quad = first / 4;
  Floats noise[4], mixed[4];
  normal_quad<VectorMath>(seed, (Words)lane_numbers() + static_cast<uint32_t>(quad),
                          Words{} + static_cast<uint32_t>(quad >> 32), noise);
  interleave(noise[0], noise[2], mixed[0], mixed[1]);
  interleave(noise[1], noise[3], mixed[2], mixed[3]);
  interleave(mixed[0], mixed[2], noise[0], noise[1]);
  interleave(mixed[1], mixed[3], noise[2], noise[3]);
  KG_UNROLL for (int i = 0; i < 4; ++i) store(out + i * kLanes, noise[i]);
}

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
                   for (int64_t i = first; i < stop * dim; i += kNoiseBlock) {
                     for (int line = 0; line < kNoiseBlock; line += 16) {
                       (__builtin_prefetch(inputs + i + line), ...);
                     }
                     draw_block(seed, i, buffers[thread] + (i - first));
                   }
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
