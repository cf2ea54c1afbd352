// out[i] = sum over row i's edges of weight * left[first] * right[second], element by element.
// A relational layer and both of its gradients are this sum, over the edges in three orders.
// Python has checked the indices.
#pragma once

#include "common/base.h"

namespace kgalign {

struct RelationalSum {
  int64_t rows, edges, dim;
  const int64_t* start;   // [rows + 1]
  const int32_t* first;   // [edges]
  const int32_t* second;  // [edges]
  const float* weight;    // [edges]
  const float* left;      // [any, dim]
  const float* right;     // [any, dim]
  float* out;             // [rows, dim]
  KG_FIELDS(rows, edges, dim, start, first, second, weight, left, right, out)
};

}  // namespace kgalign
