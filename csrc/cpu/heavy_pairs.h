// The few pairs that carry Multi-Similarity's gradient.
//
// A pair's weight falls by e for each 1 / beta of cosine, so at the usual beta most are negligible.
// The sweep that sums the exps notes the others here, and the gradient then needs no second sweep.
// It needs one after all if the pairs are too many, or if those left out weigh too much together.
#pragma once

#include <numeric>

#include "cpu/parallel.h"
#include "cpu/tile.h"

namespace kgalign::KG_ISA {

class HeavyPairs {
 public:
  HeavyPairs(Context& context, int64_t rows, int slots)
      : context_(context),
        rows_(rows),
        least_(kMostLeftOut / rows),
        capacity_(rows * std::min(kMostPerRow, rows / 16 + kPanel)),
        room_(rows * kPanel / 4 + kMask),
        is_complete_(rows <= UINT32_MAX / kPanel),
        noted_(context.scratch<Noted>(slots * room_ + capacity_)),
        pairs_(noted_ + slots * room_),
        counts_(context.scratch<int64_t>(slots + rows / kPanel + 1)),
        starts_(counts_ + slots) {
    starts_[0] = 0;
  }

  // Takes the exps [rows - first, kPanel] of a panel's anchors with the keys from its first on.
  void note(int slot, int64_t first, const float* exps) {
    if (!is_complete_) return;
    Noted *const begin = noted_ + slot * room_, *next = begin;
    counts_[slot] = capacity_ + 1;  // unless they all fit
    for (int64_t at = 0, size = (rows_ - first) * kPanel; at < size; at += kMask) {
      if (next + kMask > begin + room_) return;
      uint64_t heavy = 0;
      KG_UNROLL for (int n = 0; n < kMask; n += kLanes) {
        if (at + n < size)
          heavy |= uint64_t{lanes_at_least(load(exps + at + n), splat(least_))} << n;
      }
      for (; heavy; heavy &= heavy - 1) {
        const uint32_t place = at + __builtin_ctzll(heavy);
        *next++ = {place, exps[place]};
      }
    }
    counts_[slot] = next - begin;
  }

  // Call this on every panel that was noted, in order.
  void keep(int slot, int64_t first) {
    const int64_t start = is_complete_ ? starts_[first / kPanel] : 0;
    is_complete_ = is_complete_ && start + counts_[slot] <= capacity_;
    if (!is_complete_) return;
    std::copy_n(noted_ + slot * room_, counts_[slot], pairs_ + start);
    starts_[first / kPanel + 1] = start + counts_[slot];
  }

  // A pair's weight is its exp times the sum of its rows' scales. If the heavy pairs' weights come
  // to `enough`, this adds each one's weight times either row's vector to the other's gradient.
  bool add_gradient(const float* scales, double enough, const float* units, int64_t width,
                    int64_t stride, float* gradient) const {
    if (!is_complete_) return false;
    int64_t* ends = context_.scratch<int64_t>(rows_ + 1);
    std::fill_n(ends, rows_ + 1, 0);
    double total = 0;
    for_pairs(scales, [&](uint32_t i, uint32_t j, float weight)
                          KG_LAMBDA { ++ends[i + 1], ++ends[j + 1], total += weight; });
    if (!(total >= enough)) return false;
    std::partial_sum(ends, ends + rows_ + 1, ends);
    Noted* others = context_.scratch<Noted>(ends[rows_] + 1);
    for_pairs(scales, [&](uint32_t i, uint32_t j, float weight) KG_LAMBDA {
      others[ends[i]++] = {j, weight}, others[ends[j]++] = {i, weight};
    });
    parallel_for(context_, rows_, kPanel, [&](int64_t row, int64_t end, int) {
      for (; row < end; ++row) {
        add_rows(others + (row ? ends[row - 1] : 0), others + ends[row], units, width, stride,
                 gradient + row * stride);
      }
    });
    return true;
  }

 private:
  // If every pair of a row were just too light, they would weigh this much. Trained embeddings
  // leave out about a hundredth of it, and keep 2 to 4% of their pairs.
  static constexpr float kMostLeftOut = 1.0f / 32;
  // Keeps memory linear. A heavy pair costs about as much as 8 in a second sweep, so they are also
  // limited to an eighth of all pairs.
  static constexpr int64_t kMostPerRow = 384;

  static constexpr int kMask = 64;  // pairs at a time, since the end of each mask is mispredicted

  struct Noted {
    uint32_t place;
    float value;
  };

  template <class Body>
  KG_LAMBDA void for_pairs(const float* scales, Body body) const {
    for (int64_t first = 0, n = 0; first < rows_; first += kPanel) {
      for (const int64_t end = starts_[first / kPanel + 1]; n < end; ++n) {
        const uint32_t i = first + pairs_[n].place % kPanel, j = first + pairs_[n].place / kPanel;
        const float weight = pairs_[n].value * (scales[i] + scales[j]);
        // Within a panel, each pair was noted both ways round.
        if (i < j && weight >= least_) body(i, j, weight);
      }
    }
  }

  static void add_rows(const Noted* next, const Noted* end, const float* units, int64_t width,
                       int64_t stride, float* out) {
    constexpr int kTogether = 4;  // rows that share a load and a store of `out`
    for (; next < end; next += kTogether) {
      const float* rows[kTogether];
      Floats weights[kTogether];
      KG_UNROLL for (int n = 0; n < kTogether; ++n) {
        rows[n] = units + next[next + n < end ? n : 0].place * stride;
        weights[n] = splat(next + n < end ? next[n].value : 0);
      }
      for (int64_t c = 0; c < width; c += kLanes) {
        Floats sum = load(out + c);
        KG_UNROLL for (int n = 0; n < kTogether; ++n) sum += load(rows[n] + c) * weights[n];
        store(out + c, sum);
      }
    }
  }

  Context& context_;
  const int64_t rows_;
  const float least_;
  const int64_t capacity_;
  const int64_t room_;  // for one panel: twice its share of the most that there can be
  bool is_complete_;
  Noted* const noted_;     // [slots, room], of the panels in flight
  Noted* const pairs_;     // [capacity], placed within their panel
  int64_t* const counts_;  // [slots]
  int64_t* const starts_;  // [panels + 1]
};

}  // namespace kgalign::KG_ISA
