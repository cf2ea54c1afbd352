// Radix selection among candidates.
#pragma once

#include "cuda/elements.cuh"
#include "cuda/warp.cuh"

namespace kgalign::cuda {

// A score and a key in one integer. A better candidate is larger, no two are equal, and none is 0.
using Candidate = unsigned long long;

KG_DEVICE uint32_t ordered_bits(float score) {
  const uint32_t bits = __float_as_uint(score);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}

KG_DEVICE float from_ordered_bits(uint32_t bits) {
  return __uint_as_float(bits >> 31 ? bits & 0x7FFFFFFFu : ~bits);
}

KG_DEVICE Candidate make_candidate(float score, uint32_t key) {
  return Candidate{ordered_bits(score)} << 32 | ~key;
}

KG_DEVICE float score_of(Candidate candidate) { return from_ordered_bits(candidate >> 32); }
KG_DEVICE uint32_t key_of(Candidate candidate) { return ~static_cast<uint32_t>(candidate); }

// Calls body(candidate) for one of `stride` threads' share of a list, with four loads in flight.
template <class Body>
KG_DEVICE void for_each_listed(const Candidate* list, unsigned count, unsigned first, int stride,
                               Body body) {
  for (; first < count; first += 4 * stride) {
    Candidate loaded[4];
    KG_UNROLLED (i, 4) loaded[i] = first + i * stride < count ? list[first + i * stride] : 0;
    KG_UNROLLED (i, 4) {
      if (loaded[i]) body(loaded[i]);
    }
  }
}

constexpr int kBins = 256;

// A value that exactly k candidates reach, found a byte at a time from the top. The whole block
// takes part if kWholeBlock, and otherwise one warp. visit(body) shows each candidate to one
// thread, and there are at least k. `bins` is shared memory.
template <bool kWholeBlock, class Visit>
KG_DEVICE Candidate find_cutoff(Visit visit, int k, int* bins) {
  const auto synchronize = [] {
    if constexpr (kWholeBlock) {
      __syncthreads();
    } else {
      __syncwarp();
    }
  };
  const int rank = kWholeBlock ? threadIdx.x : lane_id(), size = kWholeBlock ? blockDim.x : kLanes;
  Candidate prefix = 0;
  for (int shift = 56; shift >= 0; shift -= 8) {
    for (int bin = rank; bin < kBins; bin += size) bins[bin] = 0;
    synchronize();
    visit([&](Candidate candidate) {
      const Candidate digit = (candidate ^ prefix) >> shift;
      if (digit < kBins) atomicAdd(bins + digit, 1);
    });
    synchronize();
    // Each warp finds the k-th candidate's bin for itself. Lane 0 has the eight highest.
    const int top = kBins - 1 - 8 * lane_id();
    int counts[8], own = 0;
    KG_UNROLLED (i, 8) own += counts[i] = bins[top - i];
    synchronize();
    int above = scan_lanes(own) - own, digit = 0, wanted = 0, present = 0;
    KG_UNROLLED (i, 8) {
      if (above < k && k <= above + counts[i]) {
        digit = top - i, wanted = k - above, present = counts[i];
      }
      above += counts[i];
    }
    const int finder = __ffs(__ballot_sync(kAllLanes, present)) - 1;
    prefix |= Candidate(__shfl_sync(kAllLanes, digit, finder)) << shift;
    k = __shfl_sync(kAllLanes, wanted, finder);
    if (k == __shfl_sync(kAllLanes, present, finder)) break;
  }
  return prefix;
}

// A warp moves the best k of a longer list to its front, and returns their cutoff.
KG_DEVICE Candidate keep_best(Candidate* list, int count, int k, int* bins) {
  const Candidate cutoff = find_cutoff<false>(
      [&](auto body) { for_each_listed(list, count, lane_id(), kLanes, body); }, k, bins);
  for (int first = lane_id(), kept = 0; kept < k; first += 4 * kLanes) {
    Candidate loaded[4];
    KG_UNROLLED (i, 4) loaded[i] = first + i * kLanes < count ? list[first + i * kLanes] : 0;
    __syncwarp();
    KG_UNROLLED (i, 4) {
      const bool keep = loaded[i] && loaded[i] >= cutoff;
      const unsigned keepers = __ballot_sync(kAllLanes, keep);
      if (keep) list[kept + __popc(keepers & ((1u << lane_id()) - 1))] = loaded[i];
      kept += __popc(keepers);
    }
  }
  return cutoff;
}

// The shared memory of the two functions below, which the whole block calls in turn.
constexpr size_t kSelectBytes = (kBins + 2) * sizeof(int);

template <class Visit>
KG_DEVICE Candidate find_block_cutoff(Visit visit, int k) {
  return find_cutoff<true>(visit, k, shared_memory<int>());
}

// Calls take(number, candidate) for those that reach `cutoff`, numbered in any order, and returns
// their count after a barrier.
template <class Visit, class Take>
KG_DEVICE int number_reaching(Visit visit, Candidate cutoff, Take take) {
  int* count = shared_memory<int>() + kBins;
  if (threadIdx.x == 0) *count = 0;
  __syncthreads();
  visit([&](Candidate candidate) {
    if (candidate >= cutoff) take(atomicAdd(count, 1), candidate);
  });
  __syncthreads();
  const int total = *count;
  __syncthreads();  // before a later call resets it
  return total;
}

}  // namespace kgalign::cuda
