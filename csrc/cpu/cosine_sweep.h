// The streaming core of the contrastive losses.
//
// A panel of anchors lies along the vector lanes, so that sums over an anchor's keys need no
// horizontal step. A few panels at a time hold their cosines with the keys, [keys, kPanel]. The
// loss turns those into weights W, and two more products add W keys to the anchors' gradient and
// W^T anchors to the keys'. Every sum runs in one order, whatever the number of threads.
//
// In fixed point the weights stay in float32 until a product needs them, since each of the two
// needs its own scales.
#pragma once

#include "common/contrastive.h"
#include "cpu/operands.h"
#include "cpu/parallel.h"

namespace kgalign::KG_ISA {

template <class Format>
class CosineSweep {
  static constexpr int kPack = Format::kPack;
  static constexpr bool kPlain = kPack == 1, kFixed = kIsFixedPoint<Format>;
  // In fixed point, the panels whose weights of a key are scaled together.
  static constexpr int kGroup = kFixed ? FixedWeights::kTerms / kPanel : 1;

 public:
  // Rows [0, half) are a and [half, 2 * half) are b, each padded with zeros to whole panels.
  const int64_t half;

  struct Panel {
    int64_t first;               // its first anchor's row
    int64_t key_begin, key_end;  // rows
    int slot;                    // among the panels in flight
    float* cosines;              // [key_end - key_begin, kPanel]; -inf for all but the negatives
    uint32_t *along, *across;    // the weights; in fixed point they replace the cosines
    float scale[kPanel];         // of each anchor's weights, set by the loss
  };

  CosineSweep(const Contrastive& call, Context& context)
      : half(round_up(call.batch, kPanel)),
        call_(call),
        context_(context),
        width_(round_up(call.dim, kLanes)),
        stride_(ceil_div(call.dim, 16) / 2 * 32 + 16),  // an odd number of cache lines
        steps_(ceil_div(call.dim, kPack)),
        slots_(std::min<int64_t>(slots_for(context.threads), 2 * half / kPanel)),
        units_(context.scratch<float>(2 * half * stride_)),
        along_(words(units_, 2 * half * stride_)),
        across_(words(units_, 2 * half * stride_)),
        gradient_(call.gradient ? context.scratch<float>(2 * half * stride_) : nullptr),
        positives_(context.scratch<float>(half)) {
    parallel_for(context, half, kPanel, [&](int64_t begin, int64_t end, int) {
      for (const int64_t side : {int64_t{0}, half}) {
        for (int64_t row = side + begin; row < side + end; ++row) normalize(row);
        if (!kPlain) pack_across(side + begin, nullptr, across_ + (side + begin) / kPack * stride_);
      }
      for (int64_t i = begin; i < end; ++i) positives_[i] = dot(unit(i), unit(half + i), width_);
    });
  }

  int slots() const { return slots_; }
  bool is_real(int64_t row) const { return row % half < call_.batch; }
  float positive(int64_t row) const { return positives_[row % half]; }

  // Calls weigh(panel) on every panel, and done(panels, count) after each group of them, in order.
  // `symmetric` pairs all rows with each other, and visits only the keys from each panel's first
  // row on. Otherwise a's rows are the anchors and b's the keys. With `differentiate`, weigh must
  // call set_weights.
  template <class Weigh, class Done>
  void sweep(bool symmetric, bool differentiate, Weigh weigh, Done done) {
    const int64_t anchors = symmetric ? 2 * half : half, size = anchors * kPanel;
    if (!panels_) {
      panels_ = context_.scratch<Panel>(slots_);
      cosines_ = context_.scratch<float>(slots_ * size);
      if (!kFixed) weights_ = words(cosines_, slots_ * size);
      anchors_ = context_.scratch<uint32_t>(2 * slots_ * kPanel * stride_);
    }
    for (int64_t first = 0; first < anchors; first += slots_ * kPanel) {
      const int count = std::min<int64_t>(slots_, (anchors - first) / kPanel);
      parallel_for(context_, count, 1, [&](int slot, int64_t, int) {
        Panel& panel = panels_[slot];
        panel.first = first + slot * kPanel;
        panel.key_begin = symmetric ? panel.first : half;
        panel.key_end = 2 * half;
        panel.slot = slot;
        panel.cosines = cosines_ + slot * size;
        panel.along = kFixed ? nullptr : weights_ + slot * size / kPack;
        panel.across = reinterpret_cast<uint32_t*>(panel.cosines);
        find_cosines(panel);
        weigh(panel);
        if (differentiate) sum_for_anchors(panel);
      });
      if (differentiate) add_to_gradient(count);
      done(panels_, count);
    }
  }

