import csv
import re

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reading import read_review
from spelling import pairs, set_aside

from kgalign.errors import InputError
from kgalign.io import load, write_review

LEFT = [("a", "r", "b"), ("c", "r", "d")]
RIGHT = [("w", "r", "x"), ("y", "r", "z")]
PIECES = [*"=+-@'\",;\t\r\n a1語＝#", "<e:x>", "left", "SUM(A1)"]
TEXT = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
IDENTIFIER = TEXT.map(str.strip).filter(bool)


@settings(max_examples=80, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(IDENTIFIER, IDENTIFIER, TEXT), min_size=1, max_size=4),
    st.sampled_from(["r.csv", "r.tsv"]),
)
def test_no_cell_is_a_formula_and_identifiers_read_back_exactly(tmp_path, rows, name):
    left, right, label = map(list, zip(*rows, strict=True))
    write_review(pa.table({"left": left, "right": right, "name": label}), tmp_path / name)
    back = read_review(tmp_path / name)
    assert (back["left"].to_pylist(), back["right"].to_pylist()) == (left, right)
    for delimiter in ",;\t":  # Whichever the spreadsheet expects.
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as stream:
            cells = [cell for row in csv.reader(stream, delimiter=delimiter) for cell in row]
        assert not any(re.match(r"\s*[-=+@＝]", cell) for cell in cells)


def test_text_that_a_spreadsheet_would_rewrite_is_guarded(tmp_path):
    names = ["007", "1-2", "SEPT2", "true", "Marie", "http://a/1"]
    write_review(pa.table({"left": names, "right": names}), tmp_path / "r.csv")
    lines = (tmp_path / "r.csv").read_text("utf-8-sig").split()
    cells = [line.split(",")[0] for line in lines]
    assert cells == ["left", "'007", "'1-2", "'SEPT2", "'true", "Marie", "http://a/1"]


def test_decisions_are_honoured(write):
    review = write("r.csv", "left;right;decision\na;w;Reject\nb;x; yes\nc;y;\nd;z;no\n")
    task = load(LEFT, RIGHT, links=[("a", "w"), ("c", "y")], review=review)
    assert pairs(task) == {("b", "x"), ("c", "y")}
    assert pairs(task, task.rejected_links) == {("a", "w"), ("d", "z")}
    assert set_aside(task) == {"pairs with no decision": 1}


def test_an_accepted_pair_is_never_held_out(write):
    review = write("r.csv", "left,right,decision\na,w,accept\n")
    task = load(LEFT, RIGHT, links=[("a", "w"), ("c", "y")], seed_ratio=0, review=review)
    assert (pairs(task), pairs(task, task.test_links)) == ({("a", "w")}, {("c", "y")})


def test_a_later_review_overrules_an_earlier(write):
    files = [write(f"{word}.csv", f"left,right,decision\na,w,{word}\n") for word in ("no", "yes")]
    task = load(LEFT, RIGHT, review=files)
    assert (pairs(task), len(task.rejected_links)) == ({("a", "w")}, 0)


@pytest.mark.parametrize("later", [("a", "x"), ("b", "w")], ids=["left", "right"])
def test_a_later_review_overrules_an_earlier_for_that_entity(write, later):
    first = write("1.csv", "left,right,decision\na,w,yes\nc,y,yes\n")
    second = write("2.csv", "left,right,decision\n{},{},yes\n".format(*later))
    for options in ({"review": [first, second]}, {"links": first, "review": second}):
        task = load(LEFT, RIGHT, **options)
        assert pairs(task) == {later, ("c", "y")}
        assert ("a", "w") not in pairs(task, task.accepted_links)
        assert set_aside(task) == {"earlier links of entities that it links anew": 1}


def test_a_review_overrules_the_non_matches_among_the_links_and_keeps_the_others(write):
    review = write("r.csv", "left,right,decision\na,w,yes\n")
    task = load(LEFT, RIGHT, links=[("a", "w", 0), ("b", "x", 0)], review=review)
    assert (pairs(task), pairs(task, task.rejected_links)) == ({("a", "w")}, {("b", "x")})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,w,yep", "r.csv:2: 'yep' under 'decision' is not a decision"),
        ("a,w,yes\na,w,no", "r.csv:3: 'a' and 'w' are both accepted and rejected"),
    ],
)
def test_faults_are_named(write, rows, message):
    with pytest.raises(InputError, match=message):
        load(LEFT, RIGHT, review=write("r.csv", "left,right,decision\n" + rows))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_decisions_are_never_overwritten(write, encoding):
    content = "left,right,decision\né,w,accept\n".encode(encoding)
    path = write("r.csv", content)
    with pytest.raises(InputError, match="decisions, which would be lost"):
        write_review(pa.table({"left": ["a"], "right": ["w"]}), path)
    assert path.read_bytes() == content
