"""Nested state in one safetensors file: its arrays as they are, and the rest as JSON."""

import json
import os
import re
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

type Arrays = Mapping[str, NDArray[Any]]

_OUTLINE = "outline"
_CHECKSUM = "checksum"


def flatten(state: Any) -> dict[str, NDArray[Any]]:
    """The state as named arrays, which share its memory where they can."""
    arrays: dict[str, NDArray[Any]] = {}
    torch = sys.modules.get("torch")

    def outline(value: Any) -> Any:
        if torch is not None and isinstance(value, torch.Tensor):
            return {"tensor": store(value.numpy(force=True))}
        if isinstance(value, np.ndarray):
            return {"array": store(value)}
        if isinstance(value, np.generic):
            return {"scalar": store(value)}
        if isinstance(value, Mapping):
            return {"dict": [[outline(key), outline(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [outline(item) for item in value]}
        return [outline(item) for item in value] if isinstance(value, list) else value

    def store(array: Any) -> str:
        name = str(len(arrays))
        arrays[name] = np.asarray(array, order="C")
        return name

    arrays[_OUTLINE] = np.frombuffer(json.dumps(outline(state)).encode(), np.uint8)
    return arrays


def unflatten(arrays: Arrays, key: str | None = None) -> Any:
    """The state that was flattened, or only that under one `key`. Its tensors are on the CPU."""

    def build(outline: Any) -> Any:
        match outline:
            case {"tensor": name}:
                import torch

                return torch.tensor(arrays[name])
            case {"array": name}:
                return arrays[name]
            case {"scalar": name}:
                return arrays[name][()]
            case {"dict": items}:
                return {build(key): build(item) for key, item in items}
            case {"tuple": items}:
                return tuple(map(build, items))
            case list():
                return list(map(build, outline))
        return outline

    whole = json.loads(arrays[_OUTLINE].tobytes())
    return build(whole if key is None else dict(whole["dict"])[key])


def write_arrays(arrays: Arrays, path: Path) -> None:
    """Write safetensors, as readable to others as the files beside it."""
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, path)
    except SafetensorError as error:
        code = re.search(r"os error (\d+)", str(error))
        cause = (int(code[1]), os.strerror(int(code[1]))) if code else (None, str(error))
        raise OSError(*cause, str(path)) from error
    path.chmod(mode)


def write_checked(arrays: Arrays, path: Path) -> None:
    """Write the arrays and their checksum."""
    write_arrays({**arrays, _CHECKSUM: np.array(_checksum(arrays))}, path)


def read_checked(path: Path) -> dict[str, NDArray[Any]]:
    """Read what `write_checked` wrote. Raises ValueError if that has changed."""
    try:
        arrays = load_file(path)
    except (SafetensorError, TypeError) as error:
        raise ValueError(str(error)) from error
    if not np.array_equal(arrays.pop(_CHECKSUM, -1), _checksum(arrays)):
        raise ValueError("its checksum is wrong")
    return arrays


def _checksum(arrays: Arrays) -> int:
    value = 0
    for name, array in sorted(arrays.items()):
        value = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), value)
        value = zlib.crc32(array.reshape(-1).view(np.uint8).data, value)
    return value
