// A panel of queries sweeps the keys' score bounds. Each query has a threshold that k keys are
// known to reach, and the few keys whose upper bound reaches it too are scored exactly.
//
// The threshold is the k-th largest of 4k buckets, each holding the best lower bound among the
// tiles dealt to it. That needs no heap and no branch, and runs on all lanes at once.
#include "cpu/best_keys.h"
#include "cpu/score_bounds.h"

namespace kgalign::KG_ISA {
namespace {

// Queries' lanes and tiles that hold a key above the threshold, as it stood at the time.
struct Hits {
  float* upper;  // the best upper bound in the tile
  int32_t* tile;
  int32_t* where;  // lane << 8 | a bit for each such key
  int64_t size, capacity;

  void keep_above(const Floats* thresholds) {
    int64_t kept = 0;
    for (int64_t i = 0; i < size; ++i) {
      const bool keep = is_above(i, thresholds);
      upper[kept] = upper[i], tile[kept] = tile[i], where[kept] = where[i];
      kept += keep;
    }
    size = kept;
  }

  Hits split_off_above(const Floats* thresholds) {
    int64_t kept = 0;
    for (int64_t i = 0; i < size; ++i) {
      const bool keep = !is_above(i, thresholds);
      std::swap(upper[kept], upper[i]), std::swap(tile[kept], tile[i]);
      std::swap(where[kept], where[i]);
      kept += keep;
    }
    const int64_t rest = size - kept;
    size = kept;
    return {upper + kept, tile + kept, where + kept, rest, rest};
  }

  bool is_above(int64_t i, const Floats* thresholds) const {
    return upper[i] >= reinterpret_cast<const float*>(thresholds)[where[i] >> 8];
  }

  int64_t keys() const {
    int64_t total = 0;
    for (int64_t i = 0; i < size; ++i) total += __builtin_popcount(where[i] & 255);
    return total;
  }
};

// Raises the threshold towards the k-th largest bucket of each lane, by bisection.
Floats raise(Floats threshold, const Floats* buckets, int64_t count, int64_t k) {
  if (count < k) return threshold;
  Floats low = splat(kInfinity), high = -low;
  for (int64_t b = 0; b < count; ++b) {
    low = min(low, buckets[b * kTileVectors]);
    high = max(high, buckets[b * kTileVectors]);
  }
  const int rounds = lanes_at_least(splat(-FLT_MAX), threshold) ? 10 : 7;
  low = max(low, threshold);
  for (int round = 0; round < rounds; ++round) {
    const Floats middle = low * 0.5f + high * 0.5f;
    Ints reached{};
    for (int64_t b = 0; b < count; ++b) {
      reached = buckets[b * kTileVectors] >= middle ? reached + 1 : reached;
    }
    const Ints enough = reached >= static_cast<int32_t>(k);
    low = enough ? middle : low;
    high = enough ? high : middle;
  }
  return low;
}

class Finder {
 public:
  Finder(const TopK& call, Context& context)
      : call_(call),
        context_(context),
        lanes_(std::min<int64_t>(kPanel, call.num_queries)),
        panels_(ceil_div(call.num_queries, kPanel)),
        segments_(call, context, panels_, 16 * call.k),
        bucket_count_(std::min(segments_.tiles, std::max<int64_t>(16, 4 * call.k))),
        hit_capacity_(kPanel * (8 * bucket_count_ + 64)),
        entries_(context, lanes_ * BestKeys::room(call.k)),
        partial_(segments_.count > 1
                     ? context.scratch<Entry>(call.num_queries * segments_.count * call.k)
                     : nullptr) {}

  void find() {
    if (call_.num_queries <= kFewQueries || call_.k > segments_.tiles) {
      for_tasks([&](const Task& task, BestKeys* best) { return score_all(task, best), true; });
    } else {
      find_with_bounds();
    }
    finite_.raise();
    if (partial_) merge_segments();
  }

 private:
  struct Task {
    int64_t number, first, count, first_tile, end_tile;
    int thread;
  };

