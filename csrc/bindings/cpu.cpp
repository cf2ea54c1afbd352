// A submodule for each instruction set that this processor has.
#include "bindings/bind.h"
#include "common/sparse.h"

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

#define KG_CPU_CALLS(X) KG_CALLS(X) X(TopEntries, top_entries) X(PairDots, pair_dots)
#define KG_BIND(Call, name) bind<Call>(module, #name, run);
#define KG_INSTRUCTION_SET(isa)                      \
  namespace kgalign::isa {                           \
  KG_CPU_CALLS(KG_DECLARE_RUN)                       \
  static void add(py::module_& parent) {             \
    py::module_ module = parent.def_submodule(#isa); \
    KG_CPU_CALLS(KG_BIND)                            \
    parent.attr("instruction_sets")[#isa] = module;  \
  }                                                  \
  }

KG_INSTRUCTION_SET(baseline)
#ifdef __x86_64__
KG_INSTRUCTION_SET(avx2)
KG_INSTRUCTION_SET(avx512)
KG_INSTRUCTION_SET(avx512_bf16)
#endif

namespace {

// Faulting in a fresh tensor 4 KB at a time costs more than most kernels' own work.
void advise_huge_pages([[maybe_unused]] uintptr_t start, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kPage = 1 << 16;  // a multiple of every page size
  const uintptr_t first = (start + kPage - 1) / kPage * kPage;
  const uintptr_t last = (start + bytes) / kPage * kPage;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

void keep_freed_memory([[maybe_unused]] bool keep) {
#ifdef __GLIBC__
  // Any mallopt call freezes glibc's adaptive thresholds, so they go back to where those end.
  constexpr int kMmapThreshold = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kMmapThreshold);
  mallopt(M_MMAP_MAX, keep ? 0 : 65536);
  mallopt(M_TRIM_THRESHOLD, keep ? -1 : 2 * kMmapThreshold);
  if (!keep) malloc_trim(0);
#endif
}

}  // namespace

PYBIND11_MODULE(_cpu, module) {
  module.def("advise_huge_pages", advise_huge_pages);
  module.def("keep_freed_memory", keep_freed_memory);
  module.attr("instruction_sets") = pybind11::dict();  // slowest first
  kgalign::baseline::add(module);
#ifdef __x86_64__
#define KG_HAS __builtin_cpu_supports
  if (!(KG_HAS("avx2") && KG_HAS("fma") && KG_HAS("bmi") && KG_HAS("bmi2"))) return;
  kgalign::avx2::add(module);
  if (!(KG_HAS("avx512f") && KG_HAS("avx512bw") && KG_HAS("avx512dq") && KG_HAS("avx512vl") &&
        KG_HAS("avx512vnni"))) {
    return;
  }
  kgalign::avx512::add(module);
  if (KG_HAS("avx512bf16")) kgalign::avx512_bf16::add(module);
#endif
}
