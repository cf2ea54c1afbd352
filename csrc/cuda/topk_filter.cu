// A product of the high planes estimates a score within a proven error, for a third of the work.
//   1. A sample of the keys gives each query a floor, which its best k keys' estimates all reach.
//   2. A sweep lists the keys that reach it. The floor is fixed, so most scores cost one
//   comparison.
//   3. Those that may be among the best k are scored in float32, and sorted.
// Where too many keys are too close to tell apart, the query is crowded, and left to the roster.
#include <cfloat>

#include "cuda/topk.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kThreadGroups = 8, kSplitGroups = 4 * kThreadGroups;  // of the sample's scores
constexpr int kMostK = 32;          // Beyond it the sample is over a third of the keys.
constexpr int kMostRescored = 128;  // keys for a query; many more cost as much as the exact sweep

struct Tallies {
  float longest_key;
  int predicted;  // queries that the sample shows to be crowded
  int left;       // queries on the roster
};

struct Filter : TopK {
  int stride;      // The sample is every stride-th tile of keys.
  int groups;      // into which a query's sampled scores fall
  float error;     // of an estimate, as a share of the two vectors' lengths
  float* maxima;   // [num_queries, groups]
  float* lengths;  // [num_queries]
  float* floors;   // [num_queries]; infinite for a crowded query
  int64_t* roster;
  Tallies* tallies;

  // If k estimates reach `level`, then the k best keys' estimates reach this. It is not finite if
  // a value is not. The last terms are for adding the bias, and for products that underflow.
  KG_DEVICE float floor_under(float level, int64_t query) const {
    const float reach = error * (lengths[query] * tallies->longest_key);
    return level - (2 * reach + 0x1p-20f * fabsf(level) + FLT_MIN);
  }

  // The sweep would then cost more than it saves.
  KG_DEVICE bool mostly_crowded() const { return 2 * int64_t{tallies->predicted} > num_queries; }
};

KG_TILE_KERNEL filter_sample(const __grid_constant__ PackedSearch search, Filter filter) {
  const Sweep<1> sweep(search, blockIdx.x);
  float maxima[kTileRows][kThreadGroups];
  KG_UNROLLED (r, kTileRows) {
    KG_UNROLLED (g, kThreadGroups) maxima[r][g] = -INFINITY;
  }
  const auto raise = [&](int, auto& scores) {
    KG_UNROLLED (r, kTileRows) {
      KG_UNROLLED (e, 32) {
        maxima[r][e % kThreadGroups] = fmaxf(maxima[r][e % kThreadGroups], scores(r, e));
      }
    }
  };
  sweep.over_split(blockIdx.y, raise, filter.stride);
  KG_UNROLLED (r, kTileRows) {
    if (!sweep.has_query(r)) continue;
    float* to = filter.maxima + sweep.query(r) * filter.groups + blockIdx.y * kSplitGroups;
    KG_UNROLLED (g, kThreadGroups) to[4 * g + lane_id() % 4] = maxima[r][g];
  }
}

// A warp for each query. Its level is the k-th best of its groups' maxima.
__global__ void __launch_bounds__(kThreads) filter_floors(Filter filter, int most_reaching) {
  const int64_t query = global_warp();
  if (query >= filter.num_queries) return;
  const auto visit = [&](auto body) {
    for (int group = lane_id(); group < filter.groups; group += kLanes) {
      body(make_candidate(filter.maxima[query * filter.groups + group], group));
    }
  };
  int* bins = shared_memory<int>() + warp_id() * kBins;
  const float floor =
      filter.floor_under(score_of(find_cutoff<false>(visit, filter.k, bins)), query);
  int reaching = 0;
  visit([&](Candidate maximum) { reaching += score_of(maximum) >= floor; });
  const bool crowded = reduce_lanes(reaching) > most_reaching || !(fabsf(floor) < INFINITY);
  if (lane_id() != 0) return;
  filter.floors[query] = crowded ? INFINITY : floor;
  filter.roster[query] = -1;
  if (crowded) atomicAdd(&filter.tallies->predicted, 1);
}