  // Runs search(task, best) on each panel and segment, and writes what it found if it succeeded.
  template <class Searcher>
  void for_tasks(Searcher search) {
    parallel_for(context_, panels_ * segments_.count, 1, [&](int64_t number, int64_t, int thread) {
      const int64_t k = call_.k, segment = number / panels_, first = number % panels_ * kPanel;
      const Task task{number,
                      first,
                      std::min(lanes_, call_.num_queries - first),
                      segments_.first_tile(segment),
                      segments_.first_tile(segment + 1),
                      thread};
      BestKeys best[kPanel];
      for (int lane = 0; lane < task.count; ++lane) {
        best[lane] = BestKeys(entries_[thread] + lane * BestKeys::room(k), k);
      }
      if (!search(task, best)) return;
      for (int64_t i = first; i < first + task.count; ++i) {
        const Entry* sorted = best[i - first].sorted();
        if (partial_) {
          std::copy_n(sorted, k, partial_ + (i * segments_.count + segment) * k);
        } else {
          write(i, sorted);
        }
      }
    });
  }

  void write(int64_t query, const Entry* sorted) const {
    for (int64_t i = 0; i < call_.k; ++i) {
      call_.scores[query * call_.k + i] = sorted[i].score();
      call_.index[query * call_.k + i] = sorted[i].index();
    }
  }

  void merge_segments() const {
    const int64_t k = call_.k, size = segments_.count * k;
    parallel_for(context_, call_.num_queries, rows_per_run(size, 4096),
                 [&](int64_t query, int64_t end, int thread) {
                   for (; query < end; ++query) {
                     Entry *lists = partial_ + query * size, *merged = entries_[thread];
                     for (Entry* next = lists + k; next < lists + size; next += k) {
                       std::merge(lists, lists + k, next, next + k, merged);
                       std::copy_n(merged, k, lists);
                     }
                     write(query, lists);
                   }
                 });
  }

  void score_all(const Task& task, BestKeys* best) {
    const int64_t end = std::min(call_.num_keys, task.end_tile * kTileRows);
    const auto offer = [&](int64_t query, int64_t first, const float* scores, int64_t count) {
      BestKeys found = best[query - task.first];
      for (int64_t n = 0; n < count; n += kLanes) {
        uint32_t lanes = ~lanes_at_least(splat(found.bar()), load(scores + n));
        lanes &= (1u << std::min<int64_t>(kLanes, count - n)) - 1;
        for (; lanes; lanes &= lanes - 1) {
          const int64_t j = n + __builtin_ctz(lanes);
          found.offer(Entry::of(scores[j], first + j));
        }
      }
      best[query - task.first] = found;
    };
    score_all_pairs(call_, task.first, task.count, task.first_tile * kTileRows, end, finite_,
                    offer);
  }

