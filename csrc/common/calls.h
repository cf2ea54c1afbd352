// Every kernel call, with its name in Python. A backend defines `run(const Call&, Context&)`.
#pragma once

#include "common/attention.h"
#include "common/contrastive.h"
#include "common/gaussian.h"
#include "common/relational.h"
#include "common/search.h"
#include "common/transe.h"

#define KG_CALLS(X)                        \
  X(GaussianForward, gaussian_forward)     \
  X(GaussianBackward, gaussian_backward)   \
  X(SampleNegatives, sample_negatives)     \
  X(TranseForward, transe_forward)         \
  X(TranseBackward, transe_backward)       \
  X(TranseAdam, transe_adam)               \
  X(TopK, topk)                            \
  X(RankOf, rank_of)                       \
  X(AttentionForward, attention_forward)   \
  X(AttentionBackward, attention_backward) \
  X(RelationalSum, relational_sum)         \
  X(InfoNce, info_nce)                     \
  X(MultiSimilarity, multi_similarity)

#define KG_DECLARE_RUN(Call, name) void run(const Call& call, Context& context);

namespace kgalign::cuda {

KG_CALLS(KG_DECLARE_RUN)

// Why this device can't run the kernels (an old driver, say), or null when it can.
const char* obstacle(int device);

// What was compiled, such as "800,900" for compute capabilities 8.0 and 9.0.
const char* architectures();

}  // namespace kgalign::cuda
