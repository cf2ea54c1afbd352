// Scores of a few queries, in one read of the keys. Factors go from global memory to the tensor
// cores, split on the way into two TF32 values, which need no scaling. A block takes 32 keys, and
// its warps share out the depth, so that even a small search spreads over the device.
#include "cuda/scores.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kKeys = 32, kDepthWarps = 4;
constexpr int kPaddedKeys = kKeys + 4;  // against bank conflicts

// A lane's four columns of one row. A product's terms may come in any order, so they serve as its
// part of two steps of depth.
struct Split {
  uint32_t planes[2][4];

  template <class A>
  KG_DEVICE void load(const void* matrix, int64_t row, int64_t rows, int column, int dim) {
    const Quad quad = A::load(matrix, int(min(row, rows - 1)), column, dim);
    KG_UNROLLED (i, 4) {
      planes[0][i] = (__float_as_uint(quad[i]) + 0x1000u) & 0xFFFFE000u;
      planes[1][i] = __float_as_uint(quad[i] - __uint_as_float(planes[0][i]));
    }
  }
};

// A block takes 8 * kOctets queries.
template <class A, int kOctets>
__global__ void __launch_bounds__(kDepthWarps* kLanes) score_keys(Search call, Strip strip) {
  constexpr int kQueries = 8 * kOctets;
  constexpr int kTerms = sizeof(typename A::Packet) == sizeof(Quad) ? 3 : 1;  // 16 bits fit in one
  const unsigned groups = ceil_div(call.num_queries, kQueries);
  const int first_query = blockIdx.x % groups * kQueries, dim = call.dim;
  const int64_t first_key = int64_t{blockIdx.x / groups} * kKeys;
  const int row = lane_id() / 4, member = lane_id() % 4;

  float sums[kOctets][2][4] = {};
#pragma unroll(kOctets == 1 ? 2 : 1)
  for (int first = 16 * warp_id(); first < dim; first += 16 * kDepthWarps) {
    const int column = first + 4 * member;
    Split keys[4], queries[kOctets];
    KG_UNROLLED (k, 4) {
      keys[k].load<A>(call.keys, first_key + 8 * k + row, call.num_keys, column, dim);
    }
    KG_UNROLLED (q, kOctets) {
      queries[q].template load<A>(call.queries, first_query + 8 * q + row, call.num_queries, column,
                                  dim);
    }
    KG_UNROLLED (pass, 2 * kTerms) {
      const int at = pass / kTerms * 2, term = pass % kTerms;
      KG_UNROLLED (m, 2) {
        const uint32_t* top = keys[2 * m].planes[term % 2] + at;
        const uint32_t* bottom = keys[2 * m + 1].planes[term % 2] + at;
        const uint32_t a[4] = {top[0], bottom[0], top[1], bottom[1]};
        KG_UNROLLED (q, kOctets) {
          const uint32_t* b = queries[q].planes[term / 2] + at;
          multiply_add_tf32(sums[q][m], a, b[0], b[1]);
        }
      }
    }
  }

  auto* partials = shared_memory<float[kQueries][kPaddedKeys]>();
  KG_UNROLLED (q, kOctets) {
    KG_UNROLLED (e, 8) {
      partials[warp_id()][8 * q + 2 * member + e % 2][e / 2 * 8 + row] = sums[q][e / 4][e % 4];
    }
  }
  __syncthreads();
  const int64_t key = first_key + lane_id();
  const float bias = call.bias && key < call.num_keys ? call.bias[key] : 0.0f;
  const int count = min(kQueries, int(call.num_queries) - first_query);
  for (int q = warp_id(); q < count; q += kDepthWarps) {
    float sum = 0.0f;
    KG_UNROLLED (warp, kDepthWarps) sum += partials[warp][q][lane_id()];
    strip.row(first_query + q)[key] = sum + bias;
  }
}

}  // namespace

void score_directly(const Search& call, const Strip& strip, const Context& context) {
  const int queries = call.num_queries <= 8 ? 8 : call.num_queries <= 32 ? 32 : 64;
  const Shape shape{dim3(ceil_div(call.num_keys, kKeys) * ceil_div(call.num_queries, queries)),
                    kDepthWarps * kLanes, sizeof(float) * kDepthWarps * queries * kPaddedKeys};
  with_access(call.dtype, aligned(call.dim, call.queries, call.keys), [&](auto access) {
    using A = decltype(access);
    const auto kernel = queries == 8    ? score_keys<A, 1>
                        : queries == 32 ? score_keys<A, 4>
                                        : score_keys<A, 8>;
    launch(context, kernel, shape, call, strip);
  });
}

}  // namespace kgalign::cuda
