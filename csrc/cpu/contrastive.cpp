#include "cpu/cosine_sweep.h"

namespace kgalign::KG_ISA {
namespace {

template <class Format>
void find_loss(const InfoNce& call, Context& context) {
  CosineSweep<Format> core(call, context);
  const float sharpness = 1 / call.temperature;
  float* losses = context.scratch<float>(2 * core.half);
  float* by_positive = losses + core.half;

  const auto softmax = [&](auto& panel) {
    float largest[kPanel], negatives[kPanel];
    for (int lane = 0; lane < kPanel; ++lane) largest[lane] = core.positive(panel.first + lane);
    Floats shift[kTileVectors], sums[kTileVectors] = {};
    std::memcpy(shift, largest, sizeof shift);
    for (int64_t j = 0; j < core.half; ++j) {
      KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        shift[v] = max(load(panel.cosines + j * kPanel + v * kLanes), shift[v]);
      }
    }
    core.set_weights(panel, [&](int64_t, int v, Floats cosines) KG_LAMBDA {
      const Floats weights = VectorMath::exp((cosines - shift[v]) * sharpness);
      sums[v] += weights;
      return weights;
    });
    std::memcpy(largest, shift, sizeof shift);
    std::memcpy(negatives, sums, sizeof sums);
    for (int lane = 0; lane < kPanel; ++lane) {
      const int64_t row = panel.first + lane;
      const float gap = (largest[lane] - core.positive(row)) * sharpness;
      // The total less one, which keeps the digits of a small loss.
      const float excess = negatives[lane] + expm1f(-gap);
      losses[row] = gap + log1pf(excess);
      panel.scale[lane] = 1 / (1 + excess);
      by_positive[row] = -negatives[lane] * panel.scale[lane];
    }
  };
  core.sweep(false, call.gradient, softmax, [](auto*, int) {});

  double loss = 0;
  for (int64_t i = 0; i < call.batch; ++i) loss += losses[i];
  *call.loss = static_cast<float>(loss / call.batch);
  if (call.gradient) core.finish(by_positive, sharpness / call.batch);
}

// The cosines are symmetric, so each sweep finds half of them: one for the sums, and one for the
// gradient, in which a pair carries the weights of both of its anchors.
template <class Format>
void find_loss(const MultiSimilarity& call, Context& context) {
  CosineSweep<Format> core(call, context);
  const int64_t rows = 2 * core.half;
  float* sums = context.scratch<float>((2 + core.slots()) * rows);
  float* by_positive = sums + rows;
  float* parts = by_positive + rows;  // [slots, rows]
  std::fill_n(sums, 2 * rows, 0.0f);
  const auto exps = [beta = call.beta, base = call.base](Floats cosines)
                        KG_LAMBDA { return VectorMath::exp((cosines - base) * beta); };

  const auto add_up = [&](auto& panel) {
    float* part = parts + panel.slot * rows;
    Floats of_anchors[kTileVectors] = {};
    for (int64_t key = panel.first; key < rows; ++key) {
      Floats of_key{};
      KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const Floats terms = exps(load(panel.cosines + (key - panel.first) * kPanel + v * kLanes));
        of_anchors[v] += terms;
        of_key += terms;
      }
      part[key] = sum_of(of_key);
    }
    std::memcpy(part + panel.first, of_anchors, sizeof of_anchors);
  };
  core.sweep(true, false, add_up, [&](auto* panels, int count) {
    for (int slot = 0; slot < count; ++slot) {
      for (int64_t row = panels[slot].first; row < rows; ++row)
        sums[row] += parts[slot * rows + row];
    }
  });

  double loss = 0;
  float* scales = sums;
  for (int64_t row = 0; row < rows; ++row) {
    if (!core.is_real(row)) continue;
    float gradient;
    loss += multi_similarity_anchor(call, core.positive(row), sums[row], gradient, scales[row]);
    by_positive[row % core.half] += gradient;
  }
  *call.loss = static_cast<float>(loss / (2 * call.batch));
  if (!call.gradient) return;

  const auto weigh = [&](auto& panel) {
    std::fill_n(panel.scale, kPanel, 1.0f);
    const float* own = scales + panel.first;
    core.set_weights(panel, [&](int64_t key, int v, Floats cosines) KG_LAMBDA {
      return exps(cosines) * (load(own + v * kLanes) + scales[key]);
    });
  };
  core.sweep(true, true, weigh, [](auto*, int) {});
  core.finish(by_positive, 0.5f / call.batch);
}

template <class Call>
void in_fastest_format(const Call& call, Context& context) {
#ifdef __AVX512BF16__
  if (call.bfloat16) return find_loss<BFloat16>(call, context);
#endif
  find_loss<Float32>(call, context);
}

}  // namespace

void run(const InfoNce& call, Context& context) { in_fastest_format(call, context); }
void run(const MultiSimilarity& call, Context& context) { in_fastest_format(call, context); }

}  // namespace kgalign::KG_ISA
