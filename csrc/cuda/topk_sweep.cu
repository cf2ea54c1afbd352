// A score joins its query's list only if it beats a threshold. A list that could overflow is cut to
// its best k, which raises the threshold.
#include "cuda/topk.cuh"

namespace kgalign::cuda {
namespace {

// For small k, a threshold that keeps up without cutting lists. Each of a row's four lanes tracks
// its k / 4 best maxima of groups of scores, so at least k scores reach the least of those.
class RunningBound {
 public:
  static constexpr int kDepth = 4, kMostK = 4 * kDepth;

  KG_DEVICE void start(int k) {
    KG_UNROLLED (i, kDepth) best_[i] = 4 * (kDepth - 1 - i) < k ? -INFINITY : INFINITY;
  }

  KG_DEVICE void insert(float score) {
    score = fmaxf(score, -INFINITY);  // NaN counts for nothing.
    KG_UNROLLED (i, kDepth) {
      const float lower = fminf(best_[i], score);
      best_[i] = fmaxf(best_[i], score);
      score = lower;
    }
  }

  // Just below the bound, as scores that equal it must pass. Two steps get past both zeros, and
  // turn -inf into NaN.
  KG_DEVICE float threshold() const {
    return from_ordered_bits(ordered_bits(-reduce_lanes<Max>(-best_[kDepth - 1], 4)) - 2);
  }

 private:
  float best_[kDepth];
};

// Cuts those of the warp's 32 lists that are at least half way from k to their limit.
KG_DEVICE void cut_lists(const Lists& lists, int64_t query_tile, int split, int k, int* bins,
                         int (&counts)[kTileRows], float (&thresholds)[kTileRows]) {
  __syncwarp();
#pragma unroll 1
  for (int i = 0; i < kLanes; ++i) {
    const int owner = i % 8 * 4, row = tile_row(i / 8, owner);
    int count = 0;
    KG_UNROLLED (r, kTileRows) count = r == i / 8 ? counts[r] : count;
    count = __shfl_sync(kAllLanes, count, owner);
    if (count <= (k + lists.capacity - kTile) / 2) continue;
    const float level =
        score_of(keep_best(lists.list(query_tile * kTile + row, split), count, k, bins));
    KG_UNROLLED (r, kTileRows) {
      if (tile_row(r) == row) counts[r] = k, thresholds[r] = fmaxf(thresholds[r], level);
    }
  }
  __syncwarp();
}

constexpr size_t kBinBytes = kTileThreads / kLanes * kBins * sizeof(int);

// Keys come in rising order, so one that only ties with the k-th best so far has lost.
template <int kPlanes>
KG_TILE_KERNEL topk_sweep(const __grid_constant__ PackedSearch search, int k, Lists lists,
                          Roster roster) {
  const int queries = roster.size(search), query_tiles = ceil_div(queries, kTile);
  if (queries == 0) return;
  const int query_tile = blockIdx.x % query_tiles, split = blockIdx.x / query_tiles;
  if (roster.queries) lists.splits = roster.splits(query_tiles);
  if (split >= lists.splits) return;
  const Sweep<kPlanes> sweep(
      search, query_tile, queries,
      roster.queries ? roster.tiles_per_split(query_tiles) : search.tiles_per_split);
  int* bins = shared_memory<int>() + search.staging.bytes / sizeof(int) + warp_id() * kBins;
  float thresholds[kTileRows];  // Nothing is at or below NaN, so it admits everything.
  int counts[kTileRows] = {};
  RunningBound bounds[kTileRows];
  KG_UNROLLED (r, kTileRows) thresholds[r] = NAN, bounds[r].start(k);

  bool full = false;
  sweep.over_split(split, [&](int first_key, auto& scores) {
    // The warps cut together, because each would otherwise hold up the others in turn.
    if (__syncthreads_or(full)) cut_lists(lists, query_tile, split, k, bins, counts, thresholds);
    full = false;
    const uint32_t real = elements_below(search.num_keys - first_key);
    KG_UNROLLED (r, kTileRows) {
      const auto passes = [&](float score) { return !(score <= thresholds[r]); };
      float maxima[4];
      KG_UNROLLED (e, 32) maxima[e % 4] = e < 4 ? scores(r, e) : fmaxf(maxima[e % 4], scores(r, e));
      const float largest = fmaxf(fmaxf(maxima[0], maxima[1]), fmaxf(maxima[2], maxima[3]));
      if (!__any_sync(kAllLanes, sweep.has_query(r) && passes(largest))) continue;

      if (k <= RunningBound::kMostK) {
        KG_UNROLLED (i, 4) bounds[r].insert(maxima[i]);
        thresholds[r] = fmaxf(thresholds[r], bounds[r].threshold());
      }
      const uint32_t hits = sweep.has_query(r) ? real & scores.where(r, passes) : 0;
      const int through_here = scan_lanes(__popc(hits), 4);
      Candidate* next = lists.list(sweep.query(r), split) + counts[r] + through_here - __popc(hits);
      counts[r] += __shfl_sync(kAllLanes, through_here, lane_id() | 3);
      full |= counts[r] > lists.capacity - kTile;
      scores.for_each(r, hits, [&](int e, float score) {
        *next++ = make_candidate(score, first_key + tile_column(e));
      });
    }
  });
  KG_UNROLLED (r, kTileRows) {
    if (lane_id() % 4 == 0 && sweep.has_query(r)) {
      lists.count(sweep.query(r), split) = counts[r];
    }
  }
}

}  // namespace

bool list_by_sweep(const TopK& call, Lists& lists, Roster& roster, Context& context) {
  if (call.l2 || reads_keys_directly(call)) return false;
  const int query_tiles = ceil_div(call.num_queries, kTile);
  const int key_tiles = ceil_div(call.num_keys, kTile);
  const int tiles_per_split = tiles_per_block(context, query_tiles, key_tiles, 4.0f);
  // Cutting a block's lists takes about as long as writing and reading 64 + k tiles of scores.
  if (call.k > RunningBound::kMostK && tiles_per_split < 64 + call.k) return false;

  lists = {int(ceil_div(key_tiles, tiles_per_split)), int(round_up(2 * call.k, kTile) + kTile)};
  roster = {nullptr, nullptr, query_tiles * lists.splits, key_tiles};
  const int64_t count = int64_t{roster.blocks} * kTile;
  allocate(context, request(lists.candidates, count * lists.capacity),
           request(lists.counts, count));
  PackedSearch search = filter_pays(call, context)
                            ? filter(call, tiles_per_split, lists, roster, context)
                            : pack_search(call, nullptr, context);
  const Packed& keys = search.packed_keys.rows;
  search.tiles_per_split = tiles_per_split;
  search.staging = tile_staging(context, keys.planes, keys.column_blocks, kBinBytes);
  launch(context, keys.planes == 1 ? topk_sweep<1> : topk_sweep<2>,
         tile_shape(search.staging, roster.blocks, 1, kBinBytes), search, int(call.k), lists,
         roster);
  return true;
}

}  // namespace kgalign::cuda
