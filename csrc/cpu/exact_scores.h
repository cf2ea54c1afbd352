// Search scores one pair at a time, and how a search is shared between threads.
#pragma once

#include <atomic>
#include <cfloat>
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

// The scores of a query with kCount keys. Several at once share the query's loads and overlap their
// latencies; each is summed in the same order. The row at `soon` is fetched meanwhile.
template <int kCount>
KG_INLINE void score_keys(const Search& call, const float* query, int64_t first, float* scores,
                          const float* soon = nullptr) {
  const int64_t dim = call.dim;
  const float* keys = key_row(call, first);
  Floats sums[2][kCount] = {};
  const auto add_all = [&](auto l2) KG_LAMBDA {
    const auto add = [&](int half, int64_t c, auto lanes) KG_LAMBDA {
      const Floats q = lanes.load(query + c);
      if (soon) __builtin_prefetch(soon + c);
      KG_UNROLL for (int n = 0; n < kCount; ++n) {
        const Floats k = lanes.load(keys + n * dim + c);
        sums[half][n] += l2 ? (q - k) * (q - k) : q * k;
      }
    };
    for_alternate_vectors(dim, add);
  };
  call.l2 ? add_all(std::true_type{}) : add_all(std::false_type{});
  KG_UNROLL for (int n = 0; n < kCount; ++n) {
    const float sum = sum_of(sums[0][n] + sums[1][n]);
    scores[n] = call.l2 ? 0.0f - sqrtf(sum) : call.bias ? sum + call.bias[first + n] : sum;
  }
}

KG_INLINE float exact_score(const Search& call, const float* query, int64_t key,
                            const float* soon = nullptr) {
  float score;
  score_keys<1>(call, query, key, &score, soon);
  return score;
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

// Calls see(query, first key, scores, count) on every pair of some queries and keys, a block of
// keys at a time. A vector's worth of scores past the count is readable.
template <class See>
void score_all_pairs(const Search& call, int64_t first_query, int64_t queries, int64_t begin,
                     int64_t end, FiniteCheck& finite, See see) {
  constexpr int64_t kMost = 256;
  const int64_t block = std::min(kMost, 4 * rows_per_run(call.dim, 1024));  // stays in L1
  float scores[kMost + kLanes] = {};
  for (; begin < end; begin += block) {
    const int64_t count = std::min(block, end - begin);
    for (int64_t i = first_query; i < first_query + queries; ++i) {
      const float* query = query_row(call, i);
      int64_t n = 0;
      for (; n + 4 <= count; n += 4) score_keys<4>(call, query, begin + n, scores + n);
      for (; n < count; ++n) scores[n] = exact_score(call, query, begin + n);
      finite.see(sum_over(
          count, [&](int64_t c, auto lanes) KG_LAMBDA { return lanes.load(scores + c) * 0.0f; }));
      see(i, begin, scores, count);
    }
  }
}

// Cuts the keys' tiles into enough segments that `groups` of queries occupy every thread.
struct Segments {
  int64_t tiles, count;

  Segments(const Search& call, const Context& context, int64_t groups, int64_t least_keys)
      : tiles(ceil_div(call.num_keys, kTileRows)) {
    const int64_t wanted =
        std::min<int64_t>(context.threads, ceil_div(4 * context.threads, groups));
    count = std::clamp<int64_t>(call.num_keys / std::max<int64_t>(least_keys, 512), 1, wanted);
  }

  int64_t first_tile(int64_t segment) const { return tiles * segment / count; }
};

// Up to this many queries are scored one pair at a time: a panel would be mostly empty.
constexpr int64_t kFewQueries = kPanel / 4;

}  // namespace kgalign::KG_ISA
