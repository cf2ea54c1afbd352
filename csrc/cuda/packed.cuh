// Matrices laid out for the tensor cores.
//
// A row is scaled so that its values sit well inside fp16's range, and is split into one or two
// planes: x = high + low. Two planes keep 22 bits, and their product takes three tensor-core
// products (low * low is below fp32's rounding), which is still several times faster than fp32.
// As in fp32, a product's error is small beside the two rows' lengths, not beside its own size.
//
// Storage is [rows / 16][columns / 16][plane][column half][row half][8][8]. The innermost 8 x 8
// matrices are what ldmatrix reads, plain or transposed, so a tile is copied to shared memory as
// it lies, and no access has a bank conflict. Rows are padded to 128 and columns to 16, with zeros.
#pragma once

#include "cuda/elements.cuh"

namespace kgalign::cuda {

constexpr int kTile = 128;  // rows
constexpr int kBlock = 16;  // rows and columns
constexpr int kTileBlocks = kTile / kBlock;
constexpr int kPlaneWords = 32;         // uint4s in one plane of a block
constexpr float kUnitLength = 0x1p12f;  // of a row packed as Scaling::kUnit

struct Packed {
  uint4* data;
  int planes, column_blocks;

  __host__ KG_DEVICE int64_t offset(int64_t row_block, int column_block) const {
    return (row_block * column_blocks + column_block) * planes * kPlaneWords;
  }
  KG_DEVICE uint4* block(int64_t row_block, int column_block) const {
    return data + offset(row_block, column_block);
  }
  int64_t words(int64_t tiles) const { return offset(tiles * kTileBlocks, 0); }
};

// Splits two values into their high and low halves.
KG_DEVICE void split(float x, float y, uint32_t& high, uint32_t& low) {
  const __half2 rounded = __floats2half2_rn(x, y);
  const float2 kept = __half22float2(rounded);
  const __half2 rest = __floats2half2_rn(x - kept.x, y - kept.y);
  memcpy(&high, &rounded, sizeof(high));
  memcpy(&low, &rest, sizeof(low));
}

// How rows are scaled, and the two terms that are kept for each.
enum class Scaling {
  kUnit,     // to kUnitLength; {1 / max(norm, kMinNorm), norm}
  kExact,    // by a power of two; {its inverse, the bias}
  kCentred,  // the same, after moving the origin among the keys; {its inverse, -squared norm}
};

struct PackJob {
  const void* source;  // [source_rows, dim]
  int64_t source_rows;
  const float* bias;     // [source_rows], or null for zeros
  const int64_t* index;  // [rows] into the source, or null for all of it; a bad one gives padding
  int64_t rows;
  Packed out;
  float2* terms;  // [rows, padded]; {0, -inf} for the padding
};

// Up to three matrices in one launch. With kCentred, the first job's source is the keys.
struct PackJobs {
  DType dtype;
  Scaling scaling;
  int dim;
  PackJob jobs[3];
};

void pack(const PackJobs& jobs, Context& context);

}  // namespace kgalign::cuda
