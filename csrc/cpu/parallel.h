// The one place that starts threads. Without OpenMP (macOS), kernels run on the calling thread.
#pragma once

#include <algorithm>

#include "common/base.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace kgalign::KG_ISA {

// Calls body(begin, end, thread) on each run of `grain` items. The runs never depend on the number
// of threads, so neither does a result. `body` must not throw or ask for scratch memory.
template <class Body>
void parallel_for(const Context& context, int64_t size, int64_t grain, Body body) {
#ifdef _OPENMP
  if (size > grain && context.threads > 1) {
#pragma omp parallel for schedule(dynamic) num_threads(context.threads)
    for (int64_t begin = 0; begin < size; begin += grain) {
      body(begin, std::min(size, begin + grain), omp_get_thread_num());
    }
    return;
  }
#endif
  for (int64_t begin = 0; begin < size; begin += grain) {
    body(begin, std::min(size, begin + grain), 0);
  }
}

// How many rows of this width make a run that is worth handing to a thread.
KG_INLINE int64_t rows_per_run(int64_t dim, int64_t elements = 1 << 15) {
  return std::max<int64_t>(1, elements / dim);
}

// `size` items for each thread, on cache lines of their own.
template <class T>
class PerThread {
 public:
  PerThread(Context& context, int64_t size)
      : stride_(round_up(size, 64)), data_(context.scratch<T>(stride_ * context.threads)) {}
  T* operator[](int thread) const { return data_ + thread * stride_; }

 private:
  int64_t stride_;
  T* data_;
};

}  // namespace kgalign::KG_ISA
