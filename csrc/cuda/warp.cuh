// Loops and reductions over a warp or a block. Every thread of it must take part.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/ptx.cuh"

namespace kgalign::cuda {

constexpr int kLanes = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFFu;

// The block of most kernels.
constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kLanes;

KG_DEVICE int lane_id() { return threadIdx.x % kLanes; }
KG_DEVICE int warp_id() { return threadIdx.x / kLanes; }
KG_DEVICE int64_t global_thread() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }
KG_DEVICE int64_t global_warp() { return global_thread() / kLanes; }
KG_DEVICE int64_t total_warps() { return int64_t{gridDim.x} * kWarps; }

inline Shape warp_each(int64_t items, size_t shared_bytes = 0) {
  return {dim3(ceil_div(items, kWarps)), kThreads, shared_bytes};
}

// A warp calls body(column, load(column)), with four loads in flight in each lane.
template <class Load, class Body>
KG_DEVICE void for_each_column(int dim, Load load, Body body) {
  for (int first = lane_id(); first < dim; first += 4 * kLanes) {
    decltype(load(0)) values[4] = {};
    KG_UNROLLED (i, 4) {
      if (first + i * kLanes < dim) values[i] = load(first + i * kLanes);
    }
    KG_UNROLLED (i, 4) {
      if (first + i * kLanes < dim) body(first + i * kLanes, values[i]);
    }
  }
}

struct Sum {
  template <class T>
  KG_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Max {
  KG_DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Every lane gets the result of its group of `width` adjacent lanes, or of every `step`-th of them.
template <class Operation = Sum, class T>
KG_DEVICE T reduce_lanes(T value, int width = kLanes, int step = 1) {
#pragma unroll
  for (int offset = kLanes / 2; offset >= step; offset /= 2) {
    if (offset < width) value = Operation{}(value, __shfl_xor_sync(kAllLanes, value, offset));
  }
  return value;
}

// The sum over this lane and the lower lanes of its group.
KG_DEVICE int scan_lanes(int value, int width = kLanes) {
#pragma unroll
  for (int offset = 1; offset < width; offset *= 2) {
    const int lower = __shfl_up_sync(kAllLanes, value, offset);
    if (lane_id() % width >= offset) value += lower;
  }
  return value;
}

// Sums kCount values over the warp in about kCount shuffles instead of 5 kCount, by halving the
// values that a lane holds at each step. Lane l gets the sum of value l * kCount / 32.
template <int kCount, int kWidth = kLanes>
KG_DEVICE float scatter_sums(const float (&values)[kCount]) {
  if constexpr (kCount == 1) {
    return reduce_lanes(values[0], kWidth);
  } else {
    const bool upper = lane_id() & kWidth / 2;
    float halved[kCount / 2];
    KG_UNROLLED (i, kCount / 2) {
      const float low = values[i], high = values[i + kCount / 2];
      halved[i] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, kWidth / 2);
    }
    return scatter_sums<kCount / 2, kWidth / 2>(halved);
  }
}

// Every thread gets the result over the same lane of all warps.
constexpr size_t kReduceBytes = kThreads * sizeof(float);
template <class Operation = Sum>
KG_DEVICE float reduce_warps(float value) {
  float* values = shared_memory<float>();
  values[threadIdx.x] = value;
  __syncthreads();
  value = values[lane_id()];
#pragma unroll
  for (int warp = 1; warp < kWarps; ++warp) {
    value = Operation{}(value, values[warp * kLanes + lane_id()]);
  }
  __syncthreads();
  return value;
}

// Adds one value a warp to `total`, with one atomic a block.
KG_DEVICE void add_warp_values(float* total, float value) {
  value = reduce_warps(value);
  if (threadIdx.x == 0) atomicAdd(total, value);
}

}  // namespace kgalign::cuda
