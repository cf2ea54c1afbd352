// Bounds on search scores from a fast matrix product. They only rule keys out or in: every score
// that is reported or that decides a close call comes from exact_score.
//
// For one query, a key's score is (a rising function of) some value within
//   estimate = product * key scale * query scale + key bias  +-  (reach * key size + slack).
// In float32 the scales are 1 and the error is rounding alone. When quantised, queries are centred
// on m and keys on c first, so that tightly clustered vectors keep their differences:
//   q . k = (q - m) . (k - c) + m . (k - c) + a constant of the query.
// With q - m = Q + r and k - c = K + s, where Q and K are the quantised parts, the first term is
// within |r| |K| + |q - m| |s| of Q . K.
#pragma once

#include <atomic>
#include <cfloat>
#include <numeric>
#include <stdexcept>
#include <type_traits>

#include "common/search.h"
#include "cpu/parallel.h"
#include "cpu/tile.h"
#include "cpu/vector_math.h"

namespace kgalign::KG_ISA {

KG_INLINE const float* query_row(const Search& call, int64_t i) {
  return static_cast<const float*>(call.queries) + i * call.dim;
}

KG_INLINE const float* key_row(const Search& call, int64_t j) {
  return static_cast<const float*>(call.keys) + j * call.dim;
}

// Never inlined, so that a pair has the same score wherever it is asked for.
__attribute__((noinline)) inline float exact_score(const Search& call, const float* query,
                                                   int64_t j) {
  const float* key = key_row(call, j);
  if (!call.l2) return dot(query, key, call.dim) + (call.bias ? call.bias[j] : 0.0f);
  return 0.0f - sqrtf(sum_over(call.dim, [&](int64_t c, auto lanes) KG_LAMBDA {
           const Floats difference = lanes.load(query + c) - lanes.load(key + c);
           return difference * difference;
         }));
}

// Threads report here, and the caller throws once they are done.
class FiniteCheck {
 public:
  void see(float x) {
    if (!(fabsf(x) <= FLT_MAX)) failed_ = true;
  }
  void see_norm(float norm) { see(norm * (FLT_MAX / 1e18f)); }  // so that no product overflows
  bool failed() const { return failed_; }
  void raise() const {
    if (!failed_) return;
    throw std::invalid_argument("queries, keys or key_bias hold NaN, infinity or values past 1e18");
  }

 private:
  std::atomic<bool> failed_{false};
};

// An upper bound, even where the squares underflow.
KG_INLINE float norm_from(float squares, int64_t dim) { return sqrtf(squares + dim * FLT_MIN); }
KG_INLINE float norm_of(const float* x, int64_t dim) { return norm_from(dot(x, x, dim), dim); }

template <class Format>
class ScoreBounds {
  static constexpr bool kPlain = Format::kPack == 1;
  using Sum = typename Format::Sum;

 public:
  struct Panel {
    int count;        // real queries; the other lanes repeat the last
    uint32_t* words;  // [steps, kPanel], then room for one centred and one packed row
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
        // Twice the worst case of a sum of dim terms: the estimate rounds, and so does the score.
        rounding_(((kPlain ? call.dim : 0) + call.dim / kLanes + 16) * FLT_EPSILON),
        buffers_(context, steps_ * kPanel + 2 * width_),
        keys_(context.scratch<KeyTile>(tiles)),
        packed_(context.scratch<uint32_t>((kPlain ? 1 : tiles) * kTileRows * steps_)),
        centres_(context.scratch<float>(3 * width_)) {
    std::fill_n(centres_, 3 * width_, 0.0f);
    if (!kPlain) find_centres();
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
    const float centre = norm_of(query_centre(), call_.dim) + norm_of(key_centre(), call_.dim);
    for (int lane = 0; lane < kPanel; ++lane) {
      const float* query = query_row(call_, first + std::min(lane, panel.count - 1));
      const float scale = scale_for(query, 1, query_centre());
      const Packed row = pack(query, query_centre(), scale, 0, spare);
      set_panel_lane(panel.words, lane, kPlain ? static_cast<const void*>(query) : spare, steps_);
      finite_.see_norm(row.norm);
      panel.constant[lane] = sum_over(call_.dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        const Floats x = lanes.load(query + c), middle = load(key_centre() + c);
        return call_.l2 ? (x - middle) * (x - middle) * -0.5f : x * middle;
      });
      const int v = lane / kLanes, i = lane % kLanes;
      panel.scale[v][i] = scale;
      panel.start[v][i] = row.offset_product;
      panel.reach[v][i] = row.residual + row.norm * (residual_share() + 2 * rounding_);
      // What the exact score's own rounding adds, beyond the terms that grow with the key.
      panel.slack[v][i] = 2 * rounding_ *
                          (call_.l2 ? squared(row.norm + shift_norm_) + shift_norm_ * longest_
                                    : centre * (2 * longest_ + row.norm + centre));
    }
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
    const void* words = kPlain ? (tile + 1 < tiles ? key_row(call_, tile * kTileRows)
                                                   : static_cast<const void*>(packed_))
                               : packed_ + tile * kTileRows * steps_;
    Sum sums[kTileRows][kTileVectors];
    for_tile([&](int r, int v) KG_LAMBDA { sums[r][v] = panel.start[v]; });
    multiply_tile<Format>({words, steps_, 1}, panel.words, kPanel, steps_, sums);
    const KeyTile& keys = keys_[tile];
    KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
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

