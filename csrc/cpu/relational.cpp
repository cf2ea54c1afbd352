// One thread sums a row in the order of its edges, so the number of threads changes nothing.
#include "common/relational.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgalign::KG_ISA {
namespace {

constexpr int kVectors = 8;     // sums that stay in registers, on any instruction set
constexpr int64_t kPiece = 32;  // edges whose rows stay in the cache from one strip to the next
constexpr int64_t kAhead = 8;   // edges; about the time that a row takes to come from memory
constexpr int64_t kRunEdges = 2048;  // enough work to be worth handing to a thread

// Adds these edges' products to kCount vectors of `out`, from `column` on.
template <int kCount, class Lanes>
KG_INLINE void add_strip(const RelationalSum& call, int64_t begin, int64_t end, int64_t column,
                         Lanes lanes, float* out) {
  const int64_t dim = call.dim;
  const float *left = call.left + column, *right = call.right + column;
  Floats sums[kCount] = {};
  for (int64_t edge = begin; edge < end; ++edge) {
    const int64_t next = std::min(edge + kAhead, call.edges - 1);
    KG_UNROLL
    for (int i = 0; i < kCount * kLanes; i += 16) {
      __builtin_prefetch(left + call.first[next] * dim + i);
      __builtin_prefetch(right + call.second[next] * dim + i);
    }
    const float *a = left + call.first[edge] * dim, *b = right + call.second[edge] * dim;
    const Floats weight = splat(call.weight[edge]);
    KG_UNROLL
    for (int i = 0; i < kCount; ++i) {
      sums[i] += weight * lanes.load(a + i * kLanes) * lanes.load(b + i * kLanes);
    }
  }
  KG_UNROLL
  for (int i = 0; i < kCount; ++i) {
    float* to = out + column + i * kLanes;
    lanes.store(to, lanes.load(to) + sums[i]);
  }
}

void sum_row(const RelationalSum& call, int64_t row) {
  float* out = call.out + row * call.dim;
  std::fill_n(out, call.dim, 0.0f);
  for (int64_t begin = call.start[row]; begin < call.start[row + 1]; begin += kPiece) {
    const int64_t end = std::min(begin + kPiece, call.start[row + 1]);
    int64_t column = 0;
    for (; column + kVectors * kLanes <= call.dim; column += kVectors * kLanes) {
      add_strip<kVectors>(call, begin, end, column, AllLanes{}, out);
    }
    for_vectors(call.dim - column, [&](int64_t offset, auto lanes) KG_LAMBDA {
      add_strip<1>(call, begin, end, column + offset, lanes, out);
    });
  }
}

}  // namespace

void run(const RelationalSum& call, Context& context) {
  const int64_t grain = ceil_div(kRunEdges * call.rows, call.edges + call.rows);
  parallel_for(context, call.rows, grain, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) sum_row(call, row);
  });
}

}  // namespace kgalign::KG_ISA