  // Sets the weights to weight(key row, vector, cosines), times the panel's scale.
  template <class Weight>
  KG_LAMBDA void set_weights(Panel& panel, Weight weight) const {
    for (int64_t j = 0; j < panel.key_end - panel.key_begin; j += kPack) {
      KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        Floats w[kPack];
        KG_UNROLL for (int p = 0; p < kPack; ++p) {
          w[p] = weight(panel.key_begin + j + p, v,
                        load(panel.cosines + (j + p) * kPanel + v * kLanes));
          w[p] = w[p] < 1e-30f ? Floats{} : w[p];  // subnormal products are slow
          if constexpr (kFixed) {
            store(panel.cosines + (j + p) * kPanel + v * kLanes, w[p]);
          } else if (!kPlain) {
            store_along<Format>(panel.along + (j + p) * kPanel / kPack, v * kLanes, w[p]);
          }
        }
        if (!kFixed) store_across<Format>(panel.across + j / kPack * kPanel + v * kLanes, w);
      }
    }
  }

  // In place of a sweep that differentiates.
  template <class Pairs>
  bool add_gradient_of(const Pairs& pairs, const float* scales, double enough) const {
    return pairs.add_gradient(scales, enough, units_, width_, stride_, gradient_);
  }

  // Adds by_positive[i], the derivative by the cosine of a_i and b_i, and writes the gradients.
  void finish(const float* by_positive, float scale) const {
    const int64_t dim = call_.dim;
    if (kFixed && isnan(*call_.loss)) scale = *call_.loss;  // integers don't pass a NaN on
    parallel_for(context_, 2 * call_.batch, rows_per_run(dim), [&](int64_t n, int64_t end, int) {
      for (; n < end; ++n) {
        const int64_t i = n % call_.batch, row = i + (n < call_.batch ? 0 : half);
        float* gradient = gradient_ + row * stride_;
        const float* partner = unit((row + half) % (2 * half));
        for (int64_t c = 0; c < width_; c += kLanes) {
          store(gradient + c, (load(gradient + c) + load(partner + c) * by_positive[i]) * scale);
        }
        through_normalization(input(row), gradient, dim, call_.gradient + n * dim);
      }
    });
  }

 private:
  // Whole groups, so that those don't depend on the threads, and enough to share out evenly.
  static int slots_for(int threads) {
    return kFixed ? round_up(2 * threads, kGroup) : std::max(4, threads);
  }

  // Room for `size` values in this format. In float32 that is `plain` itself.
  uint32_t* words(float* plain, int64_t size) const {
    return kPlain ? reinterpret_cast<uint32_t*>(plain) : context_.scratch<uint32_t>(size / kPack);
  }

  const float* input(int64_t row) const {
    return static_cast<const float*>(row < half ? call_.a : call_.b) + row % half * call_.dim;
  }

  float* unit(int64_t row) const { return units_ + row * stride_; }

  void normalize(int64_t row) {
    float* out = unit(row);
    std::fill_n(out, width_, 0.0f);
    if (gradient_) std::fill_n(gradient_ + row * stride_, stride_, 0.0f);
    if (is_real(row)) {
      const float* x = input(row);
      const float scale = inverse_norm(x, call_.dim);
      for_vectors(call_.dim, [&](int64_t c, auto lanes)
                                 KG_LAMBDA { store(out + c, lanes.load(x + c) * scale); });
    }
    for (int64_t c = 0; !kPlain && c < width_; c += kLanes) {
      store_along<Format>(along_ + row * stride_ / kPack, c, load(out + c));
    }
  }

  // A panel's rows, each times its scale if there are any.
  void pack_across(int64_t first, const float* scales, uint32_t* out) const {
    for (int r = 0; r < kPanel; r += kPack) {
      for (int64_t c = 0; c < width_; c += kLanes) {
        Floats x[kPack];
        for (int p = 0; p < kPack; ++p) {
          x[p] = load(unit(first + r + p) + c) * (scales ? scales[r + p] : 1.0f);
        }
        store_across<Format>(out + r / kPack * stride_ + c, x);
      }
    }
  }

