// The scores that top-k and rank both read. Many queries sweep the keys on the tensor cores. For a
// few, packing the keys would cost more than the search, so they are scored in plain fp32.
// Distances are scored as minus their squares.
#pragma once

#include "cuda/tiles.cuh"

namespace kgalign::cuda {

constexpr int kFewQueries = 64;

// Writes scores [num_queries, num_keys].
void score_few_queries(const Search& call, float* scores, Context& context);

// Packed rows with their terms.
struct Side {
  Packed rows;
  float2* terms;
};

struct PackedSearch : Search {
  Side packed_queries, packed_keys, packed_targets;
  bool aligned_floats;
  int query_tiles, key_tiles;
  int tiles_per_split;  // Block (x, y) takes query tile x and split y of the keys.

  dim3 grid() const { return dim3(query_tiles, ceil_div(key_tiles, tiles_per_split)); }
};

// Also packs each query's target key, unless `targets` is null.
PackedSearch pack_search(const Search& call, const int64_t* targets, Context& context);

// Calls body(Sweep) for the kind of sweep that the call needs.
template <int kPlanes, bool kL2>
class Sweep;
template <class Body>
void with_sweep(const PackedSearch& search, Body body) {
  if (search.l2) return body(static_cast<Sweep<2, true>*>(nullptr));
  with_planes(search.packed_keys.rows.planes, [&](auto planes) {
    body(static_cast<Sweep<decltype(planes)::value, false>*>(nullptr));
  });
}

// One tile of queries against tiles of keys.
//
// A squared distance from a product, |q|^2 - 2 q.k + |k|^2, loses its digits when it is small
// beside |q|^2. So the score of a near pair is defined by its differences, and the product gives
// only an estimate of it, within a known bound. `resolve` is called for the few that matter.
template <int kPlanes, bool kL2>
class Sweep {
 public:
  using Core = Tiles<kPlanes>;
  using Scores = typename Core::Sums;

  KG_DEVICE explicit Sweep(const PackedSearch& search) : search_(search) {
    KG_UNROLLED(r, kTileRows) terms_[r] = search.packed_queries.terms[query(r)];
  }

  KG_DEVICE int64_t query(int r) const { return int64_t{blockIdx.x} * kTile + tile_row(r); }
  KG_DEVICE bool has_query(int r) const { return query(r) < search_.num_queries; }

  // Calls epilogue(first key, estimated scores) for this block's split of the keys.
  template <class Epilogue>
  KG_DEVICE void over_split(Epilogue epilogue) const {
    const int first = blockIdx.y * search_.tiles_per_split;
    over(search_.packed_keys, first, min(search_.tiles_per_split, search_.key_tiles - first),
         epilogue);
  }

  template <class Epilogue>
  KG_DEVICE void over(const Side& keys, int first, int tiles, Epilogue epilogue) const {
    const auto score = [&](int tile, Scores& scores, const float2* terms) {
      KG_UNROLLED(n, 16) {
        const float4 pair = *reinterpret_cast<const float4*>(terms + tile_column(2 * n));
        KG_UNROLLED(r, kTileRows) {
          scores(r, 2 * n) = estimate(r, scores(r, 2 * n), pair.x, pair.y);
          scores(r, 2 * n + 1) = estimate(r, scores(r, 2 * n + 1), pair.z, pair.w);
        }
      }
      epilogue((first + tile) * kTile, scores);
    };
    Core::sweep(factor(search_.packed_queries.rows, int64_t{blockIdx.x} * kTileBlocks),
                factor(keys.rows, int64_t{first} * kTileBlocks), tiles, keys.rows.column_blocks,
                keys.terms + int64_t{first} * kTile, score);
  }

  // How far from its estimate a score around `level` can be. Each of the 3 products a block may
  // truncate the sum by 2^-22 of |q| |k|, where |k| < 1.5 |q|; the norms add less than 16 more.
  KG_DEVICE float slack(int r, float level) const {
    if (!kL2) return 0.0f;
    const float blocks = search_.packed_keys.rows.column_blocks;
    const float bound = -terms_[r].y * (9.0f * blocks + 16.0f) * 0x1p-22f;
    return level + bound < near(r) ? 0.0f : bound;
  }

  KG_DEVICE float resolve(int r, int64_t key, float estimate) const {
    if (!kL2 || estimate < near(r)) return estimate;
    const int64_t row = query(r);
    if (search_.aligned_floats) return minus_square<Access<float, true>>(row, key);
    if (search_.dtype == DType::kFloat32) return minus_square<Access<float, false>>(row, key);
    if (search_.dtype == DType::kFloat16) return minus_square<Access<__half, false>>(row, key);
    return minus_square<Access<__nv_bfloat16, false>>(row, key);
  }

  // The bits of row r's elements that pass a test.
  template <class Test>
  static KG_DEVICE uint32_t elements_where(Scores& scores, int r, Test test) {
    uint32_t bits = 0;
    KG_UNROLLED(e, 32) {
      if (test(scores(r, e))) bits |= 1u << e;
    }
    return bits;
  }

  // Calls body(element, its estimate) for each set bit. A tree of selects picks the element, since
  // indexing the scores at run time would move them out of registers.
  template <class Body>
  static KG_DEVICE void for_each_element(Scores& scores, int r, uint32_t bits, Body body) {
    for (; bits; bits &= bits - 1) {
      const int e = __ffs(bits) - 1;
      body(e, pick<32>(scores, r, 0, e));
    }
  }

 private:
  template <int kCount>
  static KG_DEVICE float pick(Scores& scores, int r, int first, int e) {
    if constexpr (kCount == 1) {
      return scores(r, first);
    } else {
      const float low = pick<kCount / 2>(scores, r, first, e);
      const float high = pick<kCount / 2>(scores, r, first + kCount / 2, e);
      return e & kCount / 2 ? high : low;
    }
  }

  KG_DEVICE float estimate(int r, float product, float key_scale, float key_bias) const {
    if (!kL2) return fmaf(product * key_scale, terms_[r].x, key_bias);
    return fmaf(product * key_scale, 2.0f * terms_[r].x, key_bias) + terms_[r].y;
  }

  KG_DEVICE float near(int r) const { return 0.25f * terms_[r].y; }

  template <class A>
  KG_DEVICE float minus_square(int64_t query, int64_t key) const {
    const int dim = search_.dim;
    Quad sums{};
#pragma unroll 2
    for (int column = 0; column < dim; column += 4) {
      const Quad q = A::load(search_.queries, query, column, dim);
      const Quad k = A::load(search_.keys, key, column, dim);
      KG_UNROLLED(i, 4) sums[i] = fmaf(q[i] - k[i], q[i] - k[i], sums[i]);
    }
    return 0.0f - ((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

  const PackedSearch& search_;
  float2 terms_[kTileRows];
};

}  // namespace kgalign::cuda
