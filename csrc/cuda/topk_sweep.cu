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
KG_DEVICE void cut_lists(const Lists& lists, int k, int* bins, int (&counts)[kTileRows],
                         float (&thresholds)[kTileRows]) {
  __syncwarp();
#pragma unroll 1
  for (int row = 0; row < kLanes; ++row) {
    int count = 0;
    KG_UNROLLED (r, kTileRows) count = r == row / 8 ? counts[r] : count;
    count = __shfl_sync(kAllLanes, count, row % 8 * 4);
    if (count <= (k + lists.capacity - kTile) / 2) continue;
    const int64_t query = int64_t{blockIdx.x} * kTile + warp_id() * kLanes + row;
    const float level = score_of(keep_best(lists.list(query, blockIdx.y), count, k, bins));
    KG_UNROLLED (r, kTileRows) {
      if (tile_row(r) % kLanes == row) counts[r] = k, thresholds[r] = fmaxf(thresholds[r], level);
    }
  }
  __syncwarp();
}

constexpr size_t kBinBytes = kTileThreads / kLanes * kBins * sizeof(int);

// Keys come in rising order, so one that only ties with the k-th best so far has lost.
template <int kPlanes>
KG_TILE_KERNEL topk_sweep(PackedSearch search, int k, Lists lists) {
  const Sweep<kPlanes> sweep(search, blockIdx.x);
  int* bins = shared_memory<int>() + tile_bytes() / sizeof(int) + warp_id() * kBins;
  float thresholds[kTileRows];  // Nothing is at or below NaN, so it admits everything.
  int counts[kTileRows] = {};
  RunningBound bounds[kTileRows];
  KG_UNROLLED (r, kTileRows) thresholds[r] = NAN, bounds[r].start(k);

  bool full = false;
  sweep.over_split([&](int first_key, auto& scores) {
    // The warps cut together, because each would otherwise hold up the others in turn.
    if (__syncthreads_or(full)) cut_lists(lists, k, bins, counts, thresholds);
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
      Candidate* next =
          lists.list(sweep.query(r), blockIdx.y) + counts[r] + through_here - __popc(hits);
      counts[r] += __shfl_sync(kAllLanes, through_here, lane_id() | 3);
      full |= counts[r] > lists.capacity - kTile;
      scores.for_each(r, hits, [&](int e, float score) {
        *next++ = make_candidate(score, first_key + tile_column(e));
      });
    }
  });
  KG_UNROLLED (r, kTileRows) {
    if (lane_id() % 4 == 0 && sweep.has_query(r)) {
      lists.count(sweep.query(r), blockIdx.y) = counts[r];
    }
  }
}

}  // namespace

bool list_by_sweep(const TopK& call, Lists& lists, Context& context) {
  if (call.l2 || reads_keys_directly(call)) return false;
  const int64_t query_tiles = ceil_div(call.num_queries, kTile);
  const int tiles_per_split =
      tiles_per_block(context, query_tiles, ceil_div(call.num_keys, kTile), 4.0f);
  // Cutting a block's lists takes about as long as writing and reading 64 + k tiles of scores.
  if (call.k > RunningBound::kMostK && tiles_per_split < 64 + call.k) return false;

  PackedSearch search = pack_search(call, nullptr, context);
  search.tiles_per_split = tiles_per_split;
  lists = {search.splits(), int(round_up(2 * call.k, kTile) + kTile)};
  allocate(context, request(lists.candidates, call.num_queries * lists.splits * lists.capacity),
           request(lists.counts, call.num_queries * lists.splits));
  Shape shape = tile_shape(query_tiles, lists.splits);
  shape.shared_bytes += kBinBytes;
  launch(context, search.packed_keys.rows.planes == 1 ? topk_sweep<1> : topk_sweep<2>, shape,
         search, int(call.k), lists);
  return true;
}

}  // namespace kgalign::cuda
