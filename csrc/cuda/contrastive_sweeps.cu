// The two sweeps over the cosines of a contrastive loss.
#include "cuda/contrastive.cuh"

namespace kgalign::cuda {
namespace {

// From a product of packed vectors to its logit.
KG_DEVICE float logit_scale(const Pass& pass) {
  return pass.sharpness / (kUnitLength * kUnitLength);
}

// Calls epilogue(tile of the vectors, products, its anchors) for `tiles` of a row from its `first`
// on, with -inf for all but an anchor's negatives.
template <int kPlanes, class Epilogue>
KG_DEVICE void sweep(const Pass& pass, const Factor& vectors, int row_tile, int first, int tiles,
                     bool reads_anchors, Epilogue epilogue) {
  first += pass.first_negative(row_tile);
  const int own = row_tile % pass.side_tiles, last = pass.side_tiles - 1;
  int other = first % pass.side_tiles;
  const auto mask = [&](int step, auto& products, const float2* negatives) {
    if (other == own || other == last || own == last) {
      const uint32_t real = elements_below(pass.batch - int64_t{other} * kTile);
      KG_UNROLLED (r, kTileRows) {
        uint32_t kept = other == own ? real & ~diagonal_element(r) : real;
        if (int64_t{own} * kTile + tile_row(r) >= pass.batch) kept = 0;
        KG_UNROLLED (e, 32) products(r, e) = kept >> e & 1 ? products(r, e) : -INFINITY;
      }
    }
    other = other == last ? 0 : other + 1;
    epilogue(first + step, products, negatives);
  };
  Tiles<kPlanes>::sweep({{vectors, row_tile * kTileBlocks},
                         {vectors, first * kTileBlocks},
                         tiles,
                         pass.vectors.column_blocks,
                         reads_anchors ? pass.anchors + int64_t{first} * kTile : nullptr},
                        pass.staging.resident, mask);
}

KG_DEVICE void start_totals(const Pass& pass) {
  // Weights that are all below 2^-100 are lifted no further.
  if (blockIdx.x + threadIdx.x == 0) *pass.loss = 0.0f, *pass.extremes = {100.0f, INFINITY, 0};
}

// Any temperature works, as each row's exps are taken from its largest logit so far.
template <int kPlanes>
KG_TILE_KERNEL running_sums(Pass pass, const __grid_constant__ Factor vectors, Packed draft) {
  follow_closely();
  start_totals(pass);
  const float scale = logit_scale(pass);
  const int earlier = blockIdx.x - pass.block_of(blockIdx.x * pass.share / pass.span(), 0);
  const int most_partials = pass.most_partials();
  for_each_share(
      pass.anchor_tiles(), pass.span(), pass.share, [&](int row_tile, int first, int count) {
        float largest[kTileRows], sums[kTileRows];
        KG_UNROLLED (r, kTileRows) largest[r] = kNoLogit, sums[r] = 0.0f;
        sweep<kPlanes>(pass, vectors, row_tile, first, count, false,
                       [&](int tile, auto& exps, const float2*) {
                         KG_UNROLLED (r, kTileRows) {
                           float top = exps(r, 0), sum = 0.0f;
                           KG_UNROLLED (e, 31) top = fmaxf(top, exps(r, e + 1));
                           top = fmaxf(top * scale, largest[r]);
                           KG_UNROLLED (e, 32)
                             sum += exps(r, e) = fast_exp2(fmaf(exps(r, e), scale, -top));
                           sums[r] = sums[r] * fast_exp2(largest[r] - top) + sum;
                           largest[r] = top;
                         }
                         if (kPlanes == 1 && row_tile < pass.draft_tiles) {
                           KG_UNROLLED (r, kTileRows) {
                             const float rescale = fast_exp2(largest[r] - pass.shift);
                             KG_UNROLLED (e, 32) exps(r, e) *= rescale;
                           }
                           store_packed<1>(exps, draft, row_tile, tile - pass.side_tiles);
                         }
                       });
        // Only the block's first row can have been started by earlier blocks.
        float2* partials = pass.partials + (first ? earlier : 0);
        KG_UNROLLED (r, kTileRows) {
          const float top = reduce_lanes<Max>(largest[r], 4);
          const float sum = reduce_lanes(sums[r] * fast_exp2(largest[r] - top), 4);
          const int64_t row = int64_t{row_tile} * kTile + tile_row(r);
          if (lane_id() % 4 == 0) partials[row * most_partials] = {top, sum};
        }
      });
}

// Adds each exp to the sum of its row, and for its mirror image, to that of its column.
template <int kPlanes>
KG_TILE_KERNEL symmetric_sums(Pass pass, const __grid_constant__ Factor vectors, Packed) {
  follow_closely();
  start_totals(pass);
  const float scale = logit_scale(pass);
  const int tiles = pass.anchor_tiles();
  for_each_share(tiles, pass.span(), pass.share, [&](int row_tile, int first, int count) {
    float rows[kTileRows] = {};
    sweep<kPlanes>(
        pass, vectors, row_tile, first, count, false, [&](int tile, auto& products, const float2*) {
          float* sums = pass.sums + int64_t{tile < tiles ? tile : tile - tiles} * kTile;
          const bool mirrored = tile != row_tile && tile != row_tile + pass.side_tiles;
          KG_UNROLLED (part, 4) {
            float columns[8], row_parts[kTileRows];
            KG_UNROLLED (i, 8) {
              KG_UNROLLED (r, kTileRows) {
                const float term = fast_exp2(fmaf(products(r, 8 * part + i), scale, -pass.shift));
                row_parts[r] = i ? row_parts[r] + term : term;
                columns[i] = r ? columns[i] + term : term;
              }
            }
            KG_UNROLLED (r, kTileRows) rows[r] += row_parts[r];
            const float column = scatter_sums<8, kLanes, 4>(columns);
            if (mirrored) atomicAdd(sums + tile_column(8 * part + lane_id() / 4), column);
          }
        });
    KG_UNROLLED (r, kTileRows) {
      const float sum = reduce_lanes(rows[r], 4);
      if (lane_id() % 4 == 0) atomicAdd(pass.sums + int64_t{row_tile} * kTile + tile_row(r), sum);
    }
  });
}

// Makes the third side the first, times each anchor's scale in the draft.
KG_DEVICE void scale_anchors(const Pass& pass) {
  const int64_t words = pass.vectors.words(pass.draft_tiles);
  const int row_words = pass.vectors.offset(1, 0);
  uint4* scaled = pass.vectors.data + pass.vectors.words(2 * pass.side_tiles);
#pragma unroll 4
  for (int64_t at = blockIdx.x * kTileThreads + threadIdx.x; at < words;
       at += gridDim.x * kTileThreads) {
    const float scale = pass.draft_scale(at / row_words * kBlock + at % kBlock);
    const auto times = [&](uint32_t bits) {
      __half2 pair;
      memcpy(&pair, &bits, sizeof(bits));
      uint32_t high, low;
      split(widen(pair.x) * scale, widen(pair.y) * scale, high, low);
      return high;
    };
    const uint4 word = pass.vectors.data[at];
    scaled[at] = {times(word.x), times(word.y), times(word.z), times(word.w)};
  }
}

// A symmetric loss adds the weight that the negative, as an anchor, gives to this anchor.
template <int kPlanes, bool kSymmetric>
KG_TILE_KERNEL negative_weights(Pass pass, const __grid_constant__ Factor vectors,
                                WeightStrip strip, int64_t share) {
  follow_closely();
  if (kPlanes == 1 && !kSymmetric && pass.keeps_draft(strip.first_tile)) return scale_anchors(pass);
  const float scale = logit_scale(pass), lift = pass.lift(), boost = exp2f(lift);
  for_each_share(strip.tiles, pass.span(), share, [&](int row_tile, int first, int count) {
    const float2* anchors = pass.anchors + int64_t{strip.first_tile + row_tile} * kTile;
    float own[kTileRows];
    KG_UNROLLED (r, kTileRows) {
      own[r] = kSymmetric ? boost * anchors[tile_row(r)].x : lift - anchors[tile_row(r)].x;
    }
    const auto write = [&](int tile, auto& weights, const float2* negatives) {
      KG_UNROLLED (e, 32) {
        KG_UNROLLED (r, kTileRows) {
          float& value = weights(r, e);
          value = fast_exp2(fmaf(value, scale, kSymmetric ? -pass.shift : own[r]));
          if (kSymmetric) value *= fmaf(negatives[tile_column(e)].x, boost, own[r]);
        }
      }
      store_packed<kPlanes>(weights, strip.weights, row_tile,
                            tile - pass.first_negative(strip.first_tile));
    };
    sweep<kPlanes>(pass, vectors, strip.first_tile + row_tile, first, count, kSymmetric, write);
  });
}

}  // namespace

void sum_negatives(const Pass& pass, const WeightStrip& first_strip, const Context& context) {
  const bool one = pass.vectors.planes == 1;
  const auto kernel = pass.symmetric ? (one ? symmetric_sums<1> : symmetric_sums<2>)
                                     : (one ? running_sums<1> : running_sums<2>);
  const int64_t blocks = ceil_div(int64_t{pass.anchor_tiles()} * pass.span(), pass.share);
  launch(context, kernel, early(tile_shape(pass.staging, blocks)), pass,
         Factor(context, pass.vectors), first_strip.weights);
}

void write_weights(const Pass& pass, const WeightStrip& strip, const Context& context) {
  const bool one = pass.vectors.planes == 1;
  const auto kernel = pass.symmetric
                          ? (one ? negative_weights<1, true> : negative_weights<2, true>)
                          : (one ? negative_weights<1, false> : negative_weights<2, false>);
  const int64_t work = int64_t{strip.tiles} * pass.span(),
                share = ceil_div(work, tile_slots(context));
  launch(context, kernel, early(tile_shape(pass.staging, ceil_div(work, share))), pass,
         Factor(context, pass.vectors), strip, share);
}

}  // namespace kgalign::cuda
