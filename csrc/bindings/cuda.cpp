#include "bindings/bind.h"

// The tests build the same kernels for the host, under another name.
#ifndef KG_MODULE
#define KG_MODULE _cuda
#endif

PYBIND11_MODULE(KG_MODULE, module) {
  using namespace kgalign;
#define KG_BIND(Call, name) bind<Call>(module, #name, cuda::run);
  KG_CALLS(KG_BIND)
  module.def("obstacle", cuda::obstacle);
  module.def("architectures", cuda::architectures);
}
