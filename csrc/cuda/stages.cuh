// Brings a product's factors from packed matrices to shared memory, through a ring of stages.
#pragma once

#include <utility>

#include "cuda/hopper.cuh"
#include "cuda/tiles.cuh"

namespace kgalign::cuda {

// A packed matrix as the factor of a product. `outer` runs along the product's rows or columns.
// Kernels take it as a __grid_constant__.
struct Factor {
  SliceMap map;
  const uint4* data;
  int outer_stride, depth_stride;  // in planes of a block, which are kPlaneWords each

  Factor() = default;

  // The depth is the matrix's columns, or its rows if `transposed`. A tile has `blocks` of it.
  Factor(const Context& context, const Packed& matrix, bool transposed = false,
         int blocks = kTileBlocks)
      : data(matrix.data),
        outer_stride(matrix.column_blocks * matrix.planes),
        depth_stride(matrix.planes) {
    if (transposed) std::swap(outer_stride, depth_stride);
    map = map_slices(context, matrix.data, blocks, uint64_t{kPlaneWords} * outer_stride,
                     transposed ? 16 : 8, transposed ? 8 : 16);
  }
};

// A factor from some block on.
struct Corner {
  const Factor& factor;
  int64_t outer_block, depth_block = 0;
};

// What a block multiplies: one tile of `a` by `tiles` tiles of `b`, over `depth` blocks.
struct Course {
  Corner a, b;
  int tiles, depth;
  const float2* terms = nullptr;  // one for each column of `b`, or null
  int stride = 1;                 // in tiles, from one tile of `b` to the next
};

// How a kernel uses shared memory for its products.
struct Staging {
  int bytes;
  // The whole first factor stays for the sweep. That halves the reads from the L2 cache, which
  // can't keep up with the tensor cores otherwise.
  bool resident;
};

// A word's place when a block's second and third 8 x 8 matrices are exchanged.
KG_DEVICE int crossed(int word) { return word % 8 + (word & 8) * 2 + (word & 16) / 2; }

// A block has kGroups groups of warps. They share the first factor, and each takes kWidth blocks
// of the second. The whole block calls every function.
template <int kPlanes, int kWidth, int kGroups, bool kTransposeA, bool kTransposeB>
class Stages {
 public:
  // A slice is one plane of one block of depth: [outer block][outer half][depth half][8] words.
  static constexpr int kSliceA = kTileBlocks * kPlaneWords,
                       kSliceB = kGroups * kWidth * kPlaneWords;
  static constexpr int kSlices = 2;                // of each factor in a stage
  static constexpr int kStep = kSlices / kPlanes;  // blocks of depth in a stage

  // `extra` bytes follow for the kernel's own use. With no `depth`, nothing is resident.
  static Staging staging(const Context& context, int depth = 0, int extra = 0) {
    const auto bytes = [](int stages, int64_t a_slices) -> int64_t {
      return (kArrivalWords + stages * (kTermWords + kSlices * kSliceB) + a_slices * kSliceA) *
             sizeof(uint4);
    };
    const int room = shared_bytes_each(context, 2 / kGroups) - extra;
    const int stages =
        bytes(kHopperStages, kHopperStages * kSlices) <= room ? kHopperStages : kLeastStages;
    const int64_t whole = bytes(stages, int64_t{depth} * kPlanes);
    if (depth && whole <= room) return {int(whole), true};
    return {int(bytes(stages, stages * kSlices)), false};
  }

  // Starts to fill all the stages but one.
  KG_DEVICE Stages(const Course& course, bool resident)
      : course_(course),
        resident_(resident),
        a_(course.a),
        b_(course.b),
        leads_(uniform(warp_id()) == 0) {
    if (on_hopper() && leads_ && elected()) {
      KG_UNROLLED (i, kHopperStages) arrivals()[i].open();
      Arrival::publish();
    }
#pragma unroll 1
    for (int i = 1; i < count(); ++i) fetch();
    if (on_hopper()) __syncthreads();
  }

  // Every thread has passed a barrier since it last waited.
  KG_DEVICE ~Stages() {
    if (on_hopper() && leads_ && elected()) {
      KG_UNROLLED (i, kHopperStages) arrivals()[i].close();
    }
  }

  // Starts to fill the stage before the one in hand, which everyone must have finished with.
  KG_DEVICE void fetch() {
    if (next_tile_ < course_.tiles) {
      const int blocks = min(course_.depth - next_at_, kStep);
      const bool with_a = !resident_ || next_tile_ == 0, last = next_at_ + kStep >= course_.depth;
      const float2* from = course_.terms + int64_t{next_tile_} * course_.stride * kTile;
      const Parts parts{blocks * kPlanes, with_a, a_stage(next_stage_, next_at_),
                        b_stage(next_stage_),
                        last && course_.terms ? reinterpret_cast<const uint4*>(from) : nullptr};
      on_hopper() ? order(parts) : copy(parts);
      a_.advance(0, kStep), b_.advance(0, kStep), next_at_ += kStep;
      if (last) {
        a_.advance(0, -next_at_), b_.advance(course_.stride * kWidth, -next_at_);
        next_at_ = 0, ++next_tile_;
      }
      next_stage_ = next_stage_ + 1 == count() ? 0 : next_stage_ + 1;
    }
    if (!on_hopper()) commit_copies();
  }

  // For the stage in hand. Except on Hopper, a barrier must follow.
  KG_DEVICE void wait() const {
    on_hopper() ? arrivals()[stage_].wait(parity_) : wait_for_copies<kLeastStages - 2>();
  }

