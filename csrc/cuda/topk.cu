// Each split of the keys leaves a list for each query that holds its best k, and one block a query
// then selects from the lists and sorts. In a sweep, a score joins the list only if it beats the
// query's threshold, and a list that could overflow is cut to its best k, which raises the
// threshold. The cost does not depend on how the keys cluster.
#include "cuda/scores.cuh"
#include "cuda/select.cuh"

namespace kgalign::cuda {
namespace {

struct Lists {
  int splits, capacity;
  Candidate* candidates;  // [num_queries, splits, capacity]
  int* counts;            // [num_queries, splits]

  KG_DEVICE Candidate* list(int64_t query, int split) const {
    return candidates + (query * splits + split) * capacity;
  }
  KG_DEVICE int& count(int64_t query, int split) const { return counts[query * splits + split]; }
};

// For small k, a threshold that keeps up without cutting lists. Each of a row's four lanes tracks
// its k / 4 best maxima of groups of scores, so at least k scores reach the least of those.
class RunningBound {
 public:
  static constexpr int kDepth = 4, kMostK = 4 * kDepth;

  KG_DEVICE void start(int k) {
    KG_UNROLLED(i, kDepth) best_[i] = 4 * (kDepth - 1 - i) < k ? -INFINITY : INFINITY;
  }

