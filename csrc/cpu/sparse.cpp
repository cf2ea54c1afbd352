// Sparse rows meet in an accumulator, one for each thread. A row of a result is summed by one
// thread in the order of its entries, so the number of threads changes nothing.
//
// A small call reads only the rows that it needs, so its time does not grow with the matrices.
#include "common/sparse.h"

#include <algorithm>
#include <stdexcept>

#include "cpu/best_keys.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgalign::KG_ISA {
namespace {

// A hashed entry costs about as much as clearing and checking this many dense ones.
constexpr int64_t kHashedCost = 16;

struct Rows {
  int64_t count;
  const void* starts;
  bool wide;
  const int32_t* columns;
  const float* values;

  int64_t start(int64_t row) const {
    return wide ? static_cast<const int64_t*>(starts)[row]
                : static_cast<const int32_t*>(starts)[row];
  }
  int64_t length(int64_t row) const { return start(row + 1) - start(row); }

  void check(int64_t first, int64_t last, int64_t width) const {
    const int64_t begin = start(first), end = start(last);
    uint32_t highest = 0;
    for (int64_t i = begin; i < end; ++i) highest = std::max(highest, uint32_t(columns[i]));
    if (end > begin && highest >= width) throw std::out_of_range("a column is out of range");
  }
};

Rows left_of(const SparseOperands& call) {
  return {call.left_rows, call.left_starts, call.left_wide, call.left_columns, call.left_values};
}

Rows right_of(const SparseOperands& call) {
  return {call.right_rows, call.right_starts, call.right_wide, call.right_columns,
          call.right_values};
}

// An accumulator gives each column a slot in `sums`, which its user leaves all zeros.
struct Dense {
  float* sums;

  int32_t slot(int32_t column) { return column; }
  int32_t column(int32_t slot) const { return slot; }
  float at(int32_t column) const { return sums[column]; }
  void release(int32_t slot) { sums[slot] = 0.0f; }
};

// Open addressing, at most a quarter full. A row's slots must all be released before the next row.
struct Hashed {
  static constexpr int32_t kFree = -1;
  float* sums;
  int32_t* columns;
  int bits = 2;

