cmake_minimum_required(VERSION 3.24)
project(kgalign LANGUAGES CXX)

set(KGALIGN_CUDA AUTO CACHE STRING "Build the CUDA module: AUTO (when nvcc is found), ON or OFF")
if(NOT KGALIGN_CUDA MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "KGALIGN_CUDA must be AUTO, ON or OFF, not '${KGALIGN_CUDA}'")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Link-time optimisation could move one instruction set's code into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
include_directories(csrc)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# --- CPU: every kernel is compiled once per instruction set.

# torch and this module share one libgomp on Linux. A second OpenMP runtime aborts on macOS.
if(NOT APPLE)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
endif()

file(GLOB cpu_kernels CONFIGURE_DEPENDS csrc/cpu/*.cpp)
pybind11_add_module(_cpu csrc/bindings/cpu.cpp)

function(add_instruction_set name)
  add_library(cpu_${name} OBJECT ${cpu_kernels})
  target_compile_definitions(cpu_${name} PRIVATE KG_ISA=${name})
  target_compile_options(cpu_${name} PRIVATE -Wall -fno-math-errno -ffp-contract=fast ${ARGN})
  if(OpenMP_FOUND)
    target_link_libraries(cpu_${name} PUBLIC OpenMP::OpenMP_CXX)
  endif()
  target_link_libraries(_cpu PRIVATE cpu_${name})
endfunction()

# The baseline comes first, so that the linker keeps its copy of any shared inline function.
add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mprfchw)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512_bf16 ${avx512} -mavx512bf16)
endif()
install(TARGETS _cpu DESTINATION kgalign/ops)

# --- CUDA

# An older nvcc lacks sm_90 and the launch call, and would fail only after minutes of compiling.
find_program(nvcc NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc)
if(nvcc AND NOT KGALIGN_CUDA STREQUAL "OFF")
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE about)
  if(about MATCHES "release ([0-9]+\\.[0-9]+)" AND CMAKE_MATCH_1 VERSION_LESS 12)
    set(cause "The CUDA kernels need nvcc 12 or later, and ${nvcc} is ${CMAKE_MATCH_1}.")
    if(KGALIGN_CUDA STREQUAL "ON")
      message(FATAL_ERROR "${cause}")
    endif()
    message(WARNING "${cause} Building without them.")
    set(KGALIGN_CUDA OFF)
  endif()
endif()
if(KGALIGN_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(KGALIGN_CUDA STREQUAL "ON" OR (KGALIGN_CUDA STREQUAL "AUTO" AND CMAKE_CUDA_COMPILER))
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
  file(GLOB cuda_kernels CONFIGURE_DEPENDS csrc/cuda/*.cu)
  pybind11_add_module(_cuda csrc/bindings/cuda.cpp ${cuda_kernels})
  install(TARGETS _cuda DESTINATION kgalign/ops)
endif()
