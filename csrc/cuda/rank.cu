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
template <int kPlanes>
KG_TILE_KERNEL rank_targets(PackedSearch search, RankOf call, float* levels) {
  const Sweep<kPlanes> sweep(search, blockIdx.x);
  sweep.over(search.packed_targets, blockIdx.x, 1, [&](int, auto& scores) {
    KG_UNROLLED (r, kTileRows) {
      if (!sweep.has_query(r)) continue;
      scores.for_each(r, diagonal_element(r), [&](int, float score) {
        levels[sweep.query(r)] = score;
        call.ranks[sweep.query(r)] = is_valid(call, sweep.query(r)) ? 0 : -1;
      });
    }
  });
}

template <int kPlanes>
KG_TILE_KERNEL rank_sweep(PackedSearch search, RankOf call, const float* target_levels) {
  const Sweep<kPlanes> sweep(search, blockIdx.x);
  float levels[kTileRows];
  int counts[kTileRows] = {};
  KG_UNROLLED (r, kTileRows) levels[r] = sweep.has_query(r) ? target_levels[sweep.query(r)] : 0.0f;
  sweep.over_split([&](int first_key, auto& scores) {
    const uint32_t real = elements_below(call.num_keys - first_key);
    KG_UNROLLED (r, kTileRows) {
      counts[r] +=
          __popc(real & scores.where(r, [&](float score) { return !(score < levels[r]); }));
    }
  });
  KG_UNROLLED (r, kTileRows) {
    const int count = reduce_lanes(counts[r], 4);
    if (lane_id() % 4 == 0 && sweep.has_query(r) && is_valid(call, sweep.query(r))) {
      add_to_rank(call, sweep.query(r), count);
    }
  }
}

// Block (x, y) counts in split y of the strip's row x. The ranks start at zero.
__global__ void __launch_bounds__(kThreads) rank_row(RankOf call, Strip strip) {
  const int64_t query = strip.first_query + blockIdx.x;
  if (!is_valid(call, query)) {
    if (blockIdx.y + threadIdx.x == 0) call.ranks[query] = -1;
    return;
  }
  const float* scores = strip.row(query);
  const int64_t begin = call.num_keys * blockIdx.y / gridDim.y;
  const int64_t end = call.num_keys * (blockIdx.y + 1) / gridDim.y;
  const NearPairs pairs(call, strip, query);
  float level = scores[call.targets[query]];
  int count = 0;
  if (!strip.query_terms || level + pairs.slack < pairs.near) {
#pragma unroll 8
    for (int64_t key = begin + threadIdx.x; key < end; key += kThreads) {
      count += !(scores[key] < level);
    }
  } else {
    if (!(level < pairs.near)) level = pairs.score(call.targets[query]);
    pairs.for_each(scores, begin, end, level - pairs.slack, level + pairs.slack,
                   [&](int64_t, float score) { count += !(score < level); });
  }
  count = reduce_lanes(count);
  if (lane_id() == 0 && count) add_to_rank(call, query, count);
}

void rank_by_strips(const RankOf& call, Context& context) {
  Strips strips(call, context);
  allocate(context, strips.memory());
  fill_zero(context, reinterpret_cast<float*>(call.ranks), 2 * call.num_queries);
  const int splits = std::min<int64_t>(ceil_div(call.num_keys, 32 * kThreads), 1024);
  strips.for_each(context, [&](const Strip& strip) {
    launch(context, rank_row, {dim3(strip.queries, splits), kThreads}, call, strip);
  });
}

void rank_by_sweep(const RankOf& call, Context& context) {
  PackedSearch search = pack_search(call, call.targets, context);
  search.tiles_per_split = tiles_per_block(context, search.query_tiles, search.key_tiles, 0.5f);
  float* levels = context.scratch<float>(call.num_queries);
  const bool one_plane = search.packed_keys.rows.planes == 1;
  launch(context, one_plane ? rank_targets<1> : rank_targets<2>, tile_shape(search.query_tiles),
         search, call, levels);
  launch(context, one_plane ? rank_sweep<1> : rank_sweep<2>,
         tile_shape(search.query_tiles, search.splits()), search, call, levels);
}

}  // namespace

void run(const RankOf& call, Context& context) {
  (call.l2 || reads_keys_directly(call) ? rank_by_strips : rank_by_sweep)(call, context);
}

}  // namespace kgalign::cuda
