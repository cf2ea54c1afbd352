"""A review file that is filled in an answer at a time."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from command_line import HOSTILE, named

import kgalign
from kgalign.features.descriptions import named as with_names
from kgalign.io.links.open_review import OpenReview
from kgalign.io.links.review import read_answers
from kgalign.io.log import Log


def task_of(entities):
    ring = list(zip(entities, ["r"] * len(entities), entities[1:] + entities[:1], strict=True))
    return with_names(kgalign.load(ring, ring))


def decide(review, left, right, decision):
    task = review.task
    pair = task.left.entities.index(left).as_py(), task.right.entities.index(right).as_py()
    with review.locked():
        review.decide(pair, decision)


@pytest.mark.parametrize("name", ["answers.csv", "new folder/answers.tsv"])
def test_awkward_identifiers_come_back_as_they_were(tmp_path, name):
    task, path = task_of(HOSTILE), tmp_path / name
    review = OpenReview(path, task)
    for text in HOSTILE:
        decide(review, text, text, "no")
    review = OpenReview(path, task)
    for text in HOSTILE[1:]:
        decide(review, text, text, "yes")
    _, accepted, rejected = read_answers(path, task, Log())
    assert sorted(named(task, accepted)) == sorted((text, text) for text in HOSTILE[1:])
    assert named(task, rejected) == [(HOSTILE[0], HOSTILE[0])]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_rest_of_a_file_stays_as_it_was_typed(tmp_path, newline):
    lines = [
        "note;Left;Right;verdict",
        '"two',
        'lines";a;a;',
        '"kept";b;b;Ja',
        ";c;c;?",
        "x;gone;d;no",
    ]
    path = tmp_path / "answers.csv"
    path.write_bytes(newline.join(lines).encode())
    review = OpenReview(path, task_of(["a", "b", "c", "d"]))
    assert list(review.decisions.values()) == ["", "yes", "unsure"]
    decide(review, "d", "a", "no")
    decide(review, "a", "a", "yes")
    lines[2] += "yes"
    assert path.read_bytes().decode("utf-8-sig") == newline.join([*lines, ";d;a;no", ""])


def test_writers_at_the_same_time_lose_nothing(tmp_path):
    entities = [f"e{number}" for number in range(30)]
    task, path = task_of(entities), tmp_path / "answers.csv"

    def answer(own):
        review = OpenReview(path, task)
        for entity in own:
            decide(review, entity, entity, "yes")

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(answer, (entities[start::3] for start in range(3))))
    assert len(read_answers(path, task, Log())[1]) == len(entities)


def test_a_file_that_is_deleted_comes_back_with_its_answers(tmp_path):
    task, path = task_of(["a", "b"]), tmp_path / "answers.csv"
    review = OpenReview(path, task)
    decide(review, "a", "a", "yes")
    path.unlink()
    decide(review, "b", "b", "yes")
    assert len(read_answers(path, task, Log())[1]) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("answers.xlsx", "", "ends in .csv or .tsv"),
        ("answers.csv", "left,right,decision\nx,y,yes\n", "'x' is in neither graph"),
        ("answers.csv", "left,right,decision\na,a,yes\na,a,no\n", "both accepted and rejected"),
        ("answers.csv", "left,right,decision\na,a,soon\n", "is not a decision"),
    ],
)
def test_a_file_that_an_update_would_refuse_is_refused_and_kept(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(kgalign.InputError, match=message):
        OpenReview(tmp_path / name, task_of(["a", "b"]))
    assert (tmp_path / name).read_text() == content
