// Bounds on search scores from a fast matrix product. They only rule keys out or in: every score
// that is reported or that decides a close call comes from exact_score.
//
// For one query, a key's score is (a rising function of) some value within
//   estimate = product * key scale * query scale + key bias  +-  (reach * key size + slack).
// Queries are centred on m and keys on c, so that tightly clustered vectors keep their differences:
//   q . k = (q - m) . (k - c) + m . (k - c) + a constant of the query.
// In float32 the keys are read in place (c = 0), the scales are 1 and the error is rounding alone.
// With q - m = Q + r and k - c = K + s, where Q and K are the quantised parts, the first term is
// within |r| |K| + |q - m| |s| of Q . K.
#pragma once

#include "cpu/byte_tile.h"
#include "cpu/exact_scores.h"

namespace kgalign::KG_ISA {

// An upper bound, even where the squares underflow.
KG_INLINE float norm_from(float squares, int64_t dim) { return sqrtf(squares + dim * FLT_MIN); }
KG_INLINE float norm_of(const float* x, int64_t dim) { return norm_from(dot(x, x, dim), dim); }

template <class Format>
class ScoreBounds {
  static constexpr bool kPlain = Format::kPack == 1;
  using Sum = typename Format::Sum;

 public:
  static constexpr bool kInRuns = kSumsInRuns<Format>;

  struct Panel {
    int count;  // real queries; the other lanes repeat the last
    uint32_t*
        words;  // [steps, kPanel], then room for a packed row, a centred one and the runs' starts
    Floats scale[kTileVectors], reach[kTileVectors], slack[kTileVectors];
    Sum start[kTileVectors];
    float constant[kPanel];  // the query's own part of the score
  };

  const int64_t tiles;

  ScoreBounds(const Search& call, Context& context, FiniteCheck& finite)
      : tiles(ceil_div(call.num_keys, kTileRows)),
        call_(call),
        finite_(finite),
        steps_(ceil_div(call.dim, Format::kPack)),
        width_(round_up(call.dim, 4 * kLanes)),
        rounding_((call.dim / (2 * kLanes) + 12) * FLT_EPSILON / 2),
        buffers_(context, steps_ * kPanel + 2 * width_ + (kInRuns ? steps_ * kPanel : 0)),
        keys_(context.scratch<KeyTile>(tiles)),
        packed_(context.scratch<uint32_t>((kPlain ? 1 : tiles) * kTileRows * steps_)),
        centres_(context.scratch<float>(3 * width_)) {
    std::fill_n(centres_, 3 * width_, 0.0f);
    find_centres();
    if constexpr (kInRuns) measure_residual_share();
    const int64_t grain = rows_per_run(kTileRows * call.dim);
    parallel_for(context, tiles, grain, [&](int64_t tile, int64_t end, int thread) {
      for (; tile < end; ++tile) describe_keys(tile, buffers_[thread]);
    });
    for (int64_t tile = 0; tile < tiles; ++tile) {
      longest_ = std::max(longest_, keys_[tile].longest);
      mean_size_ += keys_[tile].size / tiles;
    }
    finite.raise();
  }

  Panel pack_queries(int64_t first, int thread) const {
    Panel panel;
    panel.count = std::min<int64_t>(kPanel, call_.num_queries - first);
    panel.words = buffers_[thread];
    uint32_t* spare = panel.words + steps_ * kPanel;
    const float key_centre_norm = norm_of(key_centre(), call_.dim);
    const float product_error = kPlain ? call_.dim * FLT_EPSILON / 2 : residual_share();
    for (int lane = 0; lane < kPanel; ++lane) {
      const float* query = query_row(call_, first + std::min(lane, panel.count - 1));
      const float scale = scale_for(query, 1, query_centre());
      const Packed row = pack(query, query_centre(), scale, 0, spare);
      set_panel_lane(panel.words, lane, kPlain ? spare + width_ : spare, steps_);
      finite_.see_norm(row.norm);
      panel.constant[lane] = sum_over(call_.dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        const Floats x = lanes.load(query + c), middle = load(key_centre() + c);
        return call_.l2 ? (x - middle) * (x - middle) * -0.5f : x * middle;
      });
      const int v = lane / kLanes, i = lane % kLanes;
      panel.scale[v][i] = scale;
      panel.start[v][i] = row.offset_product;
      panel.reach[v][i] = row.residual + row.norm * (product_error + 2 * rounding_);
      // The rounding of the bias, the constant and the exact score, beyond what grows with the key.
      const float length = row.norm + shift_norm_;
      panel.slack[v][i] = 2.5f * rounding_ *
                          (shift_norm_ * longest_ + length * (call_.l2 ? length : key_centre_norm));
    }
    if constexpr (kInRuns) Format::find_starts(panel.words, steps_, starts(panel));
    return panel;
  }

