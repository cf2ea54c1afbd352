#include "cuda/scores.cuh"

namespace kgalign::cuda {
namespace {

// A warp scores this many pairs, one for each lane to write.
constexpr int kQueries = 8, kKeys = 4;

template <class A, bool kL2>
__global__ void __launch_bounds__(kThreads) score_pairs(Search call, float* scores) {
  const int groups = ceil_div(call.num_queries, kQueries), dim = call.dim;
  const int queries = call.num_queries, first_query = global_warp() % groups * kQueries;
  const int64_t first_key = global_warp() / groups * kKeys;
  if (first_key >= call.num_keys) return;
  float sums[kQueries * kKeys] = {};
  for (int column = 4 * lane_id(); column < dim; column += 4 * kLanes) {
    Quad keys[kKeys];
    KG_UNROLLED(k, kKeys) {
      keys[k] = A::load(call.keys, min(first_key + k, call.num_keys - 1), column, dim);
    }
    KG_UNROLLED(q, kQueries) {
      const Quad query = A::load(call.queries, min(first_query + q, queries - 1), column, dim);
      KG_UNROLLED(k, kKeys) KG_UNROLLED(i, 4) {
        float& sum = sums[q * kKeys + k];
        const float difference = query[i] - keys[k][i];
        sum = kL2 ? fmaf(-difference, difference, sum) : fmaf(query[i], keys[k][i], sum);
      }
    }
  }
  const float sum = scatter_sums(sums);
  const int64_t query = first_query + lane_id() / kKeys, key = first_key + lane_id() % kKeys;
  if (query < queries && key < call.num_keys) {
    scores[query * call.num_keys + key] = sum + (call.bias ? call.bias[key] : 0.0f);
  }
}

}  // namespace

void score_few_queries(const Search& call, float* scores, Context& context) {
  const Shape shape =
      warp_each(ceil_div(call.num_queries, kQueries) * ceil_div(call.num_keys, kKeys));
  with_access(call.dtype, aligned(call.dim, call.queries, call.keys), [&](auto access) {
    using A = decltype(access);
    launch(context, call.l2 ? score_pairs<A, true> : score_pairs<A, false>, shape, call, scores);
  });
}

PackedSearch pack_search(const Search& call, const int64_t* targets, Context& context) {
  // One plane holds a 16-bit input exactly, but not its difference from the centre.
  const int planes = call.dtype == DType::kFloat32 || call.l2 ? 2 : 1;
  const Packed layout{nullptr, planes, int(ceil_div(call.dim, kBlock))};
  Side queries{layout}, keys{layout}, chosen{layout};
  const int query_tiles = ceil_div(call.num_queries, kTile);
  const int key_tiles = ceil_div(call.num_keys, kTile), target_tiles = targets ? query_tiles : 0;
  allocate(context, request(queries.rows.data, layout.words(query_tiles)),
           request(keys.rows.data, layout.words(key_tiles)),
           request(chosen.rows.data, layout.words(target_tiles)),
           request(queries.terms, int64_t{query_tiles} * kTile),
           request(keys.terms, int64_t{key_tiles} * kTile),
           request(chosen.terms, int64_t{target_tiles} * kTile));
  const int64_t n = call.num_keys, m = call.num_queries;
  pack({call.dtype,
        call.l2 ? Scaling::kCentred : Scaling::kExact,
        int(call.dim),
        {{call.keys, n, call.bias, nullptr, n, keys.rows, keys.terms},
         {call.queries, m, nullptr, nullptr, m, queries.rows, queries.terms},
         {call.keys, n, call.bias, targets, targets ? m : 0, chosen.rows, chosen.terms}}},
       context);
  const bool floats = call.dtype == DType::kFloat32 && aligned(call.dim, call.queries, call.keys);
  return {call, queries, keys, chosen, floats, query_tiles, key_tiles, key_tiles};
}

}  // namespace kgalign::cuda
