// Keys that the bounds put clearly above or below the target are counted or passed over. Only the
// close calls are scored exactly.
#include <string>

#include "cpu/score_bounds.h"

namespace kgalign::KG_ISA {
namespace {

void count_directly(const RankOf& call, int64_t begin, int64_t end, FiniteCheck& finite,
                    int64_t* counts) {
  float targets[kFewQueries];
  int64_t found[kFewQueries] = {};
  for (int64_t i = 0; i < call.num_queries; ++i) {
    targets[i] = exact_score(call, query_row(call, i), call.targets[i]);
  }
  score_all_pairs(call, 0, call.num_queries, begin, end, finite,
                  [&](int64_t i, int64_t, const float* scores, int64_t count) {
                    found[i] += std::count_if(scores, scores + count,
                                              [&](float s) { return s >= targets[i]; });
                  });
  std::copy_n(found, call.num_queries, counts);
}

void count_in_panel(const RankOf& call, const ScoreBounds<Float32>& bounds, int64_t first,
                    int64_t first_tile, int64_t end_tile, int thread, int64_t* counts) {
  const auto panel = bounds.pack_queries(first, thread);
  float exact[kPanel];
  int64_t close[kPanel] = {};
  Floats target[kTileVectors];
  Ints above[kTileVectors] = {};
  for (int lane = 0; lane < kPanel; ++lane) {
    float level = kInfinity;  // on the estimates' scale
    if (lane < panel.count) {
      exact[lane] = exact_score(call, query_row(call, first + lane), call.targets[first + lane]);
      level = bounds.level(panel, lane, exact[lane]);
    }
    target[lane / kLanes][lane % kLanes] = level;
  }
  for (int64_t tile = first_tile; tile < end_tile; ++tile) {
    Ints unsure[kTileVectors];  // a bit for each key
    uint64_t lanes = 0;
    bounds.estimate(panel, tile, [&](int v, const auto& estimates, Floats error) KG_LAMBDA {
      const Floats high = target[v] + error, low = target[v] - error;
      Ints sure{}, possible{};
      KG_UNROLL for (int r = 0; r < kTileRows; ++r) {
        const Ints is_sure = estimates[r] > high;
        above[v] = is_sure ? above[v] + 1 : above[v];
        sure = is_sure ? sure | 1 << r : sure;
        possible = estimates[r] >= low ? possible | 1 << r : possible;
      }
      unsure[v] = possible & ~sure;
      lanes |= uint64_t{lanes_at_least(to_floats(unsure[v]), splat(1))} << v * kLanes;
    });
    for (; lanes; lanes &= lanes - 1) {
      const int lane = __builtin_ctzll(lanes);
      for (int rows = unsure[lane / kLanes][lane % kLanes]; rows; rows &= rows - 1) {
        const int64_t j = tile * kTileRows + __builtin_ctz(rows);
        if (lane >= panel.count || j >= call.num_keys) continue;
        close[lane] += exact_score(call, query_row(call, first + lane), j) >= exact[lane];
      }
    }
  }
  for (int lane = 0; lane < panel.count; ++lane) {
    counts[first + lane] = close[lane] + above[lane / kLanes][lane % kLanes];
  }
}

}  // namespace

void run(const RankOf& call, Context& context) {
  const int64_t queries = call.num_queries, panels = ceil_div(queries, kPanel);
  for (int64_t i = 0; i < queries; ++i) {
    if (call.targets[i] >= 0 && call.targets[i] < call.num_keys) continue;
    throw std::out_of_range("target index " + std::to_string(call.targets[i]) +
                            " is out of range for size " + std::to_string(call.num_keys));
  }
  const Segments segments(call, context, panels, 1);
  int64_t* counts = context.scratch<int64_t>(segments.count * queries);
  FiniteCheck finite;
  if (queries <= kFewQueries) {
    parallel_for(context, segments.count, 1, [&](int64_t s, int64_t, int) {
      count_directly(call, segments.first_tile(s) * kTileRows,
                     std::min(call.num_keys, segments.first_tile(s + 1) * kTileRows), finite,
                     counts + s * queries);
    });
  } else {
    const ScoreBounds<Float32> bounds(call, context, finite);
    parallel_for(context, panels * segments.count, 1, [&](int64_t task, int64_t, int thread) {
      const int64_t s = task / panels;
      count_in_panel(call, bounds, task % panels * kPanel, segments.first_tile(s),
                     segments.first_tile(s + 1), thread, counts + s * queries);
    });
  }
  finite.raise();
  std::fill_n(call.ranks, queries, 0);
  for (int64_t s = 0; s < segments.count; ++s) {
    for (int64_t i = 0; i < queries; ++i) call.ranks[i] += counts[s * queries + i];
  }
}

}  // namespace kgalign::KG_ISA
