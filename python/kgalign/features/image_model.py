"""Image vectors from a folder of pictures, through a timm model, with a cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import torch
from numpy.typing import NDArray

from kgalign.errors import InputError
from kgalign.features.cache import Cache
from kgalign.io.files import PathLike, sha256
from kgalign.runtime import progress

DEFAULT_MODEL = "resnet18.a1_in1k"

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")
_BATCH = 32

PictureVectors = dict[str, NDArray[np.float32]]


def embed_folder(
    folder: PathLike,
    model: str | None = None,
    *,
    device: torch.device | str = "cpu",
) -> PictureVectors:
    """A vector for each picture, under its file's name: percent-decoded, less the extension.

    Vectors are cached under the hash of each picture's bytes, so only new and changed pictures are
    embedded.

    Args:
        folder: The pictures. Other files and subfolders are counted in a warning.
        model: A name that `timm.create_model` takes, such as "local-dir:FOLDER".
        device: Where the model runs.
    """
    folder, model = Path(folder).expanduser(), model or DEFAULT_MODEL
    paths = _find_pictures(folder)
    digests = {name: sha256(path) for name, path in paths.items()}
    cache = Cache("pictures", folder.resolve(), model, _model_hashes(model))
    vectors = dict(cache.read())

    new = {digest: paths[name] for name, digest in digests.items() if digest not in vectors}
    if new:
        try:
            _embed(new, model, torch.device(device), into=vectors)
        finally:  # so that a bad picture or Ctrl-C loses none of the work before it
            cache.write({key: vectors[key] for key in digests.values() if key in vectors})
    return {name: vectors[digest] for name, digest in digests.items()}


def _find_pictures(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    pictures: dict[str, Path] = {}
    others = []
    for path in sorted(folder.glob("[!.]*")):
        if not (path.suffix.lower() in _SUFFIXES and path.is_file()):
            others.append(path.name)
        elif (first := pictures.setdefault(unquote(path.stem), path)) != path:
            raise InputError(f"{path}: {first.name} is a picture of the same entity. Keep one.")
    if not pictures:
        raise InputError(f"{folder}: there are no pictures ({', '.join(_SUFFIXES)}) in it.")
    if others:
        progress.warn(f"{folder}: left out {len(others):,} non-pictures, such as {others[0]!r}.")
    return pictures


def _model_hashes(model: str) -> list[str]:
    """A model on disk is known by its contents."""
    source, _, place = model.partition(":")
    files = sorted(Path(place).glob("*.*")) if source == "local-dir" else []
    return [sha256(file) for file in files if file.is_file()]


def _embed(
    pictures: dict[str, Path], model: str, device: torch.device, into: PictureVectors
) -> None:
    network, transform = _load_model(model)
    network.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    digests = list(pictures)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool, torch.inference_mode():
        for start in progress.track(range(0, len(digests), _BATCH), "Embedding pictures"):
            batch = digests[start : start + _BATCH]
            pixels = torch.stack([*pool.map(lambda key: transform(_open(pictures[key])), batch)])
            vectors = network(pixels.to(device, memory_format=torch.channels_last))
            into.update(zip(batch, vectors.cpu().numpy(), strict=True))


def _load_model(name: str) -> tuple[torch.nn.Module, Callable[[Any], torch.Tensor]]:
    """The network without its classifier, and the preparation that it was trained with."""
    try:
        import timm
    except ImportError:
        raise InputError(
            "Embedding pictures needs timm. Install kgalign with its `images` extra."
        ) from None
    try:
        network = timm.create_model(name, pretrained=True, num_classes=0)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"The image model {name!r} cannot be loaded: {error}") from error
    return network, timm.data.create_transform(**timm.data.resolve_model_data_config(network))


def _open(path: Path) -> Any:
    """The picture as a viewer shows it: upright, and on white where it is transparent."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as file:
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I;16"):  # converting would clip it, not scale it
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            white = Image.new("RGBA", picture.size, "white")
            return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as a picture: {error}.") from None