  // An exact score on the estimates' scale. The bounds' slack covers the rounding here.
  float level(const Panel& panel, int lane, float score) const {
    return (call_.l2 ? -0.5f * score * score : score) - panel.constant[lane];
  }

  Floats typical_error(const Panel& panel, int v) const { return panel.reach[v] * mean_size_; }

  // Calls see(v, estimates of the tile's keys, their error) for each vector of queries. Rows past
  // the last key are -inf.
  template <class See>
  KG_LAMBDA void estimate(const Panel& panel, int64_t tile, See see) const {
    // Empty vectors matter only when there are few queries, and those are not quantised.
    if constexpr (kPlain) {
      if (panel.count <= kLanes) return estimate_first<1>(panel, tile, see);
      if (panel.count <= 2 * kLanes) return estimate_first<2>(panel, tile, see);
    }
    estimate_first<kTileVectors>(panel, tile, see);
  }

 private:
  template <int kVectors, class See>
  KG_LAMBDA void estimate_first(const Panel& panel, int64_t tile, See see) const {
    const void* words = kPlain ? (tile + 1 < tiles ? key_row(call_, tile * kTileRows)
                                                   : static_cast<const void*>(packed_))
                               : packed_ + tile * kTileRows * steps_;
    Sum sums[kTileRows][kVectors];
    if constexpr (kInRuns) {
      Format::multiply(static_cast<const uint32_t*>(words), panel.words, starts(panel), steps_,
                       sums);
    } else {
      for_tile<kVectors>([&](int r, int v) KG_LAMBDA { sums[r][v] = panel.start[v]; });
      const Ahead next{static_cast<const uint32_t*>(words) + kTileRows * steps_, kTileRows};
      // Packed keys are interleaved, so that a tile is read in one stream.
      const Strided rows = kPlain ? Strided{words, steps_, 1} : Strided{words, 1, kTileRows};
      multiply_tile<Format>(rows, panel.words, kPanel, steps_, next, sums);
    }
    const KeyTile& keys = keys_[tile];
    KG_UNROLL for (int v = 0; v < kVectors; ++v) {
      Floats estimates[kTileRows];
      KG_UNROLL for (int r = 0; r < kTileRows; ++r) {
        if constexpr (kPlain) {
          estimates[r] = sums[r][v] + keys.bias[r];
        } else {
          estimates[r] = to_floats(sums[r][v]) * (panel.scale[v] * keys.scale) + keys.bias[r];
        }
      }
      see(v, estimates, panel.reach[v] * keys.size + (panel.slack[v] + keys.slack));
    }
  }

  struct KeyTile {
    float scale, bias[kTileRows];
    float size, slack, longest;  // the largest among its keys
  };

  struct Packed {
    float norm, residual;    // the norms of the centred row, and of what quantising lost
    int32_t offset_product;  // cancels the offset of the other operand
  };

  KG_INLINE float squared(float x) { return x * x; }
  float* query_centre() const { return centres_; }
  float* key_centre() const { return centres_ + width_; }
  float* shift() const { return centres_ + 2 * width_; }  // its product with a key joins the bias

  uint32_t* starts(const Panel& panel) const { return panel.words + steps_ * kPanel + 2 * width_; }

  // The largest quantised value, such that no sum overflows.
  float levels() const {
    if constexpr (kPlain) {
      return kInfinity;
    } else {
      return std::min<float>(Format::kLargest, floorf(sqrtf(0x1p30f / call_.dim)));
    }
  }

  // About |s| / |k - c| for a tile of Gaussian keys. Keys that lose more count as larger.
  float residual_share() const {
    if (kInRuns) return measured_share_;
    return 0.3f * sqrtf(2 * logf(1.0f * kTileRows * call_.dim)) / levels();
  }

  // In runs, the share depends on how a key's length is spread over them. Any share is correct.
  void measure_residual_share() {
    const int64_t sample = std::min<int64_t>(tiles, 32);
    float norms = 0, residuals = 0;
    for (int64_t i = 0; i < sample; ++i) {
      const int64_t first = i * tiles / sample * kTileRows;
      const float* keys = key_row(call_, first);
      const float scale =
          scale_for(keys, std::min<int64_t>(kTileRows, call_.num_keys - first), key_centre());
      const Packed row = pack(keys, key_centre(), scale, 0, buffers_[0]);
      norms += row.norm, residuals += row.residual;
    }
    measured_share_ = std::max(residuals / norms, FLT_EPSILON);
  }

  // Any centre is correct, so a sample's mean will do.
  void find_centres() {
    const auto mean = [&](const void* rows, int64_t count, float* out) {
      const int64_t sample = std::min<int64_t>(count, 256);
      for (int64_t i = 0; i < sample; ++i) {
        const float* row = static_cast<const float*>(rows) + i * count / sample * call_.dim;
        for (int64_t c = 0; c < call_.dim; ++c) out[c] += row[c] * (1.0f / sample);
      }
    };
    mean(call_.queries, call_.num_queries, query_centre());
    if (!kPlain) mean(call_.keys, call_.num_keys, key_centre());
    for (int64_t c = 0; c < call_.dim; ++c) {
      shift()[c] = query_centre()[c] - (call_.l2 ? key_centre()[c] : 0.0f);
    }
    shift_norm_ = norm_of(shift(), call_.dim);
  }

