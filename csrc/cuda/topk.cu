// Lists made from strips of scores, and the last step of every search: select and sort.
#include "cuda/topk.cuh"

namespace kgalign::cuda {
namespace {

constexpr int kMostThreads = 1024;
constexpr int64_t kMostSharedSort = 4096;

// Where a block sorts its query's best k.
struct Sort {
  unsigned size;     // a power of two
  Candidate* spill;  // [rows, length()], if too long for shared memory

  explicit Sort(int64_t k) : size(power_of_two(k, 8, int64_t{1} << 31)) {}
  __host__ KG_DEVICE bool spills() const { return size > kMostSharedSort; }
  // A gap after every eight values keeps threads that take eight in a row in different banks.
  static __host__ KG_DEVICE unsigned place(unsigned i) { return i + i / 8; }
  __host__ KG_DEVICE int64_t length() const { return place(size); }
  Request<Candidate> memory(int64_t rows) { return request(spill, spills() ? rows * length() : 0); }
  size_t shared_bytes() const {
    return kSelectBytes + (spills() ? 0 : length() * sizeof(Candidate));
  }

  KG_DEVICE Candidate* values() const {
    return spills() ? spill + blockIdx.x * length()
                    : shared_memory<Candidate>() + kSelectBytes / sizeof(Candidate);
  }

  // Bitonic, largest first. A thread takes eight values through up to three stages at a time.
  KG_DEVICE void run(Candidate* values) const {
    for (unsigned half = 1; half < size; half *= 2) {
      for (unsigned gap = half; gap > 0; gap /= 8) {
        const unsigned stride = max(gap / 4, 1u);
        for (unsigned group = threadIdx.x; group < size / 8; group += blockDim.x) {
          const unsigned first = 8 * group - 7 * (group & (stride - 1));
          Candidate held[8];
          KG_UNROLLED (i, 8) held[i] = values[place(first + i * stride)];
          KG_UNROLLED (stage, 3) {
            const unsigned apart = 4 >> stage;
            if (apart > gap) continue;
            KG_UNROLLED (pair, 4) {
              const unsigned i = 2 * pair - pair % apart;
              const Candidate a = held[i], b = held[i + apart];
              const bool falling = !((first + i * stride) & 2 * half);
              if ((a < b) == falling) held[i] = b, held[i + apart] = a;
            }
          }
          KG_UNROLLED (i, 8) values[place(first + i * stride)] = held[i];
        }
        __syncthreads();
      }
    }
  }
};

// Writes the answer of the query in row blockIdx.x of the lists. `team` threads read each list.
// `listed` is their total length, if known; when they all fit in the sort, none need be selected.
KG_DEVICE void finish(const TopK& call, int64_t query, const Lists& lists, const Sort& sort,
                      int team, unsigned listed = ~0u) {
  const bool all = listed <= sort.size;
  Candidate* best = sort.values();
  const auto visit = [&](auto body) {
    for (int split = threadIdx.x / team; split < lists.splits; split += blockDim.x / team) {
      for_each_listed(lists.list(blockIdx.x, split), lists.count(blockIdx.x, split),
                      threadIdx.x % team, team, body);
    }
  };
  const auto keep = [&](int i, Candidate candidate) {
    // The root comes before the sort, as two squares can have the same one.
    if (call.l2) candidate = make_candidate(0.0f - sqrtf(-score_of(candidate)), key_of(candidate));
    best[Sort::place(i)] = candidate;
  };
  const unsigned filled = all ? listed : call.k;
  for (unsigned i = filled + threadIdx.x; i < sort.size; i += blockDim.x) best[Sort::place(i)] = 0;
  number_reaching(visit, all ? 0 : find_block_cutoff(visit, call.k), keep);
  sort.run(best);
  for (unsigned i = threadIdx.x; i < call.k; i += blockDim.x) {
    call.scores[query * call.k + i] = score_of(best[Sort::place(i)]);
    call.index[query * call.k + i] = key_of(best[Sort::place(i)]);
  }
}

__global__ void __launch_bounds__(kMostThreads)
    topk_finish(TopK call, int64_t first_query, Lists lists, Sort sort, int team) {
  finish(call, first_query + blockIdx.x, lists, sort, team);
}

// At least k of one query's scores, starting at a multiple of 4.
struct Segment {
  float* scores;
  uint32_t begin, end;

  static constexpr int kGroups = 8;  // of each thread

  // Calls body(candidate, its group).
  template <class Body>
  KG_DEVICE void for_each(Body body) const {
    const uint32_t stride = 4 * blockDim.x;
    for (uint32_t first = begin + 4 * threadIdx.x; first < end; first += 4 * stride) {
      Quad quads[4];
      KG_UNROLLED (j, 4) {
        quads[j] = Access<float, true>::load(scores, 0, min(first + j * stride, end), end);
      }
      KG_UNROLLED (j, 4) {
        if (first + j * stride >= end) break;
        KG_UNROLLED (i, 4) {
          const uint32_t key = first + j * stride + i;
          if (key < end) body(make_candidate(quads[j][i], key), (4 * j + i) % kGroups);
        }
      }
    }
  }

