#include <optional>

#include "cpu/cosine_sweep.h"
#include "cpu/heavy_pairs.h"

namespace kgalign::KG_ISA {
namespace {

// e^(x * rate), no finer than the format's cosines need.
template <class Format>
KG_INLINE Floats exp_of(Floats x, float rate) {
  if constexpr (kIsFixedPoint<Format>) return VectorMath::rough_exp2(x * (rate * 1.44269504f));
  return VectorMath::exp(x * rate);
}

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
      const Floats weights = exp_of<Format>(cosines - shift[v], sharpness);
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
// gradient, in which a pair carries the weights of both of its anchors. In fixed point, the
// heavy pairs usually take the second sweep's place.
template <class Format>
void find_loss(const MultiSimilarity& call, Context& context) {
  CosineSweep<Format> core(call, context);
  const int64_t rows = 2 * core.half;
  float* sums = context.scratch<float>((2 + core.slots()) * rows);
  float* by_positive = sums + rows;
  float* parts = by_positive + rows;  // [slots, rows]
  std::fill_n(sums, 2 * rows, 0.0f);
  const auto exps = [beta = call.beta, base = call.base](Floats cosines)
                        KG_LAMBDA { return exp_of<Format>(cosines - base, beta); };

  constexpr bool kSparse = kIsFixedPoint<Format>;
  std::optional<HeavyPairs> heavy;
  if (kSparse && call.gradient) heavy.emplace(context, rows, core.slots());

  const auto add_up = [&](auto& panel) {
    float* part = parts + panel.slot * rows;
    Floats of_anchors[kTileVectors] = {};
    for (int64_t key = panel.first; key < rows; ++key) {
      Floats of_key{};
      KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        float* at = panel.cosines + (key - panel.first) * kPanel + v * kLanes;
        const Floats terms = exps(load(at));
        if (kSparse) store(at, terms);
        of_anchors[v] += terms;
        of_key += terms;
      }
      part[key] = sum_of(of_key);
    }
    std::memcpy(part + panel.first, of_anchors, sizeof of_anchors);
    if (kSparse && heavy) heavy->note(panel.slot, panel.first, panel.cosines);
  };
  core.sweep(true, false, add_up, [&](auto* panels, int count) {
    for (int slot = 0; slot < count; ++slot) {
      for (int64_t row = panels[slot].first; row < rows; ++row)
        sums[row] += parts[slot * rows + row];
      if (kSparse && heavy) heavy->keep(slot, panels[slot].first);
    }
  });

  double loss = 0, push = 0, pull = 0;  // the weights of all negatives, and of all positives
  float* scales = sums;
  for (int64_t row = 0; row < rows; ++row) {
    if (!core.is_real(row)) continue;
    float gradient;
    const float negatives = sums[row], cosine = core.positive(row);
    loss += multi_similarity_anchor(call, cosine, negatives, gradient, scales[row]);
    if constexpr (kSparse) {
      push += negatives * scales[row];
      pull -= gradient * sqrtf(fmaxf(0, 1 - cosine * cosine));  // the part that turns the row
    }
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
  // What may be left out is what rounding every weight to bfloat16 may lose.
  const double enough = push - 0x1p-8 * (push + pull);
  if (!(kSparse && core.add_gradient_of(*heavy, scales, enough))) {
    core.sweep(true, true, weigh, [](auto*, int) {});
  }
  core.finish(by_positive, 0.5f / call.batch);
}

template <class Call>
void in_fastest_format(const Call& call, Context& context) {
#ifdef __AVX512BF16__
  if (call.bfloat16) return find_loss<BFloat16>(call, context);
#elif defined(KG_HAS_INT16)
  if (call.bfloat16) return find_loss<Int16>(call, context);
#endif
  find_loss<Float32>(call, context);
}

}  // namespace

void run(const InfoNce& call, Context& context) { in_fastest_format(call, context); }
void run(const MultiSimilarity& call, Context& context) { in_fastest_format(call, context); }

}  // namespace kgalign::KG_ISA
