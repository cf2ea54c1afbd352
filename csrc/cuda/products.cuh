// Products of packed matrices on the tensor cores, a tile at a time, handed to an epilogue in
// registers.
#pragma once

#include "cuda/stages.cuh"

namespace kgalign::cuda {

template <int kPlanes, int kWidth = kTileBlocks, int kGroups = 1, bool kTransposeA = false,
          bool kTransposeB = false>
class Tiles {
 public:
  using Ring = Stages<kPlanes, kWidth, kGroups, kTransposeA, kTransposeB>;

  // Calls epilogue(tile, sums, its terms in shared memory) for each tile of the course. The next
  // stages load during the products and the epilogue.
  template <class Epilogue>
  static KG_DEVICE void sweep(const Course& course, bool resident, Epilogue epilogue) {
    const int own_part = kGroups == 1 ? 0 : uniform(warp_id() / 4) * kWidth * kPlaneWords;
    Ring ring(course, resident);
    for (int tile = 0; tile < course.tiles; ++tile) {
      Sums<kWidth> sums{};
#pragma unroll 1
      for (int at = 0; at < course.depth; at += kStep, ring.advance()) {
        const uint4 *a = ring.a(at), *b = ring.b() + own_part;
        ring.wait();
        if (on_hopper()) {
          start_products<kStep>(group_factor(a), group_factor(b), course.depth - at, sums);
          wait_for_products<1>(sums.values);
        }
        __syncthreads();  // This stage has arrived, and everyone has finished with the one before.
        ring.fetch();
        KG_UNROLLED (i, kStep) {
          if (on_hopper() || (i > 0 && at + i >= course.depth)) break;
          multiply(a + i * kPlanes * kSliceA, b + i * kPlanes * kSliceB, sums);
        }
      }
      wait_for_products<0>(sums.values);
      epilogue(tile, sums, reinterpret_cast<const float2*>(ring.terms(tile)));
    }
  }

 private:
  static constexpr int kStep = Ring::kStep, kSliceA = Ring::kSliceA, kSliceB = Ring::kSliceB;
  // A product's terms are high * high, then low * high and high * low.
  static constexpr int kTerms = 2 * kPlanes - 1, kHalf = kSliceA / 2;

  // Up to kBlocks of depth. A branch inside a batch would make the compiler wait for each product.
  template <int kBlocks>
  static KG_DEVICE void start_products(GroupFactor a, GroupFactor b, int blocks,
                                       Sums<kWidth>& sums) {
    if constexpr (kBlocks > 1) {
      if (blocks < kBlocks) return start_products<kBlocks - 1>(a, b, blocks, sums);
    }
    open_products();
    KG_UNROLLED (i, kBlocks)
      KG_UNROLLED (term, kTerms)
        KG_UNROLLED (m, 2) {
          group_multiply_add<kTransposeA, kTransposeB>(
              sums.values[m], a + (i * kPlanes + term % 2) * kSliceA + m * kHalf,
              b + (i * kPlanes + term / 2) * kSliceB);
        }
    commit_products();
  }

  // One block of depth, by one warp.
  static KG_DEVICE void multiply(const uint4* a, const uint4* b, Sums<kWidth>& sums) {
    // mma takes A's four matrices with the outer half varying fastest, and B's with the depth half.
    a += warp_id() % 4 * kPlaneWords + crossed(lane_id());
    b += lane_id();
    uint32_t rows[2][kPlanes][4], columns[2][kPlanes][4];
    KG_UNROLLED (m, 2) {
      KG_UNROLLED (p, kPlanes) load_matrices<kTransposeA>(rows[m][p], a + p * kSliceA + m * kHalf);
    }
    // Two blocks at a time, so that eight products stand between two that share their sums.
    KG_UNROLLED (pair, (kWidth + 1) / 2) {
      const int blocks = 2 * pair + 1 < kWidth ? 2 : 1;
      KG_UNROLLED (n, blocks) {
        KG_UNROLLED (p, kPlanes) {
          load_matrices<kTransposeB>(columns[n][p], b + p * kSliceB + (2 * pair + n) * kPlaneWords);
        }
      }
      KG_UNROLLED (term, kTerms)
        KG_UNROLLED (m, 2)
          KG_UNROLLED (n, 2 * blocks) {
            const uint32_t* column = columns[n / 2][term / 2] + n % 2 * 2;
            multiply_add(sums.values[m][4 * pair + n], rows[m][term % 2], column[0], column[1]);
          }
    }
  }
};

// The staging and the shape of a KG_TILE_KERNEL.
inline Staging tile_staging(const Context& context, int planes, int depth, int extra = 0) {
  return (planes == 1 ? Tiles<1>::Ring::staging : Tiles<2>::Ring::staging)(context, depth, extra);
}

inline Shape tile_shape(Staging staging, int64_t x, int y = 1, int extra = 0) {
  return {dim3(x, y), kTileThreads, size_t(staging.bytes + extra)};
}

}  // namespace kgalign::cuda
