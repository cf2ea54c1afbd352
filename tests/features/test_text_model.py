import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest
import torch

from kgalign.errors import InputError
from kgalign.features.text_model import embed_names

CPU = torch.device("cpu")


class Letters:
    """Stands in for a sentence-transformers model: a text's vector counts its a's and b's."""

    max_seq_length = 256
    loads = 0

    def __init__(self, name, device):
        if name != "letters":
            raise OSError(f"{name} is not a local folder\nor a model on the hub")
        Letters.loads += 1

    def to(self, dtype):
        return self

    def encode(self, texts, **options):
        return torch.tensor([[text.count("a"), text.count("b")] for text in texts]).float()


@pytest.fixture(autouse=True)
def letters(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(Letters, "loads", 0)
    module = SimpleNamespace(SentenceTransformer=Letters)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)


def test_vectors_follow_the_names_and_are_encoded_once():
    graphs = [pa.array(["bbb", None, "a"]), pa.array(["aaabbbb"])]
    expected = torch.tensor([[0, 1], [0, 0], [1, 0], [0.6, 0.8]])
    for _ in range(2):
        torch.testing.assert_close(embed_names(graphs, "letters", CPU), expected)
    assert Letters.loads == 1


def test_an_unknown_model_and_a_missing_library_are_named(monkeypatch):
    with pytest.raises(InputError, match=r"'typo' can't be loaded: typo is not a local folder$"):
        embed_names([pa.array(["a"])], "typo", CPU)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match="`text` extra"):
        embed_names([pa.array(["a"])], "letters", CPU)