  Hashed(Context& context, int64_t most) {
    while ((int64_t{1} << bits) < 4 * most) ++bits;
    std::fill_n(sums = context.scratch<float>(1 << bits), 1 << bits, 0.0f);
    std::fill_n(columns = context.scratch<int32_t>(1 << bits), 1 << bits, kFree);
  }
  int32_t find(int32_t column) const {
    int32_t slot = uint32_t(column) * 0x9E3779B1u >> (32 - bits);
    while (columns[slot] != column && columns[slot] != kFree) slot = (slot + 1) & ((1 << bits) - 1);
    return slot;
  }
  int32_t slot(int32_t column) {
    const int32_t found = find(column);
    columns[found] = column;
    return found;
  }
  int32_t column(int32_t slot) const { return columns[slot]; }
  float at(int32_t column) const { return sums[find(column)]; }
  void release(int32_t slot) { sums[slot] = 0.0f, columns[slot] = kFree; }
};

// Offers each entry of one row of left x right.
template <class Accumulator>
void offer_product(const Rows left, const Rows right, int64_t row, Accumulator totals,
                   int32_t* touched, BestKeys& best) {
  int64_t count = 0;
  for (int64_t a = left.start(row), last = left.start(row + 1); a < last; ++a) {
    const int32_t middle = left.columns[a];
    const float weight = left.values[a];
    for (int64_t b = right.start(middle), end = right.start(middle + 1); b < end; ++b) {
      const int32_t slot = totals.slot(right.columns[b]);
      const float before = totals.sums[slot];
      touched[count] = slot;
      count += before == 0.0f;
      totals.sums[slot] = before + weight * right.values[b];
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    // A sum that passed through zero is listed twice, and is zero by the second time.
    const int32_t slot = touched[i];
    if (totals.sums[slot] != 0.0f) best.offer(Entry::of(totals.sums[slot], totals.column(slot)));
    totals.release(slot);
  }
}

// The right rows come in no order, and on a large graph each would miss the cache several times.
KG_INLINE void prefetch_ahead(const PairDots& call, const Rows& right, int64_t pair) {
  constexpr int64_t kAhead = 8, kEntries = 32;
  if (pair + 2 * kAhead >= call.num_pairs) return;
  const int64_t soon = call.pairs[2 * (pair + kAhead) + 1];
  if (!right.starts) return prefetch_row(right.values + soon * call.width, call.width);
  const int64_t later = call.pairs[2 * (pair + 2 * kAhead) + 1];
  __builtin_prefetch(static_cast<const int32_t*>(right.starts) + (later << right.wide));
  const int64_t start = right.start(soon);
  for (int64_t entry = start; entry < start + kEntries; entry += 16) {
    __builtin_prefetch(right.columns + entry);
    __builtin_prefetch(right.values + entry);
  }
}

template <class Accumulator>
void sparse_dots(const PairDots& call, int64_t begin, int64_t end, Accumulator spread,
                 int32_t* slots) {
  const Rows left = left_of(call), right = right_of(call);
  for (int64_t pair = begin; pair < end;) {
    const int64_t row = call.pairs[2 * pair], first = left.start(row), length = left.length(row);
    for (int64_t a = 0; a < length; ++a) {
      spread.sums[slots[a] = spread.slot(left.columns[first + a])] += left.values[first + a];
    }
    for (; pair < end && call.pairs[2 * pair] == row; ++pair) {
      prefetch_ahead(call, right, pair);
      const int64_t other = call.pairs[2 * pair + 1];
      const int64_t stop = length ? right.start(other + 1) : 0;
      float sum = 0.0f;
      for (int64_t b = right.start(other); b < stop; ++b) {
        sum += spread.at(right.columns[b]) * right.values[b];
      }
      call.dots[pair] = sum;
    }
    for (int64_t a = 0; a < length; ++a) spread.release(slots[a]);
  }
}

PerThread<float> zeros(Context& context, int64_t size) {
  PerThread<float> memory(context, size);
  for (int thread = 0; thread < context.threads; ++thread) std::fill_n(memory[thread], size, 0.0f);
  return memory;
}

}  // namespace

void run(const TopEntries& call, Context& context) {
  const Rows left = left_of(call), right = right_of(call);
  const bool product = right.starts != nullptr;
  int64_t most_room = 0, most_terms = 0, all_terms = 0;
  if (product) left.check(0, left.count, right.count);
  for (int64_t row = 0; row < left.count; ++row) {
    most_room = std::max(most_room, call.starts[row + 1] - call.starts[row]);
    int64_t terms = 1;
    for (int64_t a = left.start(row); product && a < left.start(row + 1); ++a) {
      terms += right.length(left.columns[a]);
    }
    most_terms = std::max(most_terms, terms);
    all_terms += terms;
  }
  const PerThread<Entry> buffers(context, BestKeys::room(most_room));
  const PerThread<int32_t> touched(context, most_terms);

  const auto select = [&](int64_t begin, int64_t end, int thread, auto totals) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start = call.starts[row], room = call.starts[row + 1] - start;
      if (room == 0) continue;
      BestKeys best(buffers[thread], room);
      if (product) {
        offer_product(left, right, row, totals, touched[thread], best);
      } else {
        for (int64_t a = left.start(row), last = left.start(row + 1); a < last; ++a) {
          best.offer(Entry::of(left.values[a], left.columns[a]));
        }
      }
      const Entry* sorted = best.sorted();
      for (int64_t i = 0; i < room; ++i) {
        call.columns[start + i] = i < best.size() ? sorted[i].index() : 0;
        call.values[start + i] = i < best.size() ? sorted[i].score() : 0.0f;
      }
    }
  };
  if (product && all_terms < right.start(right.count)) {
    for (int64_t a = 0; a < left.start(left.count); ++a) {
      right.check(left.columns[a], left.columns[a] + 1, call.width);
    }
  } else if (product) {
    right.check(0, right.count, call.width);
  }
  if (product && kHashedCost * all_terms < call.width) {
    return select(0, left.count, 0, Hashed(context, most_terms));
  }
  const PerThread<float> sums = zeros(context, product ? call.width : 0);
  parallel_for(context, left.count, 128, [&](int64_t begin, int64_t end, int thread) {
    select(begin, end, thread, Dense{sums[thread]});
  });
}

void run(const PairDots& call, Context& context) {
  const Rows left = left_of(call), right = right_of(call);
  int64_t longest = 0;
  for (int64_t pair = 0; pair < call.num_pairs; ++pair) {
    if (uint64_t(call.pairs[2 * pair]) >= uint64_t(left.count) ||
        uint64_t(call.pairs[2 * pair + 1]) >= uint64_t(right.count)) {
      throw std::out_of_range("a pair names a row that is out of range");
    }
    if (left.starts) longest = std::max(longest, left.length(call.pairs[2 * pair]));
  }
  if (!left.starts) {
    return parallel_for(context, call.num_pairs, 4096, [&](int64_t begin, int64_t end, int) {
      for (int64_t pair = begin; pair < end; ++pair) {
        prefetch_ahead(call, right, pair);
        call.dots[pair] = dot(left.values + call.pairs[2 * pair] * call.width,
                              right.values + call.pairs[2 * pair + 1] * call.width, call.width);
      }
    });
  }

  const PerThread<int32_t> slots(context, longest);
  const bool few = kHashedCost * call.num_pairs < std::max(left.count, right.count);
  int64_t entries = 0;
  for (int side = 0; side < 2; ++side) {
    const Rows& rows = side ? right : left;
    if (!few) rows.check(0, rows.count, call.width);
    for (int64_t pair = 0; few && pair < call.num_pairs; ++pair) {
      const int64_t row = call.pairs[2 * pair + side];
      rows.check(row, row + 1, call.width);
      entries += rows.length(row);
    }
  }
  if (few && kHashedCost * entries < call.width) {
    return sparse_dots(call, 0, call.num_pairs, Hashed(context, longest), slots[0]);
  }
  const PerThread<float> dense = zeros(context, call.width);
  parallel_for(context, call.num_pairs, 4096, [&](int64_t begin, int64_t end, int thread) {
    sparse_dots(call, begin, end, Dense{dense[thread]}, slots[thread]);
  });
}

}  // namespace kgalign::KG_ISA
