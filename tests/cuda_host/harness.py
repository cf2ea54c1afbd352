"""Builds and loads the CUDA kernels compiled for the host, where they take CPU tensors."""

import ctypes
import functools
import importlib.util
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import cmake
import ninja
import pybind11
import torch
from filelock import FileLock

from kgalign.ops import native

SOURCE = Path(__file__).resolve().parent
BUILD = SOURCE.parents[1] / "build" / f"cuda_host-{sys.implementation.cache_tag}"
LIBRARY = BUILD / f"_cuda_host{sysconfig.get_config_var('EXT_SUFFIX')}"


def _cmake(*arguments: object) -> None:
    command = [str(Path(cmake.CMAKE_BIN_DIR, "cmake")), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"The CUDA harness did not build:\n{result.stdout}{result.stderr}")


@functools.cache
def load() -> ModuleType:
    """The module, with the same functions as `kgalign.ops._cuda`. Only changed files rebuild."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with FileLock(BUILD / "lock"):
        _cmake(
            *("-S", SOURCE, "-B", BUILD, "-G", "Ninja"),
            f"-DCMAKE_MAKE_PROGRAM={Path(ninja.BIN_DIR, 'ninja')}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
        )
        _cmake("--build", BUILD)
    spec = importlib.util.spec_from_file_location("_cuda_host", LIBRARY)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def running() -> Iterator[None]:
    """Sends CPU tensors through the CUDA source, with outputs and scratch memory poisoned."""
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)  # torch.empty then gives NaN, or the largest integer
    try:
        with native.use_kernels(load()):
            yield
    finally:
        torch.use_deterministic_algorithms(before)


@contextmanager
def without_barrier(file: str, line: int) -> Iterator[None]:
    """Runs the kernels as if the `__syncthreads()` on this line of csrc/cuda/`file` were gone."""
    remove = ctypes.CDLL(str(load().__file__)).cuda_host_remove_barrier
    remove(file.encode(), line)
    try:
        yield
    finally:
        remove(b"", 0)
