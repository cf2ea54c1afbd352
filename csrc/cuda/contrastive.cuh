// InfoNCE and Multi-Similarity are both a function of each anchor's positive cosine and of a
// sum of exps over its negatives:
//   1. A sweep streams the sums.
//   2. Each anchor's loss follows, with the normaliser of its negatives' weights.
//   3. For a strip of anchors at a time, a second sweep writes the weights as a packed matrix, and
//      their products with the vectors are the gradients. Memory is the strip times the batch.
//   4. The positives are added in fp32, and the gradients go back through the normalisation.
// Logits are in base 2. The vectors are one packed matrix of three sides, each padded to whole
// tiles: a, b, and a again.
//
// Multi-Similarity's matrix is symmetric, so only a band of it is made: from each diagonal tile to
// the tile of its positives. A tile between those two also stands for its mirror image.
//
// With one plane, InfoNCE's first sweep keeps the first strip's exps as a draft. If they turn out
// to fit fp16, the second sweep is spared, and the normalisers are applied to the anchors instead.
#pragma once

#include "cuda/products.cuh"

namespace kgalign::cuda {

constexpr float kLog2E = 1.44269504f;
constexpr float kWeightBits = 14.0f;  // No anchor's weights add up to more than 2^14, as stored.
// Finite, so that a row with no negatives has a sum of zero and not NaN.
constexpr float kNoLogit = -1e30f;

// What the anchors have in common. Floats that are not negative order as their bits do.
struct Extremes {
  float headroom;    // minus the log of the largest sum of an anchor's weights
  float least_norm;  // the least log of a normaliser, plus Pass::most_logit
  int draft_failed;
};

struct Pass : Contrastive {
  bool symmetric;   // Every vector is an anchor against all the others, and not just a against b.
  float sharpness;  // logit = sharpness * cosine
  float shift;      // from the logit to the exponent of a symmetric loss, or of a draft
  float weight;     // of a negative's softmax weight in the gradient of the loss
  int side_tiles;
  int draft_tiles;
  int64_t share;  // tiles of cosines to a block of the first sweep
  Staging staging;
  Packed vectors;
  float2* norms;     // [vectors]: see Scaling::kUnit
  float2* partials;  // InfoNCE's [anchors, most_partials]: the largest logit, and the sum below it
  float* sums;       // a symmetric loss's [anchors]
  // [3 sides]: the log of the normaliser (or if symmetric, its inverse), and the positive's
  // gradient
  float2* anchors;
  Extremes* extremes;

  __host__ KG_DEVICE int anchor_tiles() const { return symmetric ? 2 * side_tiles : side_tiles; }
  __host__ KG_DEVICE int64_t side_rows() const { return int64_t{side_tiles} * kTile; }
  // Rounding can take a cosine a little past 1.
  __host__ KG_DEVICE float most_logit() const { return sharpness * (1.0f + 0x1p-9f); }

  // A row of tiles has `span` of them, whose negatives start at this tile of the vectors.
  __host__ KG_DEVICE int span() const { return side_tiles + symmetric; }
  KG_DEVICE int first_negative(int row_tile) const { return symmetric ? row_tile : side_tiles; }

  // An anchor gets one partial from each block whose share touches its row of tiles.
  __host__ KG_DEVICE int most_partials() const { return ceil_div(span(), share) + 1; }
  KG_DEVICE int block_of(int64_t row_tile, int tile) const {
    return (row_tile * span() + tile) / share;
  }

  // Weights are stored times 2^lift.
  KG_DEVICE float lift() const { return extremes->headroom + kWeightBits; }

  KG_DEVICE bool keeps_draft(int row_tile) const {
    return row_tile < draft_tiles && !extremes->draft_failed;
  }
  // A draft's row times draft_scale(row) * 2^draft_lift() is the stored weights. The scale is at
  // most 8, which a unit vector has room for.
  KG_DEVICE float draft_scale(int64_t row) const {
    return exp2f(fminf(extremes->least_norm - (anchors[row].x + most_logit()), 0.0f) + 3.0f);
  }
  KG_DEVICE float draft_lift() const {
    return lift() + shift + most_logit() - extremes->least_norm - 3.0f;
  }
};

// Some consecutive rows of tiles.
struct WeightStrip {
  int first_tile, tiles;
  // Columns count from the first row's first negative. The band's rows start ever further along,
  // and each runs over into the part of the next row that is not used.
  Packed weights;
};

// The first sweep, which also starts the loss and the extremes.
void sum_negatives(const Pass& pass, const WeightStrip& first_strip, const Context& context);
void write_weights(const Pass& pass, const WeightStrip& strip, const Context& context);
void add_products(const Pass& pass, const WeightStrip& strip, const Context& context);

// The products read whole tiles of the vectors' columns, up to this many blocks past the last.
constexpr int kMostOverhang = 20;

}  // namespace kgalign::cuda