  KG_DEVICE void advance() {
    if (++stage_ == count()) stage_ = 0, parity_ ^= 1;
  }

  // The slices in hand, which are those from block `at` of the depth.
  KG_DEVICE const uint4* a(int at) const { return a_stage(stage_, at); }
  KG_DEVICE const uint4* b() const { return b_stage(stage_); }

  // They arrive with the tile's last stage.
  static KG_DEVICE uint4* terms(int tile) {
    return shared_memory<uint4>() + kArrivalWords + tile % count() * kTermWords;
  }

 private:
  // As many as fit twice on an A100, or for two groups, once on any GPU and once on an H100.
  static constexpr int kLeastStages = kGroups == 1 ? 4 : 3;
  static constexpr int kHopperStages = kGroups == 1 ? 4 : 6;
  static constexpr int kArrivalWords = 8;  // which keeps the slices on the engine's 128 bytes
  static constexpr int kTermWords = kGroups == 1 ? kTile / 2 : 0;

  static KG_DEVICE int count() { return on_hopper() ? kHopperStages : kLeastStages; }
  static KG_DEVICE Arrival* arrivals() { return shared_memory<Arrival>(); }
  static KG_DEVICE uint4* b_stage(int stage) {
    return terms(0) + count() * kTermWords + stage * kSlices * kSliceB;
  }
  KG_DEVICE uint4* a_stage(int stage, int at) const {
    return b_stage(count()) + (resident_ ? at * kPlanes : stage * kSlices) * kSliceA;
  }

  // Reads a factor of kBlocks outer blocks. Without the engine, each warp keeps to one slice.
  template <bool kTransposed, int kBlocks>
  class Reader {
   public:
    KG_DEVICE explicit Reader(const Corner& corner)
        : factor_(corner.factor),
          block_(corner.outer_block * factor_.outer_stride +
                 corner.depth_block * factor_.depth_stride) {
      const int own = block_ + own_block() * factor_.outer_stride + slice_offset(own_slice());
      from_ = unhoisted(factor_.data + int64_t{own} * kPlaneWords + lane_id());
    }

    KG_DEVICE void advance(int outer_blocks, int depth_blocks) {
      const int blocks = outer_blocks * factor_.outer_stride + depth_blocks * factor_.depth_stride;
      block_ += blocks, from_ += int64_t{blocks} * kPlaneWords;
    }

    KG_DEVICE void order(Arrival& arrival, uint4* stage, int slice) const {
      arrival.copy_slice(stage + slice * kBlocks * kPlaneWords, factor_.map,
                         block_ + slice_offset(slice));
    }

    KG_DEVICE void copy(uint4* stage) const {
      constexpr int kApart = 4 * kGroups / kSlices;  // from one of a warp's blocks to the next
      // Where a stride is a constant, it saves the registers of its multiples.
      const int64_t apart =
          int64_t{kApart * kPlaneWords} * (kTransposed ? kPlanes : factor_.outer_stride);
      stage += (own_slice() * kBlocks + own_block()) * kPlaneWords +
               (kTransposed ? lane_id() : crossed(lane_id()));
      KG_UNROLLED (i, (kBlocks + kApart - 1) / kApart) {
        if ((i + 1) * kApart > kBlocks && i * kApart + own_block() >= kBlocks) break;
        copy_async(stage + i * kApart * kPlaneWords, from_ + i * apart);
      }
    }

   private:
    KG_DEVICE int slice_offset(int slice) const {
      return slice / kPlanes * factor_.depth_stride + slice % kPlanes;
    }

    const Factor& factor_;
    int block_;          // of the next stage, for the engine
    const uint4* from_;  // this thread's first word of it
  };

  static KG_DEVICE int own_slice() { return warp_id() % kSlices; }
  static KG_DEVICE int own_block() { return warp_id() / kSlices; }

  // What a stage is to get.
  struct Parts {
    int slices;
    bool with_a;         // It may be there already.
    uint4 *a, *b;        // where to
    const uint4* terms;  // where from, or null
  };

  KG_DEVICE void order(const Parts& parts) const {
    if (!leads_ || !elected()) return;
    Arrival& arrival = arrivals()[next_stage_];
    arrival.expect(parts.slices * (kSliceB + (parts.with_a ? kSliceA : 0)) +
                   (parts.terms ? kTermWords : 0));
    KG_UNROLLED (slice, kSlices) {
      if (slice >= kPlanes && slice >= parts.slices) break;
      if (parts.with_a) a_.order(arrival, parts.a, slice);
      b_.order(arrival, parts.b, slice);
    }
    if (parts.terms) arrival.copy(terms(next_tile_), parts.terms, kTermWords);
  }

  KG_DEVICE void copy(const Parts& parts) const {
    if (own_slice() < parts.slices) {
      if (parts.with_a) a_.copy(parts.a);
      b_.copy(parts.b);
    }
    if (parts.terms && int(threadIdx.x) < kTermWords) {
      copy_async(terms(next_tile_) + threadIdx.x, parts.terms + threadIdx.x);
    }
  }

  const Course& course_;
  const bool resident_;
  Reader<kTransposeA, kTileBlocks> a_;
  Reader<kTransposeB, kGroups * kWidth> b_;
  const bool leads_;                                  // This warp gives the engine its orders.
  int stage_ = 0, parity_ = 0;                        // in hand
  int next_stage_ = 0, next_tile_ = 0, next_at_ = 0;  // to fetch
};

}  // namespace kgalign::cuda
