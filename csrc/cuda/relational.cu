// A warp takes a fixed run of edges, whatever their rows, since one relation may own most of them.
#include "cuda/warp.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kRun = 32;     // edges; enough to pay for finding the first one's row
constexpr int kColumns = 4;  // loads of each operand that a lane has in flight

KG_DEVICE int64_t row_of(const RelationalSum& call, int64_t edge, int64_t low) {
  for (int64_t high = call.rows; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    (call.start[middle] <= edge ? low : high) = middle;
  }
  return low;
}

__global__ void __launch_bounds__(kThreads) relational_sum(RelationalSum call) {
  int64_t begin = global_warp() * kRun, row = 0;
  const int64_t last = begin + kRun < call.edges ? begin + kRun : call.edges;
  while (begin < last) {
    if (call.start[row + 1] <= begin) ++row;
    if (call.start[row + 1] <= begin) row = row_of(call, begin, row);
    const int64_t end = call.start[row + 1] < last ? call.start[row + 1] : last;
    for (int64_t column = lane_id(); column < call.dim; column += kColumns * kLanes) {
      float sums[kColumns] = {};
      for (int64_t edge = begin; edge < end; ++edge) {
        const float* a = call.left + call.first[edge] * call.dim + column;
        const float* b = call.right + call.second[edge] * call.dim + column;
        const float weight = call.weight[edge];
        KG_UNROLLED (i, kColumns) {
          if (column + i * kLanes < call.dim) sums[i] += weight * a[i * kLanes] * b[i * kLanes];
        }
      }
      KG_UNROLLED (i, kColumns) {
        const int64_t place = column + i * kLanes;
        if (place < call.dim) atomicAdd(call.out + row * call.dim + place, sums[i]);
      }
    }
    begin = end;
  }
}

}  // namespace

void run(const RelationalSum& call, Context& context) {
  fill_zero(context, call.out, call.rows * call.dim);
  launch(context, relational_sum, warp_each(ceil_div(call.edges, kRun)), call);
}

}  // namespace kgalign::cuda