  uint32_t* anchor_buffer(const Panel& panel) const {
    return anchors_ + panel.slot * kPanel * stride_;
  }

  void find_cosines(Panel& panel) const {
    const int64_t row_words = stride_ / kPack;
    uint32_t* anchors = anchor_buffer(panel);
    for (int lane = 0; lane < kPanel; ++lane) {
      set_panel_lane(anchors, lane, along_ + (panel.first + lane) * row_words, steps_);
    }
    const auto cosines = [&](int64_t key) {
      return panel.cosines + (key - panel.key_begin) * kPanel;
    };
    for (int64_t key = panel.key_begin; key < panel.key_end; key += kTileRows) {
      typename Format::Sum sums[kTileRows][kTileVectors] = {};
      const uint32_t* keys = along_ + key * row_words;
      multiply_tile<Format>({keys, row_words, 1}, anchors, kPanel, steps_,
                            {keys + kTileRows * row_words, kTileRows}, sums);
      for_tile([&](int r, int v) KG_LAMBDA {
        if constexpr (kFixed) {
          store(cosines(key + r) + v * kLanes, to_floats(sums[r][v]) * kFixedProduct);
        } else {
          store(cosines(key + r) + v * kLanes, sums[r][v]);
        }
      });
    }
    for (const int64_t side : {int64_t{0}, half}) {
      if (side + half <= panel.key_begin) continue;
      std::fill(cosines(side + call_.batch), cosines(side + half), -kInfinity);
      for (int lane = 0; lane < kPanel; ++lane) {  // the anchor itself, or its positive
        cosines(side + panel.first % half + lane)[lane] = -kInfinity;
      }
    }
    for (int lane = call_.batch - panel.first % half; lane < kPanel; ++lane) {
      for (int64_t key = panel.key_begin; key < panel.key_end; ++key)
        cosines(key)[lane] = -kInfinity;
    }
  }

  // Weights [kPanel, steps] times vectors [steps, width].
  struct Product {
    Strided weights;
    const uint32_t* vectors;
    int64_t steps;
  };

  // Adds product(0) to product(count - 1), in that order, to out[kPanel, width]. In fixed point
  // there is one product, and `worth` is that of its weights.
  template <class Products>
  void accumulate(int count, Products product, float* out, const float* worth = nullptr) const {
    const auto columns = [&](int64_t c, auto vector_count) KG_LAMBDA {
      constexpr int kVectors = decltype(vector_count)::value;
      for (int64_t row = 0; row < kPanel; row += kTileRows) {
        float* corner = out + row * stride_ + c;
        typename Format::Sum sums[kTileRows][kVectors];
        for_tile<kVectors>([&](int r, int v) KG_LAMBDA {
          if constexpr (kFixed) {
            sums[r][v] = Ints{};
          } else {
            sums[r][v] = load(corner + r * stride_ + v * kLanes);
          }
          __builtin_prefetch(corner + (kTileRows + r) * stride_ + v * kLanes);
        });
        for (int n = 0; n < count; ++n) {
          const auto [weights, vectors, steps] = product(n);
          const void* start = static_cast<const uint32_t*>(weights.data) + row * weights.row;
          // The row tiles take turns to fetch the lines of the next columns.
          const int64_t next = c + kPanel < width_ ? c + kPanel : steps * stride_;
          const Ahead ahead{vectors + next + row / kTileRows % kTileVectors * kLanes, stride_};
          multiply_tile<Format>({start, weights.row, weights.step}, vectors + c, stride_, steps,
                                ahead, sums);
        }
        for_tile<kVectors>([&](int r, int v) KG_LAMBDA {
          float* to = corner + r * stride_ + v * kLanes;
          if constexpr (kFixed) {
            store(to, load(to) + to_floats(sums[r][v]) * worth[row + r]);
          } else {
            store(to, sums[r][v]);
          }
        });
      }
    };
    int64_t c = 0;
    for (; c + kPanel <= width_; c += kPanel) columns(c, std::integral_constant<int, 3>{});
    if (width_ - c == 2 * kLanes) columns(c, std::integral_constant<int, 2>{});
    if (width_ - c == kLanes) columns(c, std::integral_constant<int, 1>{});
  }

