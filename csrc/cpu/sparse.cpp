// Sparse rows meet in a dense array of the full width, one for each thread. A row of a result is
// summed by one thread in the order of its entries, so the number of threads changes nothing.
#include "common/sparse.h"

#include <algorithm>
#include <stdexcept>

#include "cpu/best_keys.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgalign::KG_ISA {
namespace {

void check_columns(const int32_t* columns, int64_t count, int64_t width) {
  uint32_t highest = 0;
  for (int64_t i = 0; i < count; ++i) highest = std::max(highest, uint32_t(columns[i]));
  if (count > 0 && highest >= width) throw std::out_of_range("a column is out of range");
}

// Offers each entry of one row of left x right. `sums` is all zeros before and after.
void offer_product(const TopEntries& call, int64_t row, float* sums, int32_t* touched,
                   BestKeys& best) {
  int64_t count = 0;
  for (int64_t a = call.left_starts[row]; a < call.left_starts[row + 1]; ++a) {
    const int32_t middle = call.left_columns[a];
    const float weight = call.left_values[a];
    for (int64_t b = call.right_starts[middle], end = call.right_starts[middle + 1]; b < end; ++b) {
      const int32_t column = call.right_columns[b];
      const float before = sums[column];
      touched[count] = column;
      count += before == 0.0f;
      sums[column] = before + weight * call.right_values[b];
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    // A sum that passed through zero is listed twice, and is zero by the second time.
    const int32_t column = touched[i];
    if (sums[column] != 0.0f) best.offer(Entry::of(sums[column], column));
    sums[column] = 0.0f;
  }
}

// The right rows come in no order, and on a large graph each would miss the cache several times.
KG_INLINE void prefetch_ahead(const PairDots& call, int64_t pair) {
  constexpr int64_t kAhead = 8, kEntries = 32;
  if (pair + 2 * kAhead >= call.num_pairs) return;
  const int64_t soon = call.pairs[2 * (pair + kAhead) + 1];
  if (!call.right_starts) return prefetch_row(call.right_values + soon * call.width, call.width);
  __builtin_prefetch(call.right_starts + call.pairs[2 * (pair + 2 * kAhead) + 1]);
  const int64_t start = call.right_starts[soon];
  for (int64_t entry = start; entry < start + kEntries; entry += 16) {
    __builtin_prefetch(call.right_columns + entry);
    __builtin_prefetch(call.right_values + entry);
  }
}

void sparse_dots(const PairDots& call, int64_t begin, int64_t end, float* dense) {
  for (int64_t pair = begin; pair < end;) {
    const int64_t row = call.pairs[2 * pair];
    const int64_t first = call.left_starts[row], last = call.left_starts[row + 1];
    for (int64_t a = first; a < last; ++a) dense[call.left_columns[a]] += call.left_values[a];
    for (; pair < end && call.pairs[2 * pair] == row; ++pair) {
      prefetch_ahead(call, pair);
      const int64_t other = call.pairs[2 * pair + 1];
      const int64_t stop = first < last ? call.right_starts[other + 1] : 0;
      float sum = 0.0f;
      for (int64_t b = call.right_starts[other]; b < stop; ++b) {
        sum += dense[call.right_columns[b]] * call.right_values[b];
      }
      call.dots[pair] = sum;
    }
    for (int64_t a = first; a < last; ++a) dense[call.left_columns[a]] = 0.0f;
  }
}

PerThread<float> zeros(Context& context, int64_t size) {
  PerThread<float> memory(context, size);
  for (int thread = 0; thread < context.threads; ++thread) std::fill_n(memory[thread], size, 0.0f);
  return memory;
}

}  // namespace

void run(const TopEntries& call, Context& context) {
  const bool product = call.right_starts != nullptr;
  int64_t most_room = 0, most_terms = 0;
  if (product) {
    check_columns(call.left_columns, call.left_starts[call.left_rows], call.right_rows);
    check_columns(call.right_columns, call.right_starts[call.right_rows], call.width);
  }
  for (int64_t row = 0; row < call.left_rows; ++row) {
    most_room = std::max(most_room, call.starts[row + 1] - call.starts[row]);
    int64_t terms = 1;
    for (int64_t a = call.left_starts[row]; product && a < call.left_starts[row + 1]; ++a) {
      const int32_t middle = call.left_columns[a];
      terms += call.right_starts[middle + 1] - call.right_starts[middle];
    }
    most_terms = std::max(most_terms, terms);
  }
  const PerThread<Entry> buffers(context, BestKeys::room(most_room));
  const PerThread<int32_t> touched(context, most_terms);
  const PerThread<float> sums = zeros(context, product ? call.width : 0);

  parallel_for(context, call.left_rows, 128, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start = call.starts[row], room = call.starts[row + 1] - start;
      if (room == 0) continue;
      BestKeys best(buffers[thread], room);
      if (product) {
        offer_product(call, row, sums[thread], touched[thread], best);
      } else {
        for (int64_t a = call.left_starts[row]; a < call.left_starts[row + 1]; ++a) {
          best.offer(Entry::of(call.left_values[a], call.left_columns[a]));
        }
      }
      const Entry* sorted = best.sorted();
      for (int64_t i = 0; i < room; ++i) {
        call.columns[start + i] = i < best.size() ? sorted[i].index() : 0;
        call.values[start + i] = i < best.size() ? sorted[i].score() : 0.0f;
      }
    }
  });
}

void run(const PairDots& call, Context& context) {
  for (int64_t pair = 0; pair < call.num_pairs; ++pair) {
    if (uint64_t(call.pairs[2 * pair]) >= uint64_t(call.left_rows) ||
        uint64_t(call.pairs[2 * pair + 1]) >= uint64_t(call.right_rows)) {
      throw std::out_of_range("a pair names a row that is out of range");
    }
  }
  if (call.left_starts) {
    check_columns(call.left_columns, call.left_starts[call.left_rows], call.width);
    check_columns(call.right_columns, call.right_starts[call.right_rows], call.width);
  }
  const PerThread<float> dense = zeros(context, call.left_starts ? call.width : 0);
  parallel_for(context, call.num_pairs, 4096, [&](int64_t begin, int64_t end, int thread) {
    if (call.left_starts) return sparse_dots(call, begin, end, dense[thread]);
    for (int64_t pair = begin; pair < end; ++pair) {
      prefetch_ahead(call, pair);
      call.dots[pair] = dot(call.left_values + call.pairs[2 * pair] * call.width,
                            call.right_values + call.pairs[2 * pair + 1] * call.width, call.width);
    }
  });
}

}  // namespace kgalign::KG_ISA
