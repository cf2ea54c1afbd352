// Exposes a kernel call as `name(allocate, threads, device, stream, **fields)`. A pointer field
// takes a tensor or None; `allocate(bytes)` returns a tensor, which is kept until the call ends.
#pragma once

#include <pybind11/pybind11.h>

#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "common/calls.h"

namespace kgalign {

namespace py = pybind11;

template <class Field>
void assign(Field& field, py::handle value) {
  if constexpr (std::is_pointer_v<Field>) {
    static const py::handle data_ptr = PyUnicode_InternFromString("data_ptr");
    field = value.is_none() ? nullptr
                            : reinterpret_cast<Field>(value.attr(data_ptr)().cast<uintptr_t>());
  } else if constexpr (std::is_enum_v<Field>) {
    field = static_cast<Field>(value.cast<int>());
  } else {
    field = value.cast<Field>();
  }
}

struct ScratchOwner {
  py::handle allocate;
  py::list tensors;

  static void* take(void* self, size_t bytes) {
    py::gil_scoped_acquire locked;
    auto& owner = *static_cast<ScratchOwner*>(self);
    const py::object tensor = owner.allocate(bytes);
    owner.tensors.append(tensor);
    void* memory;
    assign(memory, tensor);
    return memory;
  }
};

template <class Call>
void bind(py::module_& module, const char* name, void (*run)(const Call&, Context&)) {
  std::vector<py::handle> keys;  // never freed, like the module
  Call{}.fields([&](const char* list, auto&...) {
    std::istringstream names(list);
    for (std::string key; std::getline(names >> std::ws, key, ',');) {
      keys.push_back(PyUnicode_InternFromString(key.c_str()));
    }
  });
  module.def(name, [run, keys](py::handle allocate, int threads, int device, uintptr_t stream,
                               const py::kwargs& values) {
    Call call{};
    call.fields([&](const char*, auto&... fields) {
      auto key = keys.begin();
      (assign(fields, py::object(values[*key++])), ...);
    });
    ScratchOwner owner{allocate, py::list()};
    Context context{threads, device, reinterpret_cast<void*>(stream), ScratchOwner::take, &owner};
    py::gil_scoped_release unlocked;
    run(call, context);
  });
}

}  // namespace kgalign