  // Leaves the anchors' own sums in their buffer, and their scaled vectors ready for the keys.
  void sum_for_anchors(const Panel& panel) const {
    constexpr int64_t kSteps = 96;  // both operands of a block stay in L1
    float* sums = reinterpret_cast<float*>(anchor_buffer(panel));
    std::fill_n(sums, kPanel * stride_, 0.0f);
    const int64_t steps = (panel.key_end - panel.key_begin) / kPack;
    for (int64_t s = 0; s < steps; s += kSteps) {
      Product block{{panel.across + s * kPanel, 1, kPanel},
                    across_ + (panel.key_begin / kPack + s) * stride_,
                    std::min(kSteps, steps - s)};
      if constexpr (kFixed) {
        static_assert(kSteps <= FixedWeights::kSteps);
        FixedWeights fixed;
        block.weights = fixed.of_anchors(panel.cosines + s * kPack * kPanel, block.steps * kPack);
        accumulate(1, [&](int) { return block; }, sums, fixed.worth);
      } else {
        accumulate(1, [&](int) { return block; }, sums);
      }
    }
    for (int lane = 0; lane < kPanel; ++lane) {
      for (int64_t c = 0; c < width_; c += kLanes) {
        store(sums + lane * stride_ + c, load(sums + lane * stride_ + c) * panel.scale[lane]);
      }
    }
    if (!kFixed) pack_across(panel.first, panel.scale, scaled_buffer(panel));
  }

  // Adds the anchors of the first `count` panels to the gradients of kPanel keys.
  KG_LAMBDA void add_to_keys(int64_t row, int count, float* out) const {
    constexpr int64_t kSteps = kPanel / kPack;
    if constexpr (kFixed) {
      for (int slot = 0; slot < count; slot += kGroup) {
        const Panel* group = panels_ + slot;
        const int size = std::min(kGroup, count - slot);
        FixedWeights fixed;
        const auto weight = [&](int key, int p, int v) KG_LAMBDA {
          const float* weights = group[p].cosines + (row + key - group[p].key_begin) * kPanel;
          return load(weights + v * kLanes) * load(group[p].scale + v * kLanes);
        };
        const Product block{fixed.of_keys(size, weight), across_ + group->first / kPack * stride_,
                            size * kSteps};
        accumulate(1, [&](int) { return block; }, out, fixed.worth);
      }
    } else {
      const auto product = [&](int slot) KG_LAMBDA {
        const Panel& panel = panels_[slot];
        const uint32_t* weights = panel.along + (row - panel.key_begin) * kSteps;
        return Product{{weights, kSteps, 1}, scaled_buffer(panel), kSteps};
      };
      accumulate(count, product, out);
    }
  }

  void add_to_gradient(int count) const {
    const int64_t first = panels_[0].first, blocks = (2 * half - first) / kPanel;
    parallel_for(context_, blocks, 2, [&](int64_t block, int64_t end, int) {
      for (int64_t row = first + block * kPanel; row < first + end * kPanel; row += kPanel) {
        float* out = gradient_ + row * stride_;
        // The panel of these rows, if it is in flight, already holds their pairs with later ones.
        const int64_t own = (row - first) / kPanel;
        if (row >= panels_[0].key_begin) add_to_keys(row, std::min<int64_t>(count, own), out);
        if (own >= count) continue;
        const float* sums = reinterpret_cast<const float*>(anchor_buffer(panels_[own]));
        for (int64_t c = 0; c < kPanel * stride_; ++c) out[c] += sums[c];
      }
    });
  }

  uint32_t* scaled_buffer(const Panel& panel) const {
    return anchor_buffer(panel) + slots_ * kPanel * stride_;
  }

  const Contrastive& call_;
  Context& context_;
  const int64_t width_, stride_, steps_;
  const int slots_;
  float* const units_;  // [2 * half, stride]
  uint32_t *const along_, *const across_;
  float* const gradient_;        // [2 * half, stride], by the unit vectors
  float* const positives_;       // [half]
  Panel* panels_ = nullptr;      // [slots]
  float* cosines_ = nullptr;     // [slots, keys, kPanel]
  uint32_t* weights_ = nullptr;  // the same, `along`
  uint32_t* anchors_ = nullptr;  // [2, slots, kPanel, stride]
};

}  // namespace kgalign::KG_ISA
