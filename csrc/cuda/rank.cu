// The target is scored by the same arithmetic as the other keys, so its duplicates tie exactly.
#include "cuda/scores.cuh"

namespace kgalign::cuda {
namespace {

KG_DEVICE bool is_valid(const RankOf& call, int64_t query) {
  return call.targets[query] >= 0 && call.targets[query] < call.num_keys;
}

KG_DEVICE void add_to_rank(const RankOf& call, int64_t query, int64_t count) {
  atomicAdd(reinterpret_cast<unsigned long long*>(call.ranks + query),
            static_cast<unsigned long long>(count));
}

// The diagonal of queries times their targets. It also starts each rank at 0, or at -1 for good.
template <class S>
KG_TILE_KERNEL rank_targets(PackedSearch search, RankOf call, float* levels) {
  const S sweep(search);
  sweep.over(search.packed_targets, blockIdx.x, 1, [&](int, auto& scores) {
    KG_UNROLLED(r, kTileRows) {
      if (!sweep.has_query(r)) continue;
      S::for_each_element(scores, r, diagonal_element(r), [&](int, float estimate) {
        const int64_t query = sweep.query(r);
        const bool valid = is_valid(call, query);
        levels[query] = valid ? sweep.resolve(r, call.targets[query], estimate) : 0.0f;
        call.ranks[query] = valid ? 0 : -1;
      });
    }
  });
}

template <class S>
KG_TILE_KERNEL rank_sweep(PackedSearch search, RankOf call, const float* target_levels) {
  const S sweep(search);
  float levels[kTileRows];
  int counts[kTileRows] = {};
  KG_UNROLLED(r, kTileRows) levels[r] = sweep.has_query(r) ? target_levels[sweep.query(r)] : 0.0f;
  sweep.over_split([&](int first_key, auto& scores) {
    const uint32_t real = elements_below(call.num_keys - first_key);
    KG_UNROLLED(r, kTileRows) {
      const float level = levels[r], slack = sweep.slack(r, level);
      uint32_t ahead =
          real & S::elements_where(scores, r, [&](float s) { return !(s < level - slack); });
      if (slack != 0.0f && sweep.has_query(r)) {
        const uint32_t unsure =
            ahead & S::elements_where(scores, r, [&](float s) { return !(s > level + slack); });
        S::for_each_element(scores, r, unsure, [&](int e, float estimate) {
          if (sweep.resolve(r, first_key + tile_column(e), estimate) < level) ahead ^= 1u << e;
        });
      }
      counts[r] += __popc(ahead);
    }
  });
  KG_UNROLLED(r, kTileRows) {
    const int count = reduce_lanes(counts[r], 4);
    if (lane_id() % 4 == 0 && sweep.has_query(r) && is_valid(call, sweep.query(r))) {
      add_to_rank(call, sweep.query(r), count);
    }
  }
}

// blockIdx.y is the query. The ranks start at zero.
__global__ void __launch_bounds__(kThreads) rank_row(RankOf call, const float* all_scores) {
  const int64_t query = blockIdx.y;
  if (!is_valid(call, query)) {
    if (global_thread() == 0) call.ranks[query] = -1;
    return;
  }
  const float* scores = all_scores + query * call.num_keys;
  const float level = scores[call.targets[query]];
  int count = 0;
#pragma unroll 4
  for (int64_t key = global_thread(); key < call.num_keys; key += total_warps() * kLanes) {
    count += !(scores[key] < level);
  }
  count = reduce_lanes(count);
  if (lane_id() == 0 && count) add_to_rank(call, query, count);
}

}  // namespace

void run(const RankOf& call, Context& context) {
  if (call.num_queries <= kFewQueries) {
    float* scores = context.scratch<float>(call.num_queries * call.num_keys);
    score_few_queries(call, scores, context);
    fill_zero(context, call.ranks, call.num_queries);
    const dim3 grid(ceil_div(call.num_keys, 16 * kThreads), call.num_queries);
    return launch(context, rank_row, {grid, kThreads}, call, scores);
  }
  PackedSearch search = pack_search(call, call.targets, context);
  search.tiles_per_split =
      tiles_per_block(context, search.query_tiles, search.key_tiles, 1, search.key_tiles);
  float* levels = context.scratch<float>(call.num_queries);
  with_sweep(search, [&](auto* kind) {
    using S = std::remove_pointer_t<decltype(kind)>;
    const size_t shared = S::Core::kSharedBytes;
    launch(context, rank_targets<S>, {dim3(search.query_tiles), kTileThreads, shared}, search, call,
           levels);
    launch(context, rank_sweep<S>, {search.grid(), kTileThreads, shared}, search, call, levels);
  });
}

}  // namespace kgalign::cuda
