// Shares the rows of a sparse graph among warps. A hub, which would keep one warp busy long after
// the others had finished, is split among the warps of a block.
#pragma once

#include "cuda/warp.cuh"

namespace kgalign::cuda {

constexpr int kHubDegree = 96;  // Rows with more edges are hubs.

// One row, as one of the warps that work on it sees it.
template <bool kHub>
struct Row {
  int node, begin, end;

  // Calls body(first edge, number of edges) for this warp's batches of at most 32 edges.
  template <class Body>
  KG_DEVICE void for_each_batch(Body body) const {
    const int length = end - begin;
    const int size = kHub ? min(kLanes, (length + kWarps - 1) / kWarps) : kLanes;
    for (int64_t at = kHub ? warp_id() * size : 0; at < length; at += kHub ? kWarps * size : size) {
      body(begin + static_cast<int>(at), min(size, length - static_cast<int>(at)));
    }
  }

  // Calls body(load(edge)) for this thread's edges. kTeam adjacent lanes get the same ones.
  template <int kTeam, class Load, class Body>
  KG_DEVICE void for_each_edge(Load load, Body body) const {
    constexpr unsigned kStep = (kHub ? kThreads : kLanes) / kTeam;
    constexpr int kInFlight = kHub ? 4 : 1;
    const unsigned last = end - 1;
    for (unsigned edge = begin + (kHub ? threadIdx.x : lane_id()) / kTeam; edge < last + 1;
         edge += kInFlight * kStep) {
      decltype(load(0)) loaded[kInFlight];
      KG_UNROLLED (i, kInFlight) loaded[i] = load(min(edge + i * kStep, last));
      KG_UNROLLED (i, kInFlight) {
        if (edge + i * kStep <= last) body(loaded[i]);
      }
    }
  }

  // Combines the same lane of every warp that works on the row.
  template <class Operation = Sum>
  KG_DEVICE float across_warps(float value) const {
    return kHub ? reduce_warps<Operation>(value) : value;
  }

  // Combines the same member of every team.
  template <int kTeam, class Operation = Sum>
  KG_DEVICE float across_teams(float value) const {
    return across_warps<Operation>(reduce_lanes<Operation>(value, kLanes, kTeam));
  }

  KG_DEVICE bool first_warp() const { return !kHub || warp_id() == 0; }
};

// Each row is visited once for each of `parts` (ranges of columns, say). The first blocks of the
// grid take the hubs, which lead `order`, so the longest jobs start first. The rest go a part at
// a time, so that what a part reads stays in the L2 cache.
struct Rows {
  const int32_t* start;  // [nodes + 1]
  const int32_t* order;  // [nodes], longest row first
  int nodes, parts, hub_blocks, other_blocks;

  Rows(const Context& context, const int32_t* start, const int32_t* order, int64_t nodes,
       int64_t edges, int parts, int64_t rows_per_warp)
      : start(start), order(order), nodes(nodes), parts(parts) {
    const int64_t device = multiprocessors(context);
    hub_blocks = std::min({nodes, edges / (kHubDegree + 1), 4 * device});
    other_blocks = std::max(ceil_div(nodes, kWarps * rows_per_warp),
                            std::min(ceil_div(nodes, kWarps), 4 * device));
  }

  Shape shape() const {
    return {dim3((hub_blocks + other_blocks) * parts), kThreads, kReduceBytes};
  }

  KG_DEVICE int after_hubs() const { return blockIdx.x - hub_blocks * parts; }
  KG_DEVICE int part() const {
    return after_hubs() < 0 ? blockIdx.x % parts : after_hubs() / other_blocks;
  }

  template <class Body>
  KG_DEVICE void for_each(Body body) const {
    if (after_hubs() < 0) {
      for (int64_t rank = blockIdx.x / parts; rank < nodes; rank += hub_blocks) {
        const Row<true> row = at<true>(rank);
        if (row.end - row.begin <= kHubDegree) break;
        body(row);
      }
    } else {
      for (int64_t rank = after_hubs() % other_blocks * kWarps + warp_id(); rank < nodes;
           rank += other_blocks * kWarps) {
        const Row<false> row = at<false>(rank);
        if (row.end - row.begin <= kHubDegree) body(row);
      }
    }
  }

  template <bool kHub>
  KG_DEVICE Row<kHub> at(int64_t rank) const {
    const int node = order[rank];
    return {node, start[node], start[node + 1]};
  }
};

}  // namespace kgalign::cuda