  float scale_for(const float* rows, int64_t count, const float* centre) const {
    if (kPlain) return 1;
    Floats largest = splat(1e-30f);
    float least = 0;
    for (const float* row = rows; row < rows + count * call_.dim; row += call_.dim) {
      for_vectors(call_.dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        largest = max(largest, abs(lanes.load(row + c) - load(centre + c)));
      });
      if constexpr (kInRuns) {
        const bool is_signed = centre == query_centre();  // the keys carry the offset
        least = std::max(least, Format::least_scale(row, centre, call_.dim, is_signed));
      }
    }
    return kInRuns ? std::max(max_of(largest) / levels(), least) : max_of(largest) / levels();
  }

  // Leaves the centred row at spare + width and, when quantised, the packed one at `spare`.
  Packed pack(const float* row, const float* centre, float scale, int offset,
              uint32_t* spare) const {
    const int64_t dim = call_.dim;
    float* centred = reinterpret_cast<float*>(spare + width_);
    if constexpr (kPlain) {
      const float squares = sum_over(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        const Floats x = lanes.load(row + c) - load(centre + c);
        store(centred + c, x);
        return x * x;
      });
      return {norm_from(squares, dim), 0, 0};
    } else {
      const float inverse = 1 / scale;
      Floats squares{}, lost{}, total{};
      for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        const Floats x = lanes.load(row + c) - load(centre + c), shifted = x * inverse + kRounder;
        const Floats level = shifted - kRounder, residual = x - level * scale;
        squares += x * x;
        lost += residual * residual;
        total += level;
        store(centred + c, x);
        store_narrow<typename Format::Element>(spare + c / Format::kPack, (Words)shifted + offset);
      });
      const float norm = norm_from(sum_of(squares), dim);
      const float offset_product = norm <= FLT_MAX ? -Format::kOffset * sum_of(total) : 0;
      return {norm, norm_from(sum_of(lost), dim), static_cast<int32_t>(offset_product)};
    }
  }

  void describe_keys(int64_t tile, uint32_t* spare) {
    KeyTile& keys = keys_[tile];
    keys.size = keys.slack = keys.longest = 0;
    const int64_t first = tile * kTileRows,
                  count = std::min<int64_t>(kTileRows, call_.num_keys - first);
    keys.scale = scale_for(key_row(call_, first), count, key_centre());
    const float size_per_residual = kPlain ? 0 : 1 / residual_share();
    for (int r = 0; r < kTileRows; ++r) {
      const int64_t wanted = first + r, j = std::min(wanted, call_.num_keys - 1);
      const float* key = key_row(call_, j);
      float bias = call_.bias ? call_.bias[j] : 0.0f, magnitude = fabsf(bias);
      Packed row;
      if constexpr (kPlain) {
        row = {norm_of(key, call_.dim), 0, 0};
        if (tile + 1 == tiles) std::memcpy(packed_ + r * steps_, key, 4 * steps_);
      } else {
        row = pack(key, key_centre(), keys.scale, Format::kOffset, spare);
        for (int64_t s = 0; s < steps_; ++s)
          packed_[(tile * steps_ + s) * kTileRows + r] = spare[s];
        key = reinterpret_cast<float*>(spare + width_);
      }
      bias += dot(shift(), key, call_.dim);
      // The nearest key has the largest q . k - |k|^2 / 2.
      if (call_.l2) bias -= squared(row.norm) / 2, magnitude = 2 * squared(row.norm);
      finite_.see(bias);
      finite_.see_norm(row.norm);
      keys.bias[r] = wanted == j ? bias : -kInfinity;
      keys.size = std::max({keys.size, row.norm + row.residual, row.residual * size_per_residual});
      // Each product may underflow, and norm_from has added as much to the bias.
      keys.slack = std::max(keys.slack, rounding_ * magnitude + call_.dim * FLT_MIN);
      keys.longest = std::max(keys.longest, row.norm);
    }
  }

  const Search& call_;
  FiniteCheck& finite_;
  const int64_t steps_, width_;
  const float rounding_;  // the worst relative error of a sum_over, with a few roundings around it
  const PerThread<uint32_t> buffers_;
  KeyTile* const keys_;     // [tiles]
  uint32_t* const packed_;  // [tiles, steps, kTileRows]; in float32, the last tile's rows
  float* const centres_;    // [3, width]
  float shift_norm_ = 0, longest_ = 0, mean_size_ = 0, measured_share_ = 0;
};

}  // namespace kgalign::KG_ISA
