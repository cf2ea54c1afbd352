// The scores that top-k and rank both read. A kernel either consumes them in registers as a Sweep
// makes them, or reads them from a Strip of bounded size. Distances are scored as minus their
// squares, and always through strips.
#pragma once

#include "cuda/tiles.cuh"

namespace kgalign::cuda {

// For few queries, packing the keys would cost more than scoring them.
inline bool reads_keys_directly(const Search& call) {
  return !call.l2 && call.num_queries <= kTile;
}

// Packed rows with their terms.
struct Side {
  Packed rows;
  float2* terms;
};

struct PackedSearch : Search {
  Side packed_queries, packed_keys, packed_targets;
  int query_tiles, key_tiles;
  int tiles_per_split;  // blockIdx.y is the split of the keys.

  int splits() const { return ceil_div(key_tiles, tiles_per_split); }
};

// Also packs each query's target key, unless `targets` is null.
PackedSearch pack_search(const Search& call, const int64_t* targets, Context& context);

// One tile of queries against tiles of keys. A distance lacks its query's term, -|q|^2.
template <int kPlanes>
class Sweep {
 public:
  KG_DEVICE Sweep(const PackedSearch& search, int64_t query_tile)
      : search_(search), query_tile_(query_tile) {
    KG_UNROLLED (r, kTileRows) {
      scales_[r] = search.packed_queries.terms[query(r)].x * (search.l2 ? 2.0f : 1.0f);
    }
  }

  KG_DEVICE int64_t query(int r) const { return query_tile_ * kTile + tile_row(r); }
  KG_DEVICE bool has_query(int r) const { return query(r) < search_.num_queries; }

  // Calls epilogue(first key, scores) for each tile of this block's split of the keys.
  template <class Epilogue>
  KG_DEVICE void over_split(Epilogue epilogue) const {
    const int first = blockIdx.y * search_.tiles_per_split;
    over(search_.packed_keys, first, min(search_.tiles_per_split, search_.key_tiles - first),
         epilogue);
  }

  template <class Epilogue>
  KG_DEVICE void over(const Side& keys, int first, int tiles, Epilogue epilogue) const {
    const auto score = [&](int tile, auto& scores, const float2* terms) {
      KG_UNROLLED (n, 16) {
        const float4 pair = *reinterpret_cast<const float4*>(terms + tile_column(2 * n));
        KG_UNROLLED (r, kTileRows) {
          scores(r, 2 * n) = fmaf(scores(r, 2 * n) * pair.x, scales_[r], pair.y);
          scores(r, 2 * n + 1) = fmaf(scores(r, 2 * n + 1) * pair.z, scales_[r], pair.w);
        }
      }
      epilogue((first + tile) * kTile, scores);
    };
    Tiles<kPlanes>::sweep(factor(search_.packed_queries.rows, query_tile_ * kTileBlocks),
                          factor(keys.rows, int64_t{first} * kTileBlocks), tiles,
                          keys.rows.column_blocks, keys.terms + int64_t{first} * kTile, score);
  }

 private:
  const PackedSearch& search_;
  int64_t query_tile_;
  float scales_[kTileRows];
};

// The scores of some consecutive queries against every key.
struct Strip {
  int64_t first_query, queries, stride;
  float* scores;              // [queries, stride]; the stride is a multiple of 128
  const float2* query_terms;  // [num_queries] if these are distances from products, or else null

  KG_DEVICE float* row(int64_t query) const { return scores + (query - first_query) * stride; }
};

void score_directly(const Search& call, const Strip& strip, const Context& context);

// Scores every query, a strip at a time.
class Strips {
 public:
  // The caller allocates `memory()` together with its own scratch.
  Strips(const Search& call, Context& context);
  Request<float> memory() { return request(strip_.scores, queries() * strip_.stride); }
  int64_t queries() const { return strip_.queries; }

  template <class Body>
  void for_each(const Context& context, Body body) const {
    for (Strip strip = strip_; strip.queries > 0;) {
      score(strip, context);
      body(strip);
      strip.first_query += strip.queries;
      strip.queries = std::min(strip.queries, search_.num_queries - strip.first_query);
    }
  }

 private:
  void score(const Strip& strip, const Context& context) const;

  PackedSearch search_;
  Strip strip_;
};

// A squared distance from a product, |q|^2 - 2 q.k + |k|^2, loses its digits when it is small
// beside |q|^2. So a near pair's score is defined by its differences, and the strip holds only an
// estimate of it, within `slack`. A kernel resolves those that could change its answer.
class NearPairs {
 public:
  float near = INFINITY;  // Estimates from here up are near.
  float slack = 0.0f;

  // Each of the three products of a block of depth may truncate the sum by 2^-22 |q| |k|, where
  // |k| < 1.5 |q|. The split and the norms add less than 16 such steps.
  KG_DEVICE NearPairs(const Search& call, const Strip& strip, int64_t query)
      : call_(call), query_(query) {
    if (!strip.query_terms) return;
    const float square = -strip.query_terms[query].y;
    near = -0.25f * square;
    slack = square * (9.0f * ceil_div(call.dim, kBlock) + 16.0f) * 0x1p-22f;
  }

  // The lane's score, or its estimate if that is outside [low, high]. The whole warp takes part.
  KG_DEVICE float resolve(int key, float estimate, float low, float high) const {
    const bool wanted = !(estimate < near || estimate < low || estimate > high);
    for (unsigned lanes = __ballot_sync(kAllLanes, wanted); lanes; lanes &= lanes - 1) {
      const int lane = __ffs(lanes) - 1;
      const float exact = score(__shfl_sync(kAllLanes, key, lane));
      if (lane == lane_id()) estimate = exact;
    }
    return estimate;
  }

  // Calls body(key, resolved score) for the keys in a range. The whole block takes part.
  template <class Body>
  KG_DEVICE void for_each(const float* estimates, int64_t begin, int64_t end, float low, float high,
                          Body body) const {
    for (int64_t key = begin + threadIdx.x; key - lane_id() < end; key += blockDim.x) {
      const float score =
          resolve(min(key, end - 1), key < end ? estimates[key] : -INFINITY, low, high);
      if (key < end) body(key, score);
    }
  }

  KG_DEVICE float score(int key) const {
    if (call_.dtype == DType::kFloat16) return score<Access<__half, false>>(key);
    if (call_.dtype == DType::kBFloat16) return score<Access<__nv_bfloat16, false>>(key);
    return aligned(call_.dim, call_.queries, call_.keys) ? score<Access<float, true>>(key)
                                                         : score<Access<float, false>>(key);
  }

 private:
  template <class A>
  KG_DEVICE float score(int key) const {
    const int dim = call_.dim;
    float sum = 0.0f;
#pragma unroll 4
    for (int column = 4 * lane_id(); column < dim; column += 4 * kLanes) {
      Quad difference = A::load(call_.keys, key, column, dim);
      const Quad query = A::load(call_.queries, query_, column, dim);
      KG_UNROLLED (i, 4) difference[i] -= query[i];
      sum = dot(difference, difference, sum);
    }
    return 0.0f - reduce_lanes(sum);
  }

  const Search& call_;
  int64_t query_;
};

}  // namespace kgalign::cuda