  KG_DEVICE void insert(float score) {
    score = fmaxf(score, -INFINITY);  // NaN counts for nothing.
    KG_UNROLLED(i, kDepth) {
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
    KG_UNROLLED(r, kTileRows) count = r == row / 8 ? counts[r] : count;
    count = __shfl_sync(kAllLanes, count, row % 8 * 4);
    if (count <= (k + lists.capacity - kTile) / 2) continue;
    const int64_t query = int64_t{blockIdx.x} * kTile + warp_id() * kLanes + row;
    const float level = score_of(keep_best(lists.list(query, blockIdx.y), count, k, bins));
    KG_UNROLLED(r, kTileRows) {
      if (tile_row(r) % kLanes == row) counts[r] = k, thresholds[r] = fmaxf(thresholds[r], level);
    }
  }
  __syncwarp();
}

constexpr size_t kBinBytes = kTileThreads / kLanes * kBins * sizeof(int);

// Keys come in rising order, so one that only ties with the k-th best so far has lost.
template <class S>
KG_TILE_KERNEL topk_sweep(PackedSearch search, int k, Lists lists) {
  const S sweep(search);
  int* bins = shared_memory<int>() + S::Core::kSharedBytes / sizeof(int) + warp_id() * kBins;
  const int64_t end =
      min(search.num_keys, (blockIdx.y + int64_t{1}) * search.tiles_per_split * kTile);
  float thresholds[kTileRows];  // Nothing is at or below NaN, so it admits everything.
  int counts[kTileRows] = {};
  RunningBound bounds[kTileRows];
  KG_UNROLLED(r, kTileRows) thresholds[r] = NAN, bounds[r].start(k);

  sweep.over_split([&](int first_key, auto& scores) {
    const uint32_t real = elements_below(search.num_keys - first_key);
    bool full = false;
    KG_UNROLLED(r, kTileRows) {
      const auto passes = [&](float estimate) {
        return !(estimate <= thresholds[r] - sweep.slack(r, thresholds[r]));
      };
      float maxima[4];
      KG_UNROLLED(e, 32) maxima[e % 4] = e < 4 ? scores(r, e) : fmaxf(maxima[e % 4], scores(r, e));
      const float largest = fmaxf(fmaxf(maxima[0], maxima[1]), fmaxf(maxima[2], maxima[3]));
      if (!__any_sync(kAllLanes, sweep.has_query(r) && passes(largest))) continue;

      if (k <= RunningBound::kMostK) {
        KG_UNROLLED(i, 4) bounds[r].insert(maxima[i]);
        const float bound = bounds[r].threshold();
        thresholds[r] = fmaxf(thresholds[r], bound - sweep.slack(r, bound));
      }
      const uint32_t hits = sweep.has_query(r) ? real & S::elements_where(scores, r, passes) : 0;
      const int through_here = scan_lanes(__popc(hits), 4);
      Candidate* next =
          lists.list(sweep.query(r), blockIdx.y) + counts[r] + through_here - __popc(hits);
      counts[r] += __shfl_sync(kAllLanes, through_here, lane_id() | 3);
      full |= counts[r] > lists.capacity - kTile;
      S::for_each_element(scores, r, hits, [&](int e, float estimate) {
        const int key = first_key + tile_column(e);
        *next++ = make_candidate(sweep.resolve(r, key, estimate), key);
      });
    }
    // The warps cut together, because each would otherwise hold up the others in turn.
    if (first_key + int64_t{kTile} < end && __syncthreads_or(full)) {
      cut_lists(lists, k, bins, counts, thresholds);
    }
  });
  KG_UNROLLED(r, kTileRows) {
    if (lane_id() % 4 == 0 && sweep.has_query(r))
      lists.count(sweep.query(r), blockIdx.y) = counts[r];
  }
}

// Block (x, y) lists the best k of split x of query y's scores. Every split has at least k.
__global__ void __launch_bounds__(1024) topk_row(TopK call, const float* all_scores, Lists lists) {
  const float* scores = all_scores + blockIdx.y * call.num_keys;
  const int64_t begin = call.num_keys * blockIdx.x / lists.splits;
  const int64_t end = call.num_keys * (blockIdx.x + 1) / lists.splits;
  const auto load = [&](int64_t key) { return make_candidate(scores[key], key); };
  copy_best([&](auto body) { for_each_strided(begin + threadIdx.x, end, blockDim.x, load, body); },
            call.k, lists.list(blockIdx.y, blockIdx.x));
  if (threadIdx.x == 0) lists.count(blockIdx.y, blockIdx.x) = call.k;
}

// Bitonic, largest first. `size` is a power of two.
KG_DEVICE void sort_block(Candidate* values, unsigned size) {
  for (unsigned half = 1; half < size; half *= 2) {
    for (unsigned gap = half; gap > 0; gap /= 2) {
      for (unsigned pair = threadIdx.x; pair < size / 2; pair += blockDim.x) {
        const unsigned i = 2 * pair - (pair & (gap - 1));
        const Candidate a = values[i], b = values[i + gap];
        if ((a < b) == !(pair & half)) values[i] = b, values[i + gap] = a;
      }
      __syncthreads();
    }
  }
}

constexpr int64_t kMostSharedSort = 4096;

// `team` threads read each list. `spill` is [num_queries, size], for sorts too long for shared
// memory.
__global__ void __launch_bounds__(1024)
    topk_finish(TopK call, Lists lists, int team, unsigned size, Candidate* spill) {
  const int64_t query = blockIdx.x;
  Candidate* best = size > kMostSharedSort
                        ? spill + query * size
                        : shared_memory<Candidate>() + kSelectBytes / sizeof(Candidate);
  const auto visit = [&](auto body) {
    for (int split = threadIdx.x / team; split < lists.splits; split += blockDim.x / team) {
      const Candidate* list = lists.list(query, split);
      for_each_strided(
          threadIdx.x % team, lists.count(query, split), team, [&](int64_t i) { return list[i]; },
          body);
    }
  };
  copy_best(visit, call.k, best);
  for (unsigned i = call.k + threadIdx.x; i < size; i += blockDim.x) best[i] = 0;
  __syncthreads();
  if (call.l2) {  // before the sort, as two squares can have one root
    for (int64_t i = threadIdx.x; i < call.k; i += blockDim.x) {
      best[i] = make_candidate(0.0f - sqrtf(-score_of(best[i])), key_of(best[i]));
    }
    __syncthreads();
  }
  sort_block(best, size);
  for (int64_t i = threadIdx.x; i < call.k; i += blockDim.x) {
    call.scores[query * call.k + i] = score_of(best[i]);
    call.index[query * call.k + i] = key_of(best[i]);
  }
}

int threads_for(int64_t candidates) { return power_of_two(candidates / 16, kLanes, 1024); }

Lists list_few_queries(const TopK& call, Context& context) {
  // The square root gives both rounds of selection the same length.
  const int splits = std::max<int64_t>(std::sqrt(call.num_keys / call.k), 1);
  Lists lists{splits, int(call.k)};
  float* scores;
  allocate(context, request(scores, call.num_queries * call.num_keys),
           request(lists.candidates, call.num_queries * splits * call.k),
           request(lists.counts, call.num_queries * splits));
  score_few_queries(call, scores, context);
  launch(context, topk_row,
         {dim3(splits, call.num_queries), threads_for(2 * call.num_keys / splits), kSelectBytes},
         call, scores, lists);
  return lists;
}

Lists list_by_sweep(const TopK& call, Context& context) {
  constexpr int64_t kMostListBytes = 128 << 20;  // beyond one list a query
  PackedSearch search = pack_search(call, nullptr, context);
  const int64_t capacity = round_up(2 * call.k, kTile) + kTile;
  const auto list_bytes = [&](int64_t length) { return call.num_queries * length * 8; };
  const bool all_fit = list_bytes(call.num_keys) <= kMostListBytes;
  search.tiles_per_split =
      tiles_per_block(context, search.query_tiles, search.key_tiles, 4,
                      all_fit ? search.key_tiles : kMostListBytes / list_bytes(capacity));
  // A list that can hold its whole split is never cut.
  Lists lists{int(search.grid().y),
              int(std::min(capacity, int64_t{search.tiles_per_split} * kTile))};
  allocate(context, request(lists.candidates, call.num_queries * lists.splits * lists.capacity),
           request(lists.counts, call.num_queries * lists.splits));
  with_sweep(search, [&](auto* kind) {
    using S = std::remove_pointer_t<decltype(kind)>;
    launch(context, topk_sweep<S>, {search.grid(), kTileThreads, S::Core::kSharedBytes + kBinBytes},
           search, int(call.k), lists);
  });
  return lists;
}

}  // namespace

void run(const TopK& call, Context& context) {
  const bool few = call.num_queries <= kFewQueries;
  const Lists lists = few ? list_few_queries(call, context) : list_by_sweep(call, context);
  const int64_t size = power_of_two(call.k, 1, int64_t{1} << 31);
  const bool spills = size > kMostSharedSort;
  Candidate* spill = spills ? context.scratch<Candidate>(call.num_queries * size) : nullptr;
  // With few queries the time is one block's, so the block is wider.
  const int64_t listed = int64_t{lists.splits} * lists.capacity;
  const int threads = threads_for(few ? 4 * listed : std::max(listed / 2, 4 * size));
  const int team = threads / power_of_two(lists.splits, 1, threads / (few ? 4 : 16));
  launch(context, topk_finish,
         {dim3(call.num_queries), threads, kSelectBytes + (spills ? 0 : size * sizeof(Candidate))},
         call, lists, team, unsigned(size), spill);
}

}  // namespace kgalign::cuda
