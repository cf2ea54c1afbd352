import numpy as np

import kgalign


def test_a_picture_goes_by_the_identifier_or_by_a_unique_last_part(monkeypatch):
    left = [("http://a/Io", "near", "http://a/Rhea"), ("http://a/Twin", "near", "http://a/b#Twin")]
    task = kgalign.load(left, [("Q1", "near", "Q2")])
    files = {"Io": 1, "http://a/Rhea": 2, "Twin": 3, "http://a/b#Twin": 4, "Q2": 5}
    vectors = {name: np.full(2, number) for name, number in files.items()}
    monkeypatch.setattr("kgalign.pictures.embed_folder", lambda *_, device: vectors)

    task = kgalign.add_pictures(task, "pictures")

    found = {
        graph.entities[row].as_py(): vector[0]
        for graph in (task.left, task.right)
        for row, vector in zip(graph.images.rows, graph.images.vectors, strict=True)
    }
    assert found == {"http://a/Io": 1, "http://a/Rhea": 2, "http://a/b#Twin": 4, "Q2": 5}
    assert [(aside.count, aside.example) for aside in task.summary.set_aside] == [(1, "Twin")]
