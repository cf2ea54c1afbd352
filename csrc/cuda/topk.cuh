// Each split of the keys leaves a list for each query that includes its best k. A block then
// selects from a query's lists and sorts. No step's cost depends on how the keys cluster or tie.
#pragma once

#include "cuda/scores.cuh"
#include "cuda/select.cuh"

namespace kgalign::cuda {

// Rows count from the first query of the launch.
struct Lists {
  int splits, capacity;
  Candidate* candidates;  // [rows, splits, capacity]
  int* counts;            // [rows, splits]

  KG_DEVICE Candidate* list(int64_t row, int split) const {
    return candidates + (row * splits + split) * capacity;
  }
  KG_DEVICE int& count(int64_t row, int split) const { return counts[row * splits + split]; }
};

// Fills the lists of every query from scores in registers. That is the faster way for many queries
// when k is small beside the keys; otherwise this does nothing and returns false.
bool list_by_sweep(const TopK& call, Lists& lists, Context& context);

}  // namespace kgalign::cuda
