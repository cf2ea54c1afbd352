// How the contrastive losses write unit vectors and weights as the operands of a tile's format.
//
// Products sum over a matrix's columns (`along` a row) or over its rows (`across` them), and need
// the terms of a word side by side. In float32 both layouts are the plain matrix.
#pragma once

#include <type_traits>

#include "cpu/tile.h"
#include "cpu/vector_math.h"

namespace kgalign::KG_ISA {

// A fixed-point format holds values from -1 to 1, as multiples of 1 / kFixedOne. The product of two
// unit vectors, or of one with weights that sum to 1, is then under 2^30 plus its rounding.
template <class Format>
constexpr bool kIsFixedPoint = std::is_same_v<typename Format::Sum, Ints>;
constexpr float kFixedOne = 32767;
constexpr float kFixedProduct = 1 / (kFixedOne * kFixedOne);  // the value of a sum's last bit

// Leaves the fixed-point value in the low half of each word.
KG_INLINE Words to_fixed(Floats x, Floats one = splat(kFixedOne)) {
  return (Words)(x * one + kRounder);
}

KG_INLINE void store_fixed_along(uint32_t* row, int64_t column, Words fixed) {
  store_narrow<uint16_t>(row + column / 2, fixed);
}

KG_INLINE void store_fixed_across(uint32_t* words, Words first, Words second) {
  store(words, (first & 0xFFFF) | second << 16);
}

template <class Format>
KG_INLINE void store_along(uint32_t* row, int64_t column, Floats x) {
  if constexpr (Format::kPack == 1) store(row + column, x);
  if constexpr (kIsFixedPoint<Format>) store_fixed_along(row, column, to_fixed(x));
#ifdef __AVX512BF16__
  if constexpr (Format::kPack == 2) store(row + column / 2, _mm512_cvtneps_pbh(x));
#endif
}

template <class Format>
KG_INLINE void store_across(uint32_t* words, const Floats (&x)[Format::kPack]) {
  if constexpr (Format::kPack == 1) store(words, x[0]);
  if constexpr (kIsFixedPoint<Format>) store_fixed_across(words, to_fixed(x[0]), to_fixed(x[1]));
#ifdef __AVX512BF16__
  if constexpr (Format::kPack == 2) {
    const auto halves = (__m512i)_mm512_cvtne2ps_pbh(x[1], x[0]);
    const Ints order = lane_numbers() * 0x10001 + 0x100000;
    store(words, _mm512_permutexvar_epi16((__m512i)order, halves));
  }
#endif
}

// The weights of one product in fixed point: kPanel rows, none negative, each scaled to sum to 1.
//
// Rounding n weights so costs at most 0.29 n / kFixedOne of their norm, when all are equal. With
// kTerms of them that is bfloat16's error, and the other operand is far finer than in bfloat16.
struct FixedWeights {
  static constexpr int kTerms = 192, kSteps = kTerms / 2;

  alignas(64) uint32_t words[kPanel * kSteps];
  float worth[kPanel];  // of the last bit of each row's sums

  // A row for each anchor, from weights[terms, kPanel].
  Strided of_anchors(const float* weights, int64_t terms) {
    Floats totals[kTileVectors] = {}, one[kTileVectors];
    const auto at = [&](int64_t j, int v)
                        KG_LAMBDA { return load(weights + j * kPanel + v * kLanes); };
    for (int64_t j = 0; j < terms; j += 2) {
      KG_UNROLL for (int v = 0; v < kTileVectors; ++v) totals[v] += at(j, v) + at(j + 1, v);
    }
    KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      one[v] = kFixedOne / (totals[v] + kTiny);
      store(worth + v * kLanes, (totals[v] + kTiny) * kFixedProduct);
    }
    for (int64_t j = 0; j < terms; j += 2) {
      KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        store_fixed_across(words + j / 2 * kPanel + v * kLanes, to_fixed(at(j, v), one[v]),
                           to_fixed(at(j + 1, v), one[v]));
      }
    }
    return {words, 1, kPanel};
  }

  // A row for each key, from weight(key, panel, vector) over the anchors of some panels.
  template <class Weight>
  Strided of_keys(int panels, Weight weight) {
    for (int key = 0; key < kPanel; ++key) {
      Floats sums[kTileVectors] = {};
      for (int p = 0; p < panels; ++p) {
        KG_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[v] += weight(key, p, v);
      }
      worth[key] = sum_of(sums[0] + sums[1] + sums[2]) + kTiny;
    }
    for (int key = 0; key < kPanel; ++key) {
      const Floats one = splat(kFixedOne / worth[key]);
      for (int p = 0; p < panels; ++p) {
        KG_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          store_fixed_along(words + key * kSteps, p * kPanel + v * kLanes,
                            to_fixed(weight(key, p, v), one));
        }
      }
      worth[key] *= kFixedProduct;
    }
    return {words, kSteps, 1};
  }

 private:
  static constexpr float kTiny = 1e-28f;  // keeps `worth` normal when a row is all zeros
};

}  // namespace kgalign::KG_ISA
