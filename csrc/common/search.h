// Exact search. A pair's score is query . key + bias[key], or minus the Euclidean distance (from
// the differences, so that near neighbours keep their digits), with float32 accuracy. Equal keys
// get equal scores. The CPU throws on a value that is not finite; CUDA still writes valid indices,
// and counts NaN against a target.
#pragma once

#include "common/base.h"

namespace kgalign {

struct Search {
  DType dtype;
  int64_t num_queries, num_keys, dim;  // each at least 1; num_keys < 2^31
  const void* queries;                 // [num_queries, dim]
  const void* keys;                    // [num_keys, dim]
  const float* bias;                   // [num_keys] or null; null with l2
  bool l2;
};

// Best first; among equal scores, the lower index first.
struct TopK : Search {
  int64_t k;       // 1 to num_keys
  float* scores;   // [num_queries, k]
  int64_t* index;  // [num_queries, k]
  KG_FIELDS(dtype, num_queries, num_keys, dim, queries, keys, bias, l2, k, scores, index)
};

// How many keys score at least as well as the target, itself included. On a bad target the CPU
// throws, and CUDA writes -1.
struct RankOf : Search {
  const int64_t* targets;  // [num_queries]
  int64_t* ranks;          // [num_queries]
  KG_FIELDS(dtype, num_queries, num_keys, dim, queries, keys, bias, l2, targets, ranks)
};

}  // namespace kgalign
