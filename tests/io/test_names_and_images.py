import collections
import json
import os
import pickle

import h5py
import numpy as np
import pytest
from spelling import load_left, set_aside

from kgalign.errors import InputError
from kgalign.io import load

GRAPH = [("a", "r", "b"), ("b", "r", "007")]
VECTORS = {"a": [1.0, 2.0], "007": [3.0, 4.0]}
MATRIX = np.array(list(VECTORS.values()))


def names(graph):
    return dict(zip(graph.entities.to_pylist(), graph.names.to_pylist(), strict=True))


def images(graph):
    assert graph.images.vectors.dtype == np.float32
    keys = graph.entities.take(graph.images.rows).to_pylist()
    return dict(zip(keys, graph.images.vectors.tolist(), strict=True))


@pytest.fixture
def id_folder(write):
    """The left graph's identifier 1 is not its id 1."""
    write("ids/ent_ids_1", "0\t1\n1\tb\n")
    write("ids/ent_ids_2", "2\tx\n3\ty\n")
    write("ids/triples_1", "0\t0\t1\n")
    return write("ids/triples_2", "2\t1\t3\n").parent


def test_translated_names_go_by_numeric_id(write, id_folder):
    path = write(
        "names.json", json.dumps([[1, ["kim", "dae"]], [0, ["gul"]], [3, ["why"]], [2, []]])
    )
    task = load(id_folder, names=path)
    assert names(task.left) == {"1": "gul", "b": "kim dae"}
    assert names(task.right) == {"x": None, "y": "why"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("n.tsv", 'a\t"Ann"@en\n007\tBond, James\n'),
        ("n.csv", 'Name,ID\nAnn,a\n"Bond, James",007\n'),
        ("n.json", '\ufeff{"a": "Ann", "007": "Bond, James"}'),
    ],
)
def test_names_by_identifier(write, name, text):
    task = load_left(GRAPH, names=(write(name, text), None))
    assert names(task.left) == {"a": "Ann", "b": None, "007": "Bond, James"}
    assert task.right.names is None


def test_names_that_are_not_used_are_counted():
    task = load_left(GRAPH, names=[("a", "Zoe"), ("a", "Ann"), ("q", "Q"), ("x", "Ex")])
    assert (names(task.left)["a"], names(task.right)["x"]) == ("Ann", "Ex")
    assert set_aside(task) == {
        "names of entities that are in no triple": 1,
        "further names of the same entity": 1,
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("n.json", '{\n"a": }', "n.json:2: not valid JSON"),
        ("n.json", "[1, 2]", "expected"),
        ("n.json", '["ab"]', "expected"),
        ("n.json", '[{"id": "a", "name": "Ann"}]', "expected"),
        ("n.tsv", "q\tQ\n", "none of its names is for an entity that we know"),
        ("n.tsv", "a\tAnn\n", "'a' is in both graphs"),
    ],
)
def test_faults_in_names_are_named(write, name, text, message):
    with pytest.raises(InputError, match=message):
        load(GRAPH, GRAPH, names=write(name, text))


def test_a_repeated_key_in_json_is_counted(write):
    task = load_left(GRAPH, names=write("n.json", '{"a": "Ann", "a": "Zoe"}'))
    assert set_aside(task) == {"further names of the same entity": 1}


def test_h5_opens_no_other_file(write, tmp_path):
    write("G_ImageIndex.txt", "a\tIMG\n")
    with h5py.File(tmp_path / "G_ImageData.h5", "w") as store:
        store.create_dataset("IMG", (4,), "u1", external=[(write("other", "text"), 0, 4)])
    with pytest.raises(InputError, match="refers to another file"):
        load_left(GRAPH, images=tmp_path / "G_ImageData.h5")