  // Quantised bounds come first. Where they let too many keys through, as when keys lie in several
  // tight clusters, finer bounds take over. The result is the same either way.
  void find_with_bounds() {
    const PerThread<Floats> buckets(context_, bucket_count_ * kTileVectors);
    const PerThread<int32_t> hits(context_, 3 * hit_capacity_);
    const int64_t tasks = panels_ * segments_.count;
    bool* done = context_.scratch<bool>(tasks);
    std::fill_n(done, tasks, false);
#ifdef KG_HAS_QUANTIZED
    // Scoring a key exactly costs about as much as estimating this many in float32.
    const int64_t dim = call_.dim, exact_cost = 4 + 60 * kLanes / dim;
    const int64_t keys = call_.num_keys / segments_.count, most = keys / exact_cost;
    const bool pays =
        call_.num_queries > 2 * kPanel && dim >= 8 && dim <= 1 << 15 && 2 * call_.k < most;
    const auto finds_all = [&](auto format, int64_t budget) KG_LAMBDA {
      const ScoreBounds<decltype(format)> bounds(call_, context_, finite_);
      std::atomic<int64_t> credit{2};
      for_tasks([&](const Task& task, BestKeys* best) {
        if (credit <= 0 || (done[task.number])) return false;
        done[task.number] = sweep(bounds, task, buckets, hits, budget * task.count, best);
        credit += done[task.number] ? 1 : -2;
        return done[task.number];
      });
      return std::all_of(done, done + tasks, [](bool is_done) { return is_done; });
    };
#ifdef KG_HAS_SHORT_SUMS
    // Bytes save less over 16 bits than those do over float32, and let through about 4 keys for
    // each one wanted. They measure no faster under 48 columns, where the products are a small
    // part, or past 1,536, where scores crowd within the bound.
    const bool suits_bytes = dim >= 48 && dim <= 1536 && 4 * call_.k < most / 8;
    if (pays && suits_bytes && finds_all(ShortSums{}, most / 8)) return;
#endif
    // 16 bits save only a third of a float32 estimate, so they can afford few keys beyond the k.
    const int64_t budget = Quantized::kPack == 2 ? std::min(most, 2 * call_.k + most / 5) : most;
    if (pays && finds_all(Quantized{}, budget)) return;
#endif
    const ScoreBounds<Float32> bounds(call_, context_, finite_);
    for_tasks([&](const Task& task, BestKeys* best) {
      return !done[task.number] && sweep(bounds, task, buckets, hits, INT64_MAX, best);
    });
  }

