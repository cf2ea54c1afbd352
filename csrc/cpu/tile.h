// The register tile of a matrix product, which search and the contrastive losses share.
//
// Operands are 32-bit words, each holding kPack consecutive terms of the sum. A format says how to
// multiply and add them.
#pragma once

#include "cpu/simd.h"

namespace kgalign::KG_ISA {

// 24 of 32 registers, or 12 of 16, hold sums.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileRows = 8;
#else
constexpr int kTileRows = 4;
#endif
constexpr int kTileVectors = 3;
constexpr int kPanel = kTileVectors * kLanes;

struct Float32 {
  static constexpr int kPack = 1;
  using Sum = Floats;
  KG_INLINE Floats multiply_add(Words a, Words b, Floats sum) {
    return (Floats)a * (Floats)b + sum;
  }
};

#ifdef __AVX512BF16__
struct BFloat16 {
  static constexpr int kPack = 2;
  using Sum = Floats;
  KG_INLINE Floats multiply_add(Words a, Words b, Floats sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};
#endif

// Small integers. The broadcast operand is stored with kOffset added.
#ifdef __AVX512VNNI__
#define KG_HAS_QUANTIZED
struct Quantized {
  using Element = int8_t;
  static constexpr int kPack = 4, kOffset = 128, kLargest = 127;
  using Sum = Ints;
  KG_INLINE Ints multiply_add(Words a, Words b, Ints sum) {
    // With the intrinsic, GCC 12 copies every sum to another register and back.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};
#elif defined(__x86_64__)
#define KG_HAS_QUANTIZED
#define KG_HAS_INT16
struct Int16 {
  using Element = int16_t;
  static constexpr int kPack = 2, kOffset = 0, kLargest = 32767;
  using Sum = Ints;
  KG_INLINE Ints multiply_add(Words a, Words b, Ints sum) {
#ifdef __AVX2__
    sum = (Ints)_mm256_add_epi32((__m256i)sum, _mm256_madd_epi16((__m256i)a, (__m256i)b));
#else
    sum = (Ints)_mm_add_epi32((__m128i)sum, _mm_madd_epi16((__m128i)a, (__m128i)b));
#endif
    asm("" : "+x"(sum));  // adds each product at once, so that the sums stay in registers
    return sum;
  }
};
using Quantized = Int16;
#endif

// Words at (row, step) of the broadcast operand.
struct Strided {
  const void* data;
  int64_t row, step;
};

// Memory that a later tile needs: a line is fetched at each step.
struct Ahead {
  const void* data;
  int64_t step;  // in words
};

// sums[r][v] += the sum over steps s of a(r, s) * b[s * b_step + v * kLanes ...].
template <class Format, int kVectors>
KG_INLINE void multiply_tile(Strided a, const void* b, int64_t b_step, int64_t steps, Ahead ahead,
                             typename Format::Sum (&sums)[kTileRows][kVectors]) {
  const char* left = static_cast<const char*>(a.data);
  const char* right = static_cast<const char*>(b);
  for (int64_t s = 0; s < steps; ++s, left += 4 * a.step, right += 4 * b_step) {
    __builtin_prefetch(static_cast<const char*>(ahead.data) + 4 * s * ahead.step);
    Words columns[kVectors];
    KG_UNROLL for (int v = 0; v < kVectors; ++v) columns[v] = load<Words>(right + 4 * v * kLanes);
    KG_UNROLL for (int r = 0; r < kTileRows; ++r) {
      const Words row = load<uint32_t>(left + 4 * r * a.row) + Words{};
      if constexpr (Format::kPack > 1 && kTileRows == 4) {
        // A product takes a register before it is added, which leaves one for the columns. Hiding
        // the pointer makes GCC read the others again, where it would keep a sum in memory.
        asm("" : "+r"(right));
        KG_UNROLL for (int v = 1; v < kVectors; ++v) columns[v] =
            load<Words>(right + 4 * v * kLanes);
      }
      KG_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = Format::multiply_add(row, columns[v], sums[r][v]);
      }
    }
  }
}

// Calls body(r, v) for each vector of a tile.
template <int kVectors = kTileVectors, class Body>
KG_INLINE void for_tile(Body body) {
  KG_UNROLL for (int r = 0; r < kTileRows; ++r) {
    KG_UNROLL for (int v = 0; v < kVectors; ++v) body(r, v);
  }
}

// Makes a row of `steps` words one lane of a panel [steps, kPanel].
KG_INLINE void set_panel_lane(uint32_t* panel, int lane, const void* row, int64_t steps) {
  for (int64_t s = 0; s < steps; ++s) {
    panel[s * kPanel + lane] = load<uint32_t>(static_cast<const char*>(row) + 4 * s);
  }
}

}  // namespace kgalign::KG_ISA
