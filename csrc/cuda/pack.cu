// A block packs eight rows. Each warp measures one, and then eight adjacent threads write each
// 8 x 8 matrix, reading the rows again from cache.
#include "cuda/packed.cuh"
#include "cuda/warp.cuh"

namespace kgalign::cuda {
namespace {

KG_DEVICE int64_t source_row(const PackJob& job, int64_t row) {
  if (row >= job.rows) return -1;
  const int64_t source = job.index ? job.index[row] : row;
  return source < job.source_rows ? source : -1;
}

// The centre is the median of three keys in each column. One outlier can't move it, and unlike a
// mean it leaves small integers exact, so that equal distances stay equal.
template <class A>
KG_DEVICE Quad read(const PackJobs& call, const PackJob& job, int64_t row, int column) {
  if (row < 0) return {};
  Quad x = A::load(job.source, row, column, call.dim);
  if (call.scaling == Scaling::kCentred) {
    const PackJob& keys = call.jobs[0];
    Quad k[3];
    KG_UNROLLED (j, 3) k[j] = A::load(keys.source, (keys.rows - 1) * j / 2, column, call.dim);
    KG_UNROLLED (i, 4) {
      x[i] -= fmaxf(fminf(k[0][i], k[1][i]), fminf(fmaxf(k[0][i], k[1][i]), k[2][i]));
    }
  }
  return x;
}

// Writes a row's terms, and returns what to multiply it by.
template <class A>
KG_DEVICE float measure(const PackJobs& call, const PackJob& job, int64_t row) {
  const int64_t source = source_row(job, row);
  float largest = 0.0f, squares = 0.0f;
#pragma unroll 4
  for (int column = 4 * lane_id(); column < call.dim; column += 4 * kLanes) {
    const Quad x = read<A>(call, job, source, column);
    KG_UNROLLED (i, 4) largest = fmaxf(largest, fabsf(x[i]));
    squares = dot(x, x, squares);
  }
  squares = reduce_lanes(squares);
  float2 terms;
  float scale;
  if (call.scaling == Scaling::kUnit) {
    terms = {1.0f / fmaxf(sqrtf(squares), kMinNorm), sqrtf(squares)};
    scale = terms.x * kUnitLength;
  } else {
    // The largest value lands in [2^10, 2^11), which leaves 35 bits below it.
    const uint32_t exponent = max(__float_as_uint(reduce_lanes<Max>(largest)) >> 23, 11u) - 10;
    scale = __uint_as_float((254 - exponent) << 23);
    const float bias = job.bias && source >= 0 ? job.bias[source] : 0.0f;
    terms = {__uint_as_float(exponent << 23),
             call.scaling == Scaling::kCentred ? -squares : bias + 0.0f};
  }
  if (lane_id() == 0) job.terms[row] = source < 0 ? float2{0.0f, -INFINITY} : terms;
  return scale;
}

template <class A>
__global__ void __launch_bounds__(kThreads) pack_rows(const __grid_constant__ PackJobs call) {
  const PackJob& job = call.jobs[blockIdx.y];
  const int64_t first = int64_t{blockIdx.x} * kWarps;
  if (first >= round_up(job.rows, kTile)) return;
  float* scales = shared_memory<float>();
  const float measured = measure<A>(call, job, first + warp_id());
  if (lane_id() == 0) scales[warp_id()] = measured;
  __syncthreads();

  const int row = threadIdx.x % 8;
  const int64_t source = source_row(job, first + row);
  const float scale = scales[row];
  for (int octet = threadIdx.x / 8; octet < 2 * job.out.column_blocks; octet += kThreads / 8) {
    const Quad a = read<A>(call, job, source, 8 * octet);
    const Quad b = read<A>(call, job, source, 8 * octet + 4);
    uint4 high, low;
    split(a[0] * scale, a[1] * scale, high.x, low.x);
    split(a[2] * scale, a[3] * scale, high.y, low.y);
    split(b[0] * scale, b[1] * scale, high.z, low.z);
    split(b[2] * scale, b[3] * scale, high.w, low.w);
    uint4* to = job.out.block(first / kBlock, octet / 2) + octet % 2 * 16 + first % kBlock + row;
    to[0] = high;
    if (job.out.planes == 2) to[kPlaneWords] = low;
  }
}

}  // namespace

void pack(const PackJobs& call, Context& context) {
  const auto& [a, b, c] = call.jobs;
  Shape shape = warp_each(round_up(std::max({a.rows, b.rows, c.rows}), kTile), kReduceBytes);
  shape.grid.y = c.rows ? 3 : 2;
  with_access(call.dtype, aligned(call.dim, a.source, b.source, c.source),
              [&](auto access) { launch(context, pack_rows<decltype(access)>, shape, call); });
}

}  // namespace kgalign::cuda
