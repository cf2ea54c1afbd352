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

// The queries that a sweep serves: all of them, or those that the filter left. Only the device
// knows how many those are, so it shares out the blocks itself.
struct Roster {
  int64_t* queries;  // [num_queries], with -1 after the last; null for all of them, in order
  int* count;        // [1]
  int blocks;        // of the sweep; the lists have room for a tile of queries in each
  int key_tiles;

  KG_DEVICE int64_t size(const Search& call) const { return queries ? *count : call.num_queries; }
  KG_DEVICE int64_t query(int64_t row) const { return queries ? queries[row] : row; }

  // Fewer queries get more splits of the keys, so that they too spread over the device.
  KG_DEVICE int tiles_per_split(int query_tiles) const {
    const int splits = blocks / query_tiles;
    return (key_tiles + splits - 1) / splits;
  }
  KG_DEVICE int splits(int query_tiles) const {
    return (key_tiles - 1) / tiles_per_split(query_tiles) + 1;
  }
};

// Fills the lists of the roster's queries from scores in registers, and answers the others. That is
// the faster way for many queries when k is small beside the keys; otherwise this does nothing and
// returns false.
bool list_by_sweep(const TopK& call, Lists& lists, Roster& roster, Context& context);

// The filter answers most queries from products of the high planes alone, and an exact score for
// each key that those can't rule out. It puts the others on the roster, and packs only them.
bool filter_pays(const TopK& call, const Context& context);
PackedSearch filter(const TopK& call, int tiles_per_split, const Lists& lists, Roster& roster,
                    Context& context);

}  // namespace kgalign::cuda
