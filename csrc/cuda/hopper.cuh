// What only sm_90a has: a group of four warps multiplies straight from shared memory (wgmma), and
// a copy engine fills that memory (TMA), both in the background. Elsewhere these functions do
// nothing. The host harness replaces this file.
#pragma once

#include <cuda.h>

#include "cuda/launch.cuh"
#include "cuda/ptx.cuh"

namespace kgalign::cuda {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ constexpr bool on_hopper() { return true; }
#define KG_HOPPER_ASM(...) asm volatile(__VA_ARGS__)
#else
__device__ constexpr bool on_hopper() { return false; }
#define KG_HOPPER_ASM(...)
#endif

// These two enclose a batch of products.
__device__ __forceinline__ void open_products() {
  KG_HOPPER_ASM("wgmma.fence.sync.aligned;" :: : "memory");
}
__device__ __forceinline__ void commit_products() {
  KG_HOPPER_ASM("wgmma.commit_group.sync.aligned;" :: : "memory");
}

// Waits for all but the last kPending batches. Until then, their factors must stay as they are,
// and their sums can't be read.
template <int kPending, int kOctets>
__device__ __forceinline__ void wait_for_products(float (&sums)[2][kOctets][4]) {
  KG_HOPPER_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
  if constexpr (kPending == 0) {
#pragma unroll
    for (int i = 0; i < 8 * kOctets; ++i) {  // No read may move above the wait.
      KG_HOPPER_ASM("" : "+f"(sums[i / 4 / kOctets][i / 4 % kOctets][i % 4])::"memory");
    }
  }
}

// clang-format off
#define KG_SUMS_1(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define KG_SUMS_2(i) KG_SUMS_1(i), KG_SUMS_1(i + 1)
#define KG_SUMS_8(i) KG_SUMS_2(i), KG_SUMS_2(i + 2), KG_SUMS_2(i + 4), KG_SUMS_2(i + 6)
#define KG_NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define KG_NAMES_10 KG_NAMES_8 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define KG_NAMES_16 KG_NAMES_10 ", %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, " \
  "%52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define KG_NAMES_20 KG_NAMES_16 ", %64, %65, %66, %67, %68, %69, %70, %71, " \
  "%72, %73, %74, %75, %76, %77, %78, %79"
#define KG_WGMMA(columns, names, factors, transposes, ...)                           \
  KG_HOPPER_ASM("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 "       \
               "{" names "}, " factors ", 1, 1, 1, " transposes ";"                  \
               : __VA_ARGS__                                                         \
               : "l"(kOuterStride | a), "l"(kOuterStride | b),                       \
                 "n"(int{kTransposeA}), "n"(int{kTransposeB}))
// clang-format on

// Stands for a factor in shared memory, and like its pointer moves by words of 16 bytes. It holds
// the address and the 8 words to the next matrix in depth.
using GroupFactor = uint32_t;
__device__ __forceinline__ GroupFactor group_factor(const uint4* factor) {
  return shared_address(factor) % (1 << 18) / 16 | 8 << 16;
}

// Starts sums [64, 8 kOctets] += a [64, 16] b [16, 8 kOctets]. Warp w of the group holds 16 rows
// from 16 w, as in multiply_add. Each factor is 8 x 8 matrices, [outer / 8][depth / 8], whose rows
// run along the depth unless it is transposed.
template <bool kTransposeA, bool kTransposeB, int kOctets>
__device__ __forceinline__ void group_multiply_add(float (&sums)[kOctets][4], GroupFactor a,
                                                   GroupFactor b) {
  [[maybe_unused]] constexpr uint64_t kOuterStride = uint64_t{16} << 32;
  if constexpr (kOctets == 8) {
    KG_WGMMA(64, KG_NAMES_8, "%32, %33", "%34, %35", KG_SUMS_8(0));
  } else if constexpr (kOctets == 10) {
    KG_WGMMA(80, KG_NAMES_10, "%40, %41", "%42, %43", KG_SUMS_8(0), KG_SUMS_2(8));
  } else if constexpr (kOctets == 16) {
    KG_WGMMA(128, KG_NAMES_16, "%64, %65", "%66, %67", KG_SUMS_8(0), KG_SUMS_8(8));
  } else {
    static_assert(kOctets == 20);
    KG_WGMMA(160, KG_NAMES_20, "%80, %81", "%82, %83", KG_SUMS_8(0), KG_SUMS_8(8), KG_SUMS_2(16),
             KG_SUMS_2(18));
  }
}

// Tells the copy engine how to gather a slice: `blocks` blocks of 2 x 2 matrices, into the order
// that group_multiply_add reads. A kernel takes it as a __grid_constant__.
using SliceMap = CUtensorMap;

// The strides are in words of 16 bytes.
inline SliceMap map_slices(const Context& context, uint4* data, int blocks, uint64_t block_stride,
                           uint64_t outer_half_stride, uint64_t depth_half_stride) {
  SliceMap map{};
  if (attribute(context, cudaDevAttrComputeCapabilityMajor) != 9) return map;
  stream_of(context);  // The driver's own functions need a current device.
  static const auto encode = [] {
    void* function;
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, 0));
#else
    check(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, 0));
#endif
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  // The last dimension steps through the data a block at a time, so a slice can start at any.
  const cuuint32_t box[] = {64, 2, 2, cuuint32_t(blocks), 1}, steps[] = {1, 1, 1, 1, 1};
  const cuuint64_t sizes[] = {64, 2, 2, box[3], INT32_MAX};
  const cuuint64_t bytes[] = {16 * depth_half_stride, 16 * outer_half_stride, 16 * block_stride,
                              512};
  const CUresult status =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 5, data, sizes, bytes, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  check(static_cast<cudaError_t>(status));  // The runtime's codes are the driver's.
  return map;
}

// True in one lane. The compiler then knows that the engine gets each order once.
KG_DEVICE bool elected() {
  int chosen = 0;
  KG_HOPPER_ASM("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen;
}

// A word of shared memory that counts the engine's bytes as they arrive, in rounds (an mbarrier).
// One thread opens it, orders each round's copies and closes it. Any thread may wait.
struct Arrival {
  uint64_t state;

  KG_DEVICE void open() {
    KG_HOPPER_ASM("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(this)) : "memory");
  }
  // Shows the engine those that this thread has opened.
  static KG_DEVICE void publish() { KG_HOPPER_ASM("fence.proxy.async.shared::cta;" :: : "memory"); }
  KG_DEVICE void close() {
    KG_HOPPER_ASM("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // The round ends when its copies have brought this many words.
  KG_DEVICE void expect(int words) {
    KG_HOPPER_ASM(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(16 * words) : "memory");
  }

  KG_DEVICE void copy(uint4* to, const uint4* from, int words) {
    KG_HOPPER_ASM(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(from), "r"(16 * words), "r"(shared_address(this)) : "memory");
  }

  // `first` counts blocks of 32 words from the start of the map's data.
  KG_DEVICE void copy_slice(uint4* to, const SliceMap& map, int first) {
    KG_HOPPER_ASM(
        "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {0, 0, 0, 0, %2}], [%3];" ::"r"(shared_address(to)),
        "l"(&map), "r"(first), "r"(shared_address(this)) : "memory");
  }

  // For the end of the round whose number has this parity.
  KG_DEVICE void wait(int parity) {
    KG_HOPPER_ASM(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again; }" ::"r"(shared_address(this)),
        "r"(parity) : "memory");
  }
};

}  // namespace kgalign::cuda
