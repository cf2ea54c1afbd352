import re

import pytest

from kgalign.errors import InputError
from kgalign.io.datasets import CATALOGUE, Dataset, fetch, is_fetched

# The ids are what `git hash-object` prints.
FILES = {
    "a/hello": "ce013625030ba8dba906f756967f9e9ca394464a",
    "b/world": "cc628ccd10742baea8241c5924df992b5c019f71",
}
SERVED = {"/o/r/c/a/hello": b"hello\n", "/o/r/c/b/world": b"world\n"}


@pytest.fixture(autouse=True)
def mirror(server, monkeypatch, tmp_path):
    monkeypatch.setitem(CATALOGUE, "tiny", Dataset("Tiny.", "Nobody.", "o/r/c", FILES))
    monkeypatch.setenv("KGALIGN_MIRROR", server.address)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    server.files |= SERVED


def test_each_file_is_downloaded_once(server, tmp_path):
    assert not is_fetched("tiny")
    folder = fetch("tiny")
    assert folder == fetch("tiny") == tmp_path / "kgalign/datasets/tiny"
    assert (folder / "b/world").read_text() == "world\n"
    assert is_fetched("tiny")
    assert server.requests == list(SERVED)
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("fault", "message"), [("cut", "cut off at 3 of 6"), ("wrong", "checksum"), ("gone", "404")]
)
def test_a_failed_download_leaves_no_dataset_and_resumes(server, tmp_path, fault, message):
    second = "/o/r/c/b/world"
    if fault == "cut":
        server.cut_off[second] = 3
    elif fault == "wrong":
        server.files[second] = b"w0rld\n"
    else:
        del server.files[second]
    with pytest.raises(InputError, match=message):
        fetch("tiny", tmp_path)
    assert not (tmp_path / "tiny").exists()
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["hello"]

    server.files, server.cut_off, server.requests = SERVED, {}, []
    assert (fetch("tiny", tmp_path) / "b/world").read_text() == "world\n"
    assert server.requests == [second]


def test_a_download_has_a_limit(monkeypatch):
    monkeypatch.setattr("kgalign.io.limits.DOWNLOAD_BYTES", 5)
    with pytest.raises(InputError, match="hello: over the limit of 5 bytes"):
        fetch("tiny")


def test_a_lost_file_is_restored_and_an_edited_one_is_kept():
    path = fetch("tiny") / "a/hello"
    path.unlink()
    assert not is_fetched("tiny")
    fetch("tiny")
    assert path.read_text() == "hello\n"
    path.write_text("mine")
    with pytest.raises(InputError, match="hello differs from the published file"):
        fetch("tiny")
    assert path.read_text() == "mine"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="Choose from mmkg, dbp15k"):
        fetch("../etc")


@pytest.mark.parametrize("name", ["mmkg", "dbp15k"])
def test_the_catalogue_pins_a_commit_and_every_file(name):
    pins = [CATALOGUE[name].origin.split("/")[2], *CATALOGUE[name].files.values()]
    assert all(re.fullmatch("[0-9a-f]{40}", pin) for pin in pins)