// A list's count goes on past its capacity.
KG_TILE_KERNEL filter_sweep(const __grid_constant__ PackedSearch search, Filter filter,
                            Lists lists) {
  if (filter.mostly_crowded()) return;
  const Sweep<1> sweep(search, blockIdx.x);
  int* counts = shared_memory<int>() + search.staging.bytes / sizeof(int);
  counts[threadIdx.x] = 0;
  float floors[kTileRows];  // Nothing reaches NaN.
  KG_UNROLLED (r, kTileRows) {
    floors[r] = sweep.has_query(r) ? filter.floors[sweep.query(r)] : INFINITY;
    if (floors[r] == INFINITY) floors[r] = NAN;
  }
  sweep.over_split(blockIdx.y, [&](int first_key, auto& scores) {
    constexpr int kRun = 8;  // scores under one test
    KG_UNROLLED (r, kTileRows) {
      const auto reaches = [&](float score) { return score >= floors[r]; };
      const auto append = [&](int e, float score) {
        const int at = atomicAdd(counts + tile_row(r), 1);
        if (at >= lists.capacity) return;
        lists.list(sweep.query(r), blockIdx.y)[at] =
            make_candidate(score, first_key + tile_column(e));
      };
      KG_UNROLLED (run, 32 / kRun) {
        const int first = run * kRun;
        float largest = scores(r, first);
        KG_UNROLLED (e, kRun - 1) largest = fmaxf(largest, scores(r, first + 1 + e));
        if (!reaches(largest)) continue;
        scores.template for_each<kRun>(r, scores.template where<kRun>(r, reaches, first), append,
                                       first);
      }
    }
  });
  __syncwarp();
  KG_UNROLLED (r, kTileRows) {
    if (lane_id() % 4 == 0) lists.count(sweep.query(r), blockIdx.y) = counts[tile_row(r)];
  }
}

// One warp's shared memory.
struct Workspace {
  int bins[kBins], count;
  Candidate kept[kMostRescored];
};

// Keeps the listed keys that may be among a query's best k. Returns their count, or 0 if the query
// is crowded.
KG_DEVICE int shortlist(const Filter& filter, const Lists& lists, int64_t query, Workspace& space) {
  if (filter.mostly_crowded()) return 0;
  int listed = 0, longest = 0;
  for (int split = lane_id(); split < lists.splits; split += kLanes) {
    listed += lists.count(query, split), longest = max(longest, lists.count(query, split));
  }
  if (__any_sync(kAllLanes, longest > lists.capacity) || reduce_lanes(listed) < filter.k) return 0;
  int team = kLanes;  // lanes to a list
  while (team > 1 && team * lists.splits > kLanes) team /= 2;
  const auto visit = [&](auto body) {
    for (int split = lane_id() / team; split < lists.splits; split += kLanes / team) {
      for_each_listed(lists.list(query, split), lists.count(query, split), lane_id() % team, team,
                      body);
    }
  };
  if (lane_id() == 0) space.count = 0;
  const float floor =
      filter.floor_under(score_of(find_cutoff<false>(visit, filter.k, space.bins)), query);
  visit([&](Candidate candidate) {
    if (score_of(candidate) < floor) return;
    const int at = atomicAdd(&space.count, 1);
    if (at < kMostRescored) space.kept[at] = candidate;
  });
  __syncwarp();
  return space.count <= kMostRescored ? space.count : 0;
}

// A warp for each query. Every key is summed in the same order, so equal keys get equal scores.
template <class A>
__global__ void __launch_bounds__(kThreads) filter_answer(Filter filter, Lists lists) {
  const int64_t query = global_warp();
  if (query >= filter.num_queries) return;
  Workspace& space = shared_memory<Workspace>()[warp_id()];
  const int count = shortlist(filter, lists, query, space), dim = filter.dim;
  if (count == 0 && lane_id() == 0) filter.roster[atomicAdd(&filter.tallies->left, 1)] = query;

  constexpr int kKeys = 4;  // in flight
  for (int first = 0; first < count; first += kKeys) {
    uint32_t keys[kKeys];
    KG_UNROLLED (i, kKeys) keys[i] = key_of(space.kept[min(first + i, count - 1)]);
    float sums[kKeys] = {};
#pragma unroll 2
    for (int column = 4 * lane_id(); column < dim; column += 4 * kLanes) {
      const Quad own = A::load(filter.queries, query, column, dim);
      KG_UNROLLED (i, kKeys)
        sums[i] = dot(own, A::load(filter.keys, keys[i], column, dim), sums[i]);
    }
    const float product = scatter_sums(sums);
    const int at = first + lane_id() / (kLanes / kKeys);
    __syncwarp();
    if (at < count && lane_id() % (kLanes / kKeys) == 0) {
      const uint32_t key = key_of(space.kept[at]);
      space.kept[at] =
          make_candidate(product + (filter.bias ? filter.bias[key] : 0.0f) + 0.0f, key);
    }
  }
  __syncwarp();
  for (int i = lane_id(); i < count; i += kLanes) {
    const Candidate own = space.kept[i];
    int place = 0;
    for (int other = 0; other < count; ++other) place += space.kept[other] > own;
    if (place >= filter.k) continue;
    filter.scores[query * filter.k + place] = score_of(own);
    filter.index[query * filter.k + place] = key_of(own);
  }
}

}  // namespace

