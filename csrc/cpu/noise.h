// normal_quad's noise for a range of elements.
#pragma once

#include <utility>

#include "common/random.h"
#include "cpu/vector_math.h"

namespace kgalign::KG_ISA {

// draw_noise(seed, first, end, out, inputs...) writes the noise of elements [first, end), in whole
// blocks of kNoiseBlock. `first` is a multiple of that. It fetches the same elements of `inputs`.

#if defined(__AVX2__) && !defined(__AVX512F__)

// Drawing is one long chain of steps, and a processor that looks only some 64 steps ahead would
// idle through most of it. So Philox runs on two vectors at once, and the rest in short loops.
struct TwinMath {
  struct Bits {
    Words first, second;
    KG_LAMBDA Bits operator^(Bits other) const {
      return {first ^ other.first, second ^ other.second};
    }
    KG_LAMBDA Bits operator^(uint32_t key) const { return {first ^ key, second ^ key}; }
  };
  KG_INLINE void multiply_wide(Bits a, uint32_t b, Bits& high, Bits& low) {
    VectorMath::multiply_wide(a.first, b, high.first, low.first);
    VectorMath::multiply_wide(a.second, b, high.second, low.second);
  }
};

constexpr int64_t kNoiseBlock = 8 * kLanes;

template <class... Input>
KG_INLINE void draw_noise(uint64_t seed, int64_t first, int64_t end, float* out, Input... inputs) {
  const int64_t size = round_up(end - first, kNoiseBlock), four = 4 * kLanes;
  const auto fetch = [=](int64_t i) KG_LAMBDA { (__builtin_prefetch(inputs + first + i), ...); };
  for (int64_t i = 0; i < size; i += kNoiseBlock) {
    fetch(i / 2), fetch(i / 2 + 16);
    // In this order of quads, the last loop moves no value between a vector's halves.
    const uint64_t quad = (first + i) / 4;
    const Words low = Words{0, 2, 4, 6, 1, 3, 5, 7} + static_cast<uint32_t>(quad);
    const Words high = Words{} + static_cast<uint32_t>(quad >> 32);
    TwinMath::Bits words[4] = {{low, low + kLanes}, {high, high}};
    philox<TwinMath>(seed, words);
    KG_UNROLL for (int n = 0; n < 4; ++n) {
      store(out + i + n * kLanes, words[n].first);
      store(out + i + four + n * kLanes, words[n].second);
    }
  }
  for (int64_t i = 0; i < size; i += 2 * kLanes) {
    store(out + i, squared_radius<VectorMath>(uniform_from<VectorMath>(load<Words>(out + i))));
    store(out + i + kLanes, angle_from<VectorMath>(load<Words>(out + i + kLanes)));
  }
  for (int64_t i = 0; i < size; i += four) {
    fetch(size / 2 + i / 2);
    KG_UNROLL for (float* pair : {out + i, out + i + 2 * kLanes}) {
      Floats sine, cosine;
      const Floats radius = VectorMath::sqrt(load(pair));
      VectorMath::sincos(load(pair + kLanes), sine, cosine);
      store(pair, sine * radius), store(pair + kLanes, cosine * radius);
    }
  }
  for (int64_t i = 0; i < size; i += four) {  // from a vector for each word to the elements' order
    const auto at = [&](int n) KG_LAMBDA { return load(out + i + n * kLanes); };
    const Floats low[] = {_mm256_unpacklo_ps(at(0), at(1)), _mm256_unpacklo_ps(at(2), at(3))};
    const Floats high[] = {_mm256_unpackhi_ps(at(0), at(1)), _mm256_unpackhi_ps(at(2), at(3))};
    store(out + i, _mm256_shuffle_ps(low[0], low[1], 0x44));
    store(out + i + kLanes, _mm256_shuffle_ps(low[0], low[1], 0xEE));
    store(out + i + 2 * kLanes, _mm256_shuffle_ps(high[0], high[1], 0x44));
    store(out + i + 3 * kLanes, _mm256_shuffle_ps(high[0], high[1], 0xEE));
  }
}

#else

constexpr int64_t kNoiseBlock = 4 * kLanes;

template <int kFrom, size_t... kLane>
KG_INLINE Floats interleave(Floats a, Floats b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, (kFrom + kLane / 2 + kLane % 2 * kLanes)...);
}

KG_INLINE void interleave(Floats a, Floats b, Floats& low, Floats& high) {
  low = interleave<0>(a, b, std::make_index_sequence<kLanes>{});
  high = interleave<kLanes / 2>(a, b, std::make_index_sequence<kLanes>{});
}

// The noise of the kNoiseBlock elements from `first`, which is a multiple of that.
KG_INLINE void draw_block(uint64_t seed, int64_t first, float* out) {
  const uint64_t quad = first / 4;
  Floats noise[4], mixed[4];
  normal_quad<VectorMath>(seed, (Words)lane_numbers() + static_cast<uint32_t>(quad),
                          Words{} + static_cast<uint32_t>(quad >> 32), noise);
  interleave(noise[0], noise[2], mixed[0], mixed[1]);
  interleave(noise[1], noise[3], mixed[2], mixed[3]);
  interleave(mixed[0], mixed[2], noise[0], noise[1]);
  interleave(mixed[1], mixed[3], noise[2], noise[3]);
  KG_UNROLL for (int i = 0; i < 4; ++i) store(out + i * kLanes, noise[i]);
}

template <class... Input>
KG_INLINE void draw_noise(uint64_t seed, int64_t first, int64_t end, float* out, Input... inputs) {
  for (int64_t i = first; i < end; i += kNoiseBlock) {
    for (int line = 0; line < kNoiseBlock; line += 16) (__builtin_prefetch(inputs + i + line), ...);
    draw_block(seed, i, out + (i - first));
  }
}

#endif

}  // namespace kgalign::KG_ISA
