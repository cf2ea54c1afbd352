// Packs a search, and writes its strips from the packed rows.
#include "cuda/scores.cuh"

namespace kgalign::cuda {
namespace {

constexpr int64_t kStripBytes = 128 << 20;

template <int kPlanes>
KG_TILE_KERNEL score_strip(PackedSearch search, Strip strip) {
  const Sweep<kPlanes> sweep(search, strip.first_query / kTile + blockIdx.x);
  float offsets[kTileRows];
  KG_UNROLLED (r, kTileRows) offsets[r] = search.packed_queries.terms[sweep.query(r)].y;
  sweep.over_split([&](int first_key, auto& scores) {
    KG_UNROLLED (r, kTileRows) {
      if (!sweep.has_query(r)) continue;
      float* to = unhoisted(strip.row(sweep.query(r)) + first_key + tile_column(0));
      KG_UNROLLED (n, 16) {
        *reinterpret_cast<float2*>(to + 8 * n) = {scores(r, 2 * n) + offsets[r],
                                                  scores(r, 2 * n + 1) + offsets[r]};
      }
    }
  });
}

}  // namespace

Strips::Strips(const Search& call, Context& context)
    : search_{call}, strip_{0, call.num_queries, round_up(call.num_keys, kTile)} {
  if (reads_keys_directly(call)) return;
  search_ = pack_search(call, nullptr, context);
  const int64_t most_tiles = ceil_div(kStripBytes, kTile * strip_.stride * sizeof(float));
  const int64_t tiles = ceil_div(search_.query_tiles, ceil_div(search_.query_tiles, most_tiles));
  search_.tiles_per_split = tiles_per_block(context, tiles, search_.key_tiles, 0.5f);
  strip_.queries = std::min(call.num_queries, tiles * kTile);
  if (call.l2) strip_.query_terms = search_.packed_queries.terms;
}

void Strips::score(const Strip& strip, const Context& context) const {
  if (reads_keys_directly(search_)) return score_directly(search_, strip, context);
  launch(context, search_.packed_keys.rows.planes == 1 ? score_strip<1> : score_strip<2>,
         tile_shape(ceil_div(strip.queries, kTile), search_.splits()), search_, strip);
}

PackedSearch pack_search(const Search& call, const int64_t* targets, Context& context) {
  // One plane holds a 16-bit input exactly, but not its difference from the centre.
  const int planes = call.dtype == DType::kFloat32 || call.l2 ? 2 : 1;
  const Packed layout{nullptr, planes, int(ceil_div(call.dim, kBlock))};
  Side queries{layout}, keys{layout}, chosen{layout};
  const int query_tiles = ceil_div(call.num_queries, kTile);
  const int key_tiles = ceil_div(call.num_keys, kTile), target_tiles = targets ? query_tiles : 0;
  allocate(context, request(queries.rows.data, layout.words(query_tiles)),
           request(keys.rows.data, layout.words(key_tiles)),
           request(chosen.rows.data, layout.words(target_tiles)),
           request(queries.terms, int64_t{query_tiles} * kTile),
           request(keys.terms, int64_t{key_tiles} * kTile),
           request(chosen.terms, int64_t{target_tiles} * kTile));
  const int64_t n = call.num_keys, m = call.num_queries;
  pack({call.dtype,
        call.l2 ? Scaling::kCentred : Scaling::kExact,
        int(call.dim),
        {{call.keys, n, call.bias, nullptr, n, keys.rows, keys.terms},
         {call.queries, m, nullptr, nullptr, m, queries.rows, queries.terms},
         {call.keys, n, call.bias, targets, targets ? m : 0, chosen.rows, chosen.terms}}},
       context);
  return {call, queries, keys, chosen, query_tiles, key_tiles, key_tiles};
}

}  // namespace kgalign::cuda