 private:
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
    return 0.3f * sqrtf(2 * logf(1.0f * kTileRows * call_.dim)) / levels();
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
    mean(call_.keys, call_.num_keys, key_centre());
    for (int64_t c = 0; c < call_.dim; ++c) {
      shift()[c] = query_centre()[c] - (call_.l2 ? key_centre()[c] : 0.0f);
    }
    shift_norm_ = norm_of(shift(), call_.dim);
  }

  float scale_for(const float* rows, int64_t count, const float* centre) const {
    if (kPlain) return 1;
    Floats largest = splat(1e-30f);
    for (const float* row = rows; row < rows + count * call_.dim; row += call_.dim) {
      for_vectors(call_.dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        largest = max(largest, abs(lanes.load(row + c) - load(centre + c)));
      });
    }
    return max_of(largest) / levels();
  }

  // When quantised, leaves the packed row at `spare`, and the centred one at spare + width.
  Packed pack(const float* row, const float* centre, float scale, int offset,
              uint32_t* spare) const {
    const int64_t dim = call_.dim;
    if constexpr (kPlain) {
      return {norm_of(row, dim), 0, 0};
    } else {
      typedef typename Format::Element Elements
          __attribute__((vector_size(kLanes * sizeof(typename Format::Element))));
      float* centred = reinterpret_cast<float*>(spare + width_);
      const float inverse = 1 / scale;
      Floats squares{}, lost{}, total{};
      for_vectors(dim, [&](int64_t c, auto lanes) KG_LAMBDA {
        const Floats x = lanes.load(row + c) - load(centre + c), shifted = x * inverse + kRounder;
        const Floats level = shifted - kRounder, residual = x - level * scale;
        squares += x * x;
        lost += residual * residual;
        total += level;
        store(centred + c, x);
        store(spare + c / Format::kPack,
              __builtin_convertvector((Words)shifted + offset, Elements));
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
      Packed row;
      float bias = call_.bias ? call_.bias[j] : 0.0f, magnitude = fabsf(bias);
      if constexpr (kPlain) {
        row = pack(key_row(call_, j), nullptr, 1, 0, nullptr);
        if (tile + 1 == tiles) std::memcpy(packed_ + r * steps_, key_row(call_, j), 4 * steps_);
      } else {
        row = pack(key_row(call_, j), key_centre(), keys.scale, Format::kOffset, spare);
        std::copy_n(spare, steps_, packed_ + wanted * steps_);
        bias += dot(shift(), reinterpret_cast<float*>(spare + width_), call_.dim);
      }
      // The nearest key has the largest q . k - |k|^2 / 2.
      if (call_.l2) bias -= squared(row.norm) / 2, magnitude = 2 * squared(row.norm);
      finite_.see(bias);
      finite_.see_norm(row.norm);
      keys.bias[r] = wanted == j ? bias : -kInfinity;
      keys.size = std::max({keys.size, row.norm + row.residual, row.residual * size_per_residual});
      keys.slack = std::max(keys.slack, rounding_ * magnitude + FLT_MIN);
      keys.longest = std::max(keys.longest, row.norm);
    }
  }

  const Search& call_;
  FiniteCheck& finite_;
  const int64_t steps_, width_;
  const float rounding_;
  const PerThread<uint32_t> buffers_;
  KeyTile* const keys_;     // [tiles]
  uint32_t* const packed_;  // [tiles * kTileRows, steps]; in float32, only the last tile
  float* const centres_;    // [3, width]
  float shift_norm_ = 0, longest_ = 0, mean_size_ = 0;
};

// Cuts the keys' tiles into enough segments that `groups` of queries occupy every thread.
struct Segments {
  int64_t tiles, count;

  Segments(const Search& call, const Context& context, int64_t groups, int64_t least_keys)
      : tiles(ceil_div(call.num_keys, kTileRows)) {
    const int64_t wanted =
        groups >= 4 * context.threads ? 1 : context.threads / std::gcd(groups, context.threads);
    count = std::clamp<int64_t>(call.num_keys / std::max<int64_t>(least_keys, 512), 1, wanted);
  }

  int64_t first_tile(int64_t segment) const { return tiles * segment / count; }
};

// Up to this many queries are scored one pair at a time: a panel would be mostly empty.
constexpr int64_t kFewQueries = kPanel / 4;

}  // namespace kgalign::KG_ISA