def test_numpy_files(write, tmp_path):
    np.save(tmp_path / "v.npy", MATRIX)
    write("v.txt", "a\r\n007\r\n")
    np.savez(tmp_path / "listed.npz", ids=list(VECTORS), vectors=MATRIX)
    np.savez(tmp_path / "keyed.npz", **VECTORS)
    for source in (tmp_path / "v.npy", tmp_path / "listed.npz", tmp_path / "keyed.npz", VECTORS):
        task = load_left(GRAPH, images=source)
        assert (images(task.left), task.right.images) == (VECTORS, None)


def test_a_matrix_has_a_row_for_each_numeric_id(id_folder, tmp_path):
    np.save(tmp_path / "v.npy", np.array([[1, 1], [2, 2], [0, 0], [np.nan, 4]]))
    task = load(id_folder, images=tmp_path / "v.npy")
    assert images(task.left) == {"1": [1, 1], "b": [2, 2]}
    assert set_aside(task) == {"image vectors that are all zero or not finite": 2}


def test_an_mmkg_folder_s_vectors_are_found(write, tmp_path):
    write("G_EntityTriples.txt", "<e:a> r <e:b> .\n")
    write("G_ImageIndex.txt", "<e:a>\tIMG1\n<e:b>\tIMG2\n")
    with h5py.File(tmp_path / "G_ImageData.h5", "w") as store:
        store["IMG2"] = MATRIX[:1]
    task = load_left(tmp_path, images=(None, {"x": [5, 6]}))
    assert (images(task.left), images(task.right)) == ({"e:b": [1, 2]}, {"x": [5, 6]})
    assert set_aside(task) == {"keys that are not in G_ImageData.h5": 1}


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_an_id_folder_s_pickle_is_found(write, id_folder, protocol):
    content = collections.OrderedDict(
        {
            0: np.array([1, 2], np.float32),
            np.int64(1): np.array([[3, 4]], ">f8"),
            2: [np.float32(5), 6.0],
        }
    )
    write("ids/zh_en_GA_id_img_feature_dict.pkl", pickle.dumps(content, protocol))
    task = load(id_folder)
    assert (images(task.left), images(task.right)) == ({"1": [1, 2], "b": [3, 4]}, {"x": [5, 6]})


def test_a_pickle_runs_nothing(write, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match="mkdir, and only arrays and containers are admitted"):
        load_left(GRAPH, images=write("v.pkl", pickle.dumps({"a": MakesFolder()})))
    np.save(tmp_path / "v.npy", np.array([MakesFolder()]))
    with pytest.raises(InputError, match=r"v\.npy: cannot be read"):
        load_left(GRAPH, images=tmp_path / "v.npy")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.pkl", pickle.dumps({"a": np.array([1], object)}), "an array of object"),
        ("v.pkl", pickle.dumps({"a": [1], "b": [1, 2]}), "differ in width: 1 and 2"),
        ("v.pkl", pickle.dumps([1]), "expected a dict"),
        ("v.pkl", pickle.dumps(VECTORS)[:-9], "v.pkl: cannot be read"),
        ("v.pkl", b"\x95", "v.pkl: cannot be read"),
        ("v.npy", b"\x93NUMPY\x01\x00\x02\x00{\n", "v.npy: cannot be read"),
        ("v.npz", b"PK\x03\x04", "v.npz: cannot be read"),
        ("v.h5", b"", "ImageIndex.txt is missing"),
        ("v.png", b"", "image vectors are read from"),
    ],
    ids=lambda value: "",
)
def test_faults_in_vectors_are_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        load_left(GRAPH, images=write(name, content))


def test_vectors_need_identifiers_and_one_width(write, tmp_path):
    np.save(tmp_path / "v.npy", MATRIX)
    with pytest.raises(InputError, match="nothing says which entity each row is for"):
        load_left(GRAPH, images=tmp_path / "v.npy")
    write("v.txt", "a\n")
    with pytest.raises(InputError, match="1 identifiers for 2 rows"):
        load_left(GRAPH, images=tmp_path / "v.npy")
    with pytest.raises(InputError, match="2 wide and the right 1"):
        load_left(GRAPH, images=(VECTORS, {"x": [1]}))
