// Products of rows that never hold the whole result. CPU only. Throws on an index out of range.
#pragma once

#include "common/base.h"

namespace kgalign {

// Two matrices in CSR form: row i has the entries from starts[i] up to starts[i + 1], in any order.
struct SparseOperands {
  int64_t left_rows, right_rows;
  int64_t width;                // the columns of `right`; below 2^31
  bool left_wide, right_wide;   // whether the starts are int64, and not int32
  const void* left_starts;      // [left_rows + 1]
  const int32_t* left_columns;  // [left entries]
  const float* left_values;     // [left entries]
  const void* right_starts;     // [right_rows + 1]
  const int32_t* right_columns;
  const float* right_values;
};

// The largest entries in each row of left x right, or of `left` when right_starts is null. Best
// first; among equal values, the lower column first. Places left over get column 0 and value 0.
struct TopEntries : SparseOperands {
  const int64_t* starts;  // [left_rows + 1], the room for each row of the result
  int32_t* columns;       // [starts[left_rows]]
  float* values;          // [starts[left_rows]]
  KG_FIELDS(left_rows, right_rows, width, left_wide, right_wide, left_starts, left_columns,
            left_values, right_starts, right_columns, right_values, starts, columns, values)
};

// left[i] . right[j] for each listed pair; fastest when equal i are adjacent. With null starts and
// columns, the values are dense, [rows, width].
struct PairDots : SparseOperands {
  int64_t num_pairs;
  const int64_t* pairs;  // [num_pairs, 2]
  float* dots;           // [num_pairs]
  KG_FIELDS(left_rows, right_rows, width, left_wide, right_wide, left_starts, left_columns,
            left_values, right_starts, right_columns, right_values, num_pairs, pairs, dots)
};

}  // namespace kgalign