  // Gives up, returning false, rather than score more than `budget` keys exactly.
  template <class Format>
  bool sweep(const ScoreBounds<Format>& bounds, const Task& task,
             const PerThread<Floats>& all_buckets, const PerThread<int32_t>& all_hits,
             int64_t budget, BestKeys* best) {
    const auto panel = bounds.pack_queries(task.first, task.thread);
    if (finite_.failed()) return false;
    const int64_t tiles = task.end_tile - task.first_tile, count = std::min(tiles, bucket_count_);
    Floats* buckets = all_buckets[task.thread];
    std::fill_n(buckets, count * kTileVectors, splat(-FLT_MAX));
    int32_t* memory = all_hits[task.thread];
    Hits hits{reinterpret_cast<float*>(memory), memory + hit_capacity_, memory + 2 * hit_capacity_,
              0, hit_capacity_};
    Floats thresholds[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) {
      thresholds[v] =
          lane_numbers() + v * kLanes < panel.count ? splat(-FLT_MAX) : splat(kInfinity);
    }

    // The bound is for roundings that all go one way. They add up like a random walk, so 6 of its
    // deviations are this share of the bound. With coarse estimates it pays to count on that, and
    // to check at the end that k keys did reach the threshold.
    constexpr bool kHopeful = ScoreBounds<Format>::kInRuns;
    const float doubt = kHopeful ? std::min(1.0f, 6 / sqrtf(2 * call_.dim)) : 1;

    const auto visit = [&](int64_t begin, int64_t end, auto record, auto rare) KG_LAMBDA {
      int64_t bucket = begin % count, size = hits.size;
      for (int64_t tile = task.first_tile + begin; tile < task.first_tile + end; ++tile) {
        Floats* lower = buckets + bucket * kTileVectors;
        bucket = bucket + 1 < count ? bucket + 1 : 0;
        bounds.estimate(panel, tile, [&](int v, const auto& estimates, Floats error) KG_LAMBDA {
          Floats top = estimates[0];
          KG_UNROLL for (int r = 1; r < kTileRows; ++r) top = max(top, estimates[r]);
          lower[v] = max(top - error * doubt, lower[v]);
          if (!record) return;
          const Floats needed = thresholds[v] - error;
          const uint32_t chosen = lanes_at_least(top, needed);
          if (rare && !chosen) return;
          Ints where = (lane_numbers() + v * kLanes) << 8;
          KG_UNROLL for (int r = 0; r < kTileRows; ++r) {
            where = estimates[r] >= needed ? where | 1 << r : where;
          }
          store_chosen(hits.upper + size, chosen, (Ints)(top + error));
          store_chosen(hits.where + size, chosen, where);
          store(hits.tile + size, Ints{} + static_cast<int32_t>(tile));
          size += __builtin_popcount(chosen);
        });
      }
      hits.size = size;
    };
    const auto raise_thresholds = [&] {
      for (int v = 0; v < kTileVectors; ++v) {
        thresholds[v] = max(thresholds[v], raise(thresholds[v], buckets + v, count, call_.k));
      }
    };

    // The first tiles are visited twice, since their first thresholds would let everything in.
    int64_t seen = std::min(tiles, std::clamp(tiles / 24, count, 2 * count));
    visit(0, seen, std::false_type{}, std::true_type{});
    raise_thresholds();
    for (int64_t next = 0; next < tiles;) {
      const int64_t room = (hits.capacity - hits.size) / kPanel - 1, stop = seen + seen / 2 + 1;
      const int64_t end = std::min({tiles, stop, next + room});
      // While hits are common, recording none costs less than a mispredicted branch.
      if (kLanes == 16 && next < 120 * call_.k) {
        visit(next, end, std::true_type{}, std::false_type{});
      } else {
        visit(next, end, std::true_type{}, std::true_type{});
      }
      next = end;
      if (next == stop || (next == tiles && seen < tiles)) raise_thresholds(), seen = next;
      if (next < tiles && hits.size < hits.capacity * 3 / 4) continue;
      hits.keep_above(thresholds);
      if (next < tiles && hits.size < hits.capacity / 2) continue;
      if (Format::kPack > 1 && hits.size > 2 * call_.k * task.count && hits.size < 4 * budget) {
        // The likeliest keys go first, since their exact scores make a higher threshold.
        Floats likely[kTileVectors];
        for (int v = 0; v < kTileVectors; ++v) {
          likely[v] = thresholds[v] + bounds.typical_error(panel, v) * (0.9f + doubt);
        }
        const Hits first = hits.split_off_above(likely);
        if ((budget -= first.keys()) < 0) return false;
        score_hits(task, first, best);
        for (int lane = 0; lane < task.count; ++lane) {
          if (best[lane].size() < call_.k) continue;
          const float level = bounds.level(panel, lane, best[lane].sorted()[call_.k - 1].score());
          Floats& threshold = thresholds[lane / kLanes];
          threshold[lane % kLanes] = std::max(threshold[lane % kLanes], level);
        }
        hits.keep_above(thresholds);
      }
      if ((budget -= hits.keys()) < 0) return false;
      score_hits(task, hits, best);
      hits.size = 0;
    }
    for (int lane = 0; kHopeful && lane < task.count; ++lane) {
      if (best[lane].size() < call_.k) return false;
      const float level = bounds.level(panel, lane, best[lane].sorted()[call_.k - 1].score());
      if (!(level >= thresholds[lane / kLanes][lane % kLanes])) return false;
    }
    return true;
  }

  void score_hits(const Task& task, const Hits& hits, BestKeys* best) const {
    const auto key_of = [&](int64_t i, int rows) {
      return int64_t{hits.tile[i]} * kTileRows + __builtin_ctz(rows);
    };
    for (int64_t i = 0; i < hits.size; ++i) {
      const int64_t ahead = std::min(i + 4, hits.size - 1);
      const float* soon = key_row(call_, key_of(ahead, hits.where[ahead]));
      const int lane = hits.where[i] >> 8;
      for (int rows = hits.where[i] & 255; rows; rows &= rows - 1) {
        const int64_t j = key_of(i, rows);
        if (j >= call_.num_keys) break;
        best[lane].offer(
            Entry::of(exact_score(call_, query_row(call_, task.first + lane), j, soon), j));
      }
    }
  }

  const TopK& call_;
  Context& context_;
  const int64_t lanes_, panels_;
  const Segments segments_;
  const int64_t bucket_count_, hit_capacity_;
  const PerThread<Entry> entries_;
  Entry* const partial_;  // [queries, segments, k], when there are several segments
  FiniteCheck finite_;
};

}  // namespace

void run(const TopK& call, Context& context) { Finder(call, context).find(); }

}  // namespace kgalign::KG_ISA
