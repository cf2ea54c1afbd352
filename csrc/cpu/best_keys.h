// The k best keys of one query, by exact score.
#pragma once

#include <algorithm>

#include "cpu/simd.h"

namespace kgalign::KG_ISA {

// A score and an index as one integer, which is smaller for the better key.
struct Entry {
  uint64_t bits;

  static Entry of(float score, int64_t index) {
    score += 0.0f;  // -0 ties with 0
    return {uint64_t{flip(load<uint32_t>(&score))} << 32 | static_cast<uint32_t>(index)};
  }
  float score() const {
    const uint32_t word = flip(static_cast<uint32_t>(bits >> 32));
    return load<float>(&word);
  }
  int64_t index() const { return static_cast<uint32_t>(bits); }
  bool operator<(Entry other) const { return bits < other.bits; }

 private:
  static uint32_t flip(uint32_t word) { return word >> 31 ? word : word ^ 0x7FFFFFFF; }
};

class BestKeys {
 public:
  // Half holds entries, and half is for sorting them.
  static int64_t room(int64_t k) { return 2 * capacity(k); }

  BestKeys() = default;
  BestKeys(Entry* memory, int64_t k) : entries_(memory), k_(k) {}

  int64_t size() const { return size_; }

  // Keys that come later must beat this score. It is NaN until there is one.
  float bar() const { return worst_.score(); }

  void offer(Entry entry) {
    entries_[size_] = entry;
    size_ += entry < worst_;
    if (size_ < capacity(k_)) return;
    select();
    worst_ = *std::max_element(entries_, entries_ + k_);
  }

  // Best first. The first min(k, size()) entries are the best of those offered.
  const Entry* sorted() {
    Entry* out = entries_ + capacity(k_);
    if (size_ > std::max(k_, kSmall)) select();
    if (size_ > kSmall) return radix_sort(out);
    // Counting each entry's rank takes no branches.
    for (int64_t i = 0; i < size_; ++i) {
      int64_t rank = 0;
      for (int64_t j = 0; j < size_; ++j) rank += entries_[j] < entries_[i];
      out[rank] = entries_[i];
    }
    return out;
  }

 private:
  static constexpr int64_t kSmall = 12 * kLanes;
  static int64_t capacity(int64_t k) { return 2 * k + 48; }

  // Keeps the k best, in any order: a quickselect whose partition does not branch.
  void select() {
    int64_t begin = 0, end = size_;
    for (int round = 0; end - begin > 8 && round < 40; ++round) {
      const Entry a = entries_[begin], b = entries_[(begin + end) / 2], c = entries_[end - 1];
      const Entry pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
      int64_t split = begin;
      for (int64_t i = begin; i < end; ++i) {
        const Entry entry = entries_[i];
        entries_[i] = entries_[split];
        entries_[split] = entry;
        split += entry < pivot;
      }
      (split < k_ ? begin : end) = split;
    }
    std::nth_element(entries_ + begin, entries_ + k_ - 1, entries_ + end);
    size_ = k_;
  }

  const Entry* radix_sort(Entry* spare) {
    Entry* entries = entries_;
    for (int shift = 32; shift < 64; shift += 8, std::swap(entries, spare)) {
      uint32_t next[257] = {};
      for (int64_t i = 0; i < size_; ++i) ++next[(entries[i].bits >> shift & 255) + 1];
      for (int digit = 1; digit < 256; ++digit) next[digit] += next[digit - 1];
      for (int64_t i = 0; i < size_; ++i)
        spare[next[entries[i].bits >> shift & 255]++] = entries[i];
    }
    for (int64_t i = 0, end; i < size_; i = end) {  // equal scores go by index
      for (end = i + 1; end < size_ && entries[end].bits >> 32 == entries[i].bits >> 32;) ++end;
      if (end - i > 1) std::sort(entries + i, entries + end);
    }
    return entries;
  }

  Entry* entries_;
  int64_t k_, size_ = 0;
  Entry worst_{~uint64_t{0}};
};

}  // namespace kgalign::KG_ISA
