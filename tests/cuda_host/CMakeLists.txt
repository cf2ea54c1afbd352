# The CUDA module, compiled for the host. harness.py builds it on first use.
cmake_minimum_required(VERSION 3.24)
project(cuda_host LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(csrc ${CMAKE_CURRENT_SOURCE_DIR}/../../csrc)
file(GLOB kernels CONFIGURE_DEPENDS ${csrc}/cuda/*.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
pybind11_add_module(_cuda_host ${csrc}/bindings/cuda.cpp emulator.cpp ${kernels})
# include/ comes first, so that its cuda/ptx.cuh replaces the real one.
target_include_directories(_cuda_host PRIVATE include ${csrc})
target_compile_definitions(_cuda_host PRIVATE KG_MODULE=_cuda_host)
# A misaligned access stops the process, as it would stop a GPU.
target_compile_options(_cuda_host PRIVATE -O1 -fno-strict-aliasing -ffp-contract=off
                       -fsanitize=alignment -fsanitize-undefined-trap-on-error)
set_source_files_properties(emulator.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=alignment")