  template <class Body>
  KG_DEVICE void operator()(Body body) const {
    for_each([&](Candidate candidate, int) { body(candidate); });
  }

  // A value that at least k candidates reach, and seldom twice as many: the k-th best of the
  // groups' maxima. It takes one pass, where the exact cutoff takes several.
  KG_DEVICE Candidate bound(int64_t k, float& thread_best) const {
    Candidate maxima[kGroups] = {}, best = 0;
    for_each([&](Candidate candidate, int i) { maxima[i] = max(maxima[i], candidate); });
    KG_UNROLLED (i, kGroups) best = max(best, maxima[i]);
    thread_best = best ? score_of(best) : -INFINITY;
    if (2 * k >= end - begin) return 0;
    if (2 * k > kGroups * blockDim.x) return find_block_cutoff(*this, k);
    const auto visit = [&](auto body) {
      KG_UNROLLED (i, kGroups) {
        if (maxima[i]) body(maxima[i]);
      }
    };
    return find_block_cutoff(visit, k);
  }
};

// Block (x, y) lists split y of the strip's row x. With one split, it also finishes.
__global__ void __launch_bounds__(kMostThreads)
    topk_row(TopK call, Strip strip, Lists lists, Sort sort) {
  const int64_t query = strip.first_query + blockIdx.x;
  const auto start = [&](unsigned split) -> uint32_t {
    return split == gridDim.y ? call.num_keys : call.num_keys * split / gridDim.y / 4 * 4;
  };
  const Segment segment{strip.row(query), start(blockIdx.y), start(blockIdx.y + 1)};
  float thread_best;
  Candidate bound = segment.bound(call.k, thread_best);
  const NearPairs pairs(call, strip, query);
  if (strip.query_terms && __syncthreads_or(!(thread_best < pairs.near))) {
    pairs.for_each(segment.scores, segment.begin, segment.end, score_of(bound) - 2 * pairs.slack,
                   INFINITY, [&](int64_t key, float score) { segment.scores[key] = score; });
    __syncthreads();
    bound = segment.bound(call.k, thread_best);
  }
  Candidate* list = lists.list(blockIdx.x, blockIdx.y);
  const auto append = [&](int i, Candidate candidate) {
    if (i < lists.capacity) list[i] = candidate;
  };
  int count = number_reaching(segment, bound, append);
  if (count > lists.capacity) {
    count = number_reaching(segment, find_block_cutoff(segment, call.k), append);
  }
  if (threadIdx.x == 0) lists.count(blockIdx.x, blockIdx.y) = count;
  // `finish` passes a barrier before it reads the count.
  if (lists.splits == 1) finish(call, query, lists, sort, blockDim.x, count);
}

// Threads for a block that reads `length` values. Few blocks are made wide, as their time is one
// block's.
int threads_for(const Context& context, int64_t blocks, int64_t length, const Sort& sort) {
  const bool few = blocks < 4 * multiprocessors(context);
  return power_of_two(std::max<int64_t>(length / (few ? 16 : 128), sort.size / 4), kLanes,
                      few || sort.size > kMostThreads ? kMostThreads : kMostThreads / 4);
}

void launch_finish(const TopK& call, int64_t first_query, int64_t queries, const Lists& lists,
                   const Sort& sort, const Context& context) {
  const int threads = threads_for(context, queries, int64_t{lists.splits} * lists.capacity, sort);
  const int team = threads / power_of_two(lists.splits, 1, threads / 4);
  launch(context, topk_finish, {dim3(queries), threads, sort.shared_bytes()}, call, first_query,
         lists, sort, team);
}

void search_by_strips(const TopK& call, Context& context) {
  Strips strips(call, context);
  const int64_t rows = strips.queries();
  const int64_t shortest = std::max<int64_t>(16 * call.k, 8192);
  const int splits = std::clamp<int64_t>(call.num_keys / shortest, 1,
                                         ceil_div(8 * multiprocessors(context), rows));
  Lists lists{splits, int(std::min(2 * call.k + kLanes, call.num_keys))};
  Sort sort(call.k);
  allocate(context, strips.memory(), sort.memory(rows), request(lists.counts, rows * splits),
           request(lists.candidates, rows * splits * lists.capacity));
  const int threads = threads_for(context, rows * splits, call.num_keys / splits, sort);
  strips.for_each(context, [&](const Strip& strip) {
    launch(context, topk_row, {dim3(strip.queries, splits), threads, sort.shared_bytes()}, call,
           strip, lists, sort);
    if (splits > 1) launch_finish(call, strip.first_query, strip.queries, lists, sort, context);
  });
}

}  // namespace

void run(const TopK& call, Context& context) {
  Lists lists;
  if (!list_by_sweep(call, lists, context)) return search_by_strips(call, context);
  Sort sort(call.k);
  if (sort.spills()) allocate(context, sort.memory(call.num_queries));
  launch_finish(call, 0, call.num_queries, lists, sort, context);
}

}  // namespace kgalign::cuda
