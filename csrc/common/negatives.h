// Corrupting triples for TransE.
#pragma once

#include "common/random.h"

namespace kgalign {

struct Triple {
  int64_t head, relation, tail;
};

// A batch of triples and the source of its negatives.
struct TripleBatch {
  int64_t batch, count;  // count: negatives a triple, at least 1
  int64_t num_entities, num_relations, num_known;
  const Triple* triples;          // [batch]
  const Triple* negatives;        // [batch, count], or null to sample them
  const int64_t* seed;            // [1], when sampling
  const float* head_probability;  // [num_relations], or null for one half
  const int64_t* known;           // [num_known] sorted triple_keys, never to be drawn
};
#define KG_TRIPLE_BATCH                                                           \
  batch, count, num_entities, num_relations, num_known, triples, negatives, seed, \
      head_probability, known
// Expands the lists of inherited members before they are spelt out.
#define KG_DERIVED_FIELDS(...) KG_FIELDS(__VA_ARGS__)

// The negatives that the loss draws from the same seed. A CUDA kernel copies a bad triple as it is.
struct SampleNegatives : TripleBatch {
  Triple* out;  // [batch, count]
  KG_DERIVED_FIELDS(KG_TRIPLE_BATCH, out)
};

KG_INLINE bool in_range(const TripleBatch& b, const Triple& t) {
  return t.head >= 0 && t.head < b.num_entities && t.tail >= 0 && t.tail < b.num_entities &&
         t.relation >= 0 && t.relation < b.num_relations;
}

KG_INLINE int64_t triple_key(const TripleBatch& b, const Triple& t) {
  return (t.head * b.num_relations + t.relation) * b.num_entities + t.tail;
}

KG_INLINE bool is_known(const TripleBatch& b, const Triple& t) {
  if (b.num_known == 0) return false;
  const int64_t key = triple_key(b, t);
  const int64_t* first = b.known;
  for (int64_t size = b.num_known; size > 1; size -= size / 2) {
    if (first[size / 2] <= key) first += size / 2;
  }
  return *first == key;
}

// Negative number `index` (row * count + j) of a triple that is in range. A sampled one has another
// head or tail and is not known; where no such triple exists, it is the triple itself. Given ones
// are returned unchecked. There are fewer than 2^31 entities.
KG_INLINE Triple negative_of(const TripleBatch& b, const Triple& triple, int64_t index) {
  if (b.negatives) return b.negatives[index];
  constexpr int kDraws = 32;  // after these, walk through the entities in order
  const int64_t others = b.num_entities - 1;
  bool head = false;
  int64_t draw = 0;
  for (int64_t attempt = 0; others > 0 && attempt < kDraws + others; ++attempt) {
    if (attempt < kDraws) {
      uint32_t words[4] = {static_cast<uint32_t>(index), static_cast<uint32_t>(index >> 32),
                           static_cast<uint32_t>(attempt), 0};
      philox(static_cast<uint64_t>(*b.seed), words);
      if (attempt == 0) {
        const float probability = b.head_probability ? b.head_probability[triple.relation] : 0.5f;
        head = static_cast<float>(words[2] >> 8) * 0x1p-24f < probability;
      }
      // A 64-bit fraction times `others`, so that large tables are drawn from without bias.
      const uint64_t range = static_cast<uint64_t>(others);
      draw = static_cast<int64_t>((words[0] * range + (words[1] * range >> 32)) >> 32);
    } else {
      draw = draw + 1 < others ? draw + 1 : 0;
    }
    const int64_t entity = draw + (draw >= (head ? triple.head : triple.tail));
    const Triple negative = {head ? entity : triple.head, triple.relation,
                             head ? triple.tail : entity};
    if (!is_known(b, negative)) return negative;
  }
  return triple;
}

}  // namespace kgalign
