// Products of bytes on AVX2, which has no instruction that adds them into 32 bits.
//
// Each half of a lane sums in 16 bits over a run of steps, and is then added to the 32-bit sums.
// That is exact if the operands are scaled so that:
//  - vpmaddubsw, which adds two neighbouring products, never saturates. The unsigned operand is at
//    most 255, so neighbours of the signed one must add up to at most 128.
//  - a half's sum over a run fits 16 bits, once the offset is taken out. It may wrap on the way.
//    By Cauchy-Schwarz it fits if either operand's terms have a norm of at most 181.
#pragma once

#include <math.h>

#include <algorithm>
#include <cfloat>
#include <type_traits>

#include "cpu/tile.h"

namespace kgalign::KG_ISA {

struct ShortSums;
template <class Format>
constexpr bool kSumsInRuns = std::is_same_v<Format, ShortSums>;

#if defined(__AVX2__) && !defined(__AVX512VNNI__)
#define KG_HAS_SHORT_SUMS
struct ShortSums {
  using Element = int8_t;
  static constexpr int kPack = 4, kOffset = 128, kLargest = 127;
  using Sum = Ints;

  // The steps of a run. Longer runs need coarser operands, and shorter ones more widening: this
  // leaves Gaussian vectors about 25 levels to a standard deviation, and widening 6% of the work.
  static constexpr int64_t kRun = 16;
  static constexpr float kLongest = 178;  // 181, less the norm of 2 kRun roundings

  KG_INLINE Ints multiply_add(Words a, Words b, Ints sum) {
    // With the intrinsic, GCC 12 copies every sum to another register and back.
    asm("vpaddw %1, %0, %0" : "+x"(sum) : "x"(_mm256_maddubs_epi16((__m256i)a, (__m256i)b)));
    return sum;
  }

  // The least scale at which row - centre keeps both rules. `centre` is padded with zeros.
  static float least_scale(const float* row, const float* centre, int64_t dim, bool is_signed) {
    Floats neighbours{};
    float longest = 0;
    for (int64_t first = 0; first < dim; first += kRun * kPack) {
      Floats squares{};
      for_vectors(std::min(kRun * kPack, dim - first), [&](int64_t c, auto lanes) KG_LAMBDA {
        const Floats x = lanes.load(row + first + c) - load(centre + first + c);
        squares += x * x;
        neighbours = max(neighbours, abs(x + _mm256_permute_ps(x, 0xB1)));
      });
      squares += _mm256_permute2f128_ps(squares, squares, 1);
      longest = std::max(longest, max_of(squares + _mm256_permute_ps(squares, 0xB1)));
    }
    const float norm = sqrtf(longest + 2 * kRun * FLT_MIN);  // also where the squares underflow
    return std::max(norm / kLongest, is_signed ? max_of(neighbours) / kLargest : 0);
  }

  // What the offset adds to each run of a panel [steps, kPanel], negated, as [runs, kPanel].
  static void find_starts(const uint32_t* panel, int64_t steps, uint32_t* starts) {
    for (int64_t first = 0; first < steps; first += kRun) {
      for (int lane = 0; lane < kPanel; lane += kLanes, starts += kLanes) {
        Ints sum{};
        for (int64_t s = first; s < std::min(steps, first + kRun); ++s) {
          sum = multiply_add(Words{} + 0x01010101u * kOffset,
                             load<Words>(panel + s * kPanel + lane), sum);
        }
        store(starts, _mm256_sub_epi16(__m256i{}, (__m256i)sum));
      }
    }
  }

  // Sets the sums to the product of interleaved rows [steps, kTileRows], less their offset, with a
  // panel.
  KG_INLINE void multiply(const uint32_t* rows, const uint32_t* panel, const uint32_t* starts,
                          int64_t steps, Ints (&sums)[kTileRows][kTileVectors]) {
    for_tile([&](int r, int v) KG_LAMBDA { sums[r][v] = Ints{}; });
    for (int64_t first = 0; first < steps; first += kRun, starts += kPanel) {
      Ints halves[kTileRows][kTileVectors];
      for_tile([&](int r, int v) KG_LAMBDA { halves[r][v] = load<Ints>(starts + v * kLanes); });
      const uint32_t* run = rows + first * kTileRows;
      multiply_tile<ShortSums>({run, 1, kTileRows}, panel + first * kPanel, kPanel,
                               std::min(kRun, steps - first), {run + steps * kTileRows, kTileRows},
                               halves);
      for_tile([&](int r, int v) KG_LAMBDA {
        sums[r][v] += (Ints)_mm256_madd_epi16((__m256i)halves[r][v], _mm256_set1_epi16(1));
      });
      asm("" : "+m"(sums));  // the registers are for the halves
    }
  }
};
#endif

}  // namespace kgalign::KG_ISA