bool filter_pays(const TopK& call, const Context& context) {
  // The exact sweep's time goes with this, and must be well over that of six more launches.
  const int64_t key_tiles = ceil_div(call.num_keys, kTile);
  const int64_t work =
      ceil_div(call.num_queries, kTile) * key_tiles * (ceil_div(call.dim, kBlock) + 4);
  // With few keys, scoring the best again costs as much as the sweep saves.
  return call.k <= kMostK && key_tiles >= std::max<int64_t>(32, 3 * call.k) &&
         work >= 256 * multiprocessors(context);
}

PackedSearch filter(const TopK& call, int tiles_per_split, const Lists& lists, Roster& roster,
                    Context& context) {
  Filter filter{call};
  // About 1.2 k sampled keys reach the floor, and by chance over 2 k + 12 for few queries in 10^4.
  const int most_sampled = 2 * call.k + 12;
  filter.stride = std::min(lists.capacity / most_sampled, 8);
  // Rounding float32 to the high plane moves each vector by 2^-11 of its length at most. Each term
  // of the estimate's sum and of the exact one may lose 2^-23 of the lengths' product.
  filter.error = (call.dtype == DType::kFloat32 ? 0x1p-10f : 0.0f) + (call.dim + 16) * 0x1p-22f;
  // With three groups or more to each of the best k, few of those share one.
  const int query_tiles = ceil_div(call.num_queries, kTile);
  const int sampled_tiles = ceil_div(roster.key_tiles, filter.stride);
  const int sampled_per_split =
      std::min<int64_t>(tiles_per_block(context, query_tiles, sampled_tiles, 2.0f),
                        sampled_tiles / ceil_div(3 * call.k, kSplitGroups));
  const int sample_splits = ceil_div(sampled_tiles, sampled_per_split);
  filter.groups = sample_splits * kSplitGroups;

  const int64_t queries = call.num_queries;
  allocate(context, request(filter.maxima, queries * filter.groups),
           request(filter.lengths, queries), request(filter.floors, queries),
           request(filter.roster, queries), request(filter.tallies, 1));
  fill_zero(context, &filter.tallies->longest_key, sizeof(Tallies) / sizeof(float));
  PackedSearch search =
      pack_search(call, nullptr, context, {filter.lengths, &filter.tallies->longest_key});

  constexpr int kCountBytes = kTile * sizeof(int);
  search.staging = tile_staging(context, 1, search.packed_keys.rows.column_blocks, kCountBytes);
  search.tiles_per_split = sampled_per_split * filter.stride;
  launch(context, filter_sample, tile_shape(search.staging, query_tiles, sample_splits), search,
         filter);
  // When nearly every group reaches the floor, each may hide any number of keys that do.
  launch(context, filter_floors, warp_each(queries, kWarps * kBins * sizeof(int)), filter,
         std::min(most_sampled, filter.groups - 4));
  search.tiles_per_split = tiles_per_split;
  launch(context, filter_sweep, tile_shape(search.staging, query_tiles, lists.splits, kCountBytes),
         search, filter, lists);
  with_access(call.dtype, aligned(call.dim, call.queries, call.keys), [&](auto access) {
    launch(context, filter_answer<decltype(access)>, warp_each(queries, kWarps * sizeof(Workspace)),
           filter, lists);
  });

  roster.queries = filter.roster, roster.count = &filter.tallies->left;
  const Side& side = search.packed_queries;
  pack({call.dtype,
        Scaling::kExact,
        int(call.dim),
        {{call.queries, queries, nullptr, roster.queries, queries, side.rows, side.terms}}},
       context);
  return search;
}

}  // namespace kgalign::cuda
