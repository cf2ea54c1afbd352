"""Vectors for names from a sentence-transformers model, which can compare across scripts."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kgalign.errors import InputError
from kgalign.features.cache import Cache
from kgalign.graph import positions
from kgalign.io.files import sha256
from kgalign.ops import native
from kgalign.runtime import progress

_BATCH = 256
_MAX_TOKENS = 64


def embed_names(graphs: Sequence[pa.StringArray], model: str, device: torch.device) -> Tensor:
    """Unit vectors for the names of one graph after another, and zeros for a null name.

    Each graph's vectors are kept in the user's cache, under a hash of its names and the model.
    """
    load = cache(partial(_load, model, device))
    # A model on disk may be trained further under the same name.
    version = [model, *(sha256(path) for path in sorted(Path(model).rglob("*.safetensors")))]
    encode = partial(_cached, version=version, load=load)
    return torch.cat([_unit_vectors(names, encode) for names in graphs]).to(device)


def embedder(model: str, device: torch.device) -> Callable[[pa.StringArray], Tensor]:
    """The same for a few names at a time, which are not kept. The model is loaded once."""
    load = cache(partial(_load, model, device))
    # With an empty text, so that there is a width even if no name is.
    return lambda names: _unit_vectors(names, lambda own: _encode([*own, ""], load())[:-1]).to(
        device
    )


def _unit_vectors(names: pa.StringArray, encode: Callable[[list[str]], Tensor]) -> Tensor:
    distinct = names.drop_null().unique().sort()
    vectors = encode(distinct.to_pylist())
    padded = torch.cat([vectors, vectors.new_zeros(1, vectors.shape[1])])
    return torch.nn.functional.normalize(padded[positions(names, distinct)].float())


def _cached(texts: list[str], version: list[str], load: Callable[[], Any]) -> Tensor:
    stored = Cache("names", version, texts)
    if not (arrays := stored.read()):
        stored.write(arrays := {"vectors": _encode(texts, load()).numpy()})
    return torch.from_numpy(arrays["vectors"])


def _load(model: str, device: torch.device) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(
            "A text model needs sentence-transformers. Install kgalign with its `text` extra."
        ) from error
    try:
        encoder = SentenceTransformer(model, device=str(device))
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The text model {model!r} can't be loaded: {cause}") from error
    encoder.max_seq_length = min(encoder.max_seq_length or _MAX_TOKENS, _MAX_TOKENS)
    return encoder.to(torch.bfloat16 if _fast_bfloat16(device) else torch.float32)


def _fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return "avx512_bf16" in native.cpu.instruction_sets


def _encode(texts: list[str], encoder: Any) -> Tensor:
    """Encode in batches of about equal length, so that little of the work is on padding."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    batches = [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]
    encode = partial(
        encoder.encode,
        batch_size=_BATCH,
        convert_to_tensor=True,
        normalize_embeddings=True,
        show_progress_bar=False,
    )
    vectors = [
        encode([texts[i] for i in batch]).to("cpu", torch.float16)
        for batch in progress.track(batches, "Encoding names")
    ]
    return torch.cat(vectors)[torch.from_numpy(np.argsort(order))]
