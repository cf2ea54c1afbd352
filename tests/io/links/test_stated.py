"""Links that the graphs state themselves."""

import pytest
from command_line import edges, named, write_rows

from kgalign.io import load
from kgalign.runs.jobs import task_hashes

PREFIXES = """
@prefix l: <http://x.example/left/> . @prefix r: <http://x.example/right/> .
@prefix wd: <http://wd.example/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""
LEFT = 'l:a l:knows l:b . l:b l:knows l:c . l:c l:knows l:d . l:a l:name "Z", "A" . l:d l:age 3 .'
RIGHT = "r:a r:kennt r:b . r:b r:kennt r:c . r:c r:kennt r:d ."
SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"


@pytest.fixture
def read(tmp_path):
    def read(left="", right="", **options):
        (tmp_path / "left.ttl").write_text(f"{PREFIXES}{LEFT}\n{left}")
        (tmp_path / "right.ttl").write_text(f"{PREFIXES}{RIGHT}\n{right}")
        return load(tmp_path / "left.ttl", tmp_path / "right.ttl", **options)

    return read


def short(task, links):
    return sorted(left[-1] + right[-1] for left, right in named(task, links))


def pair(letters):
    return f"http://x.example/left/{letters[0]}", f"http://x.example/right/{letters[1]}"


def test_stated_links_give_the_task_that_a_file_of_links_gives(read):
    task = read(
        "l:a owl:sameAs r:a . r:b owl:equivalentClass l:b . l:d skos:exactMatch r:d .",
        f'r:a owl:sameAs l:a . l:c owl:equivalentProperty r:c . r:d owl:sameAs "{pair("dd")[0]}" .',
    )
    assert short(task, task.seed_links) == ["aa", "bb", "cc", "dd"]
    assert task_hashes(task) == task_hashes(read(links=[pair(2 * each) for each in "abcd"]))
    assert "left graph, and taken out of its edges: 3 links and 0" in "".join(task.summary.lines())


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("l:a owl:sameAs l:b, l:a, wd:Q1 .", ""),
        ("l:a owl:sameAs wd:Q1 .", "r:a owl:sameAs wd:Q1 ."),
        ("l:a owl:sameAs wd:Q1 . wd:Q1 l:age 1 .", "wd:Q1 r:alter 1 ."),
        ("l:a owl:sameAs _:x .", "_:x r:kennt r:a ."),
        ("l:a owl:sameAs l:b .", LEFT),
        ("l:a owl:sameAs l:b .", "l:b r:kennt r:a ."),
        ("wd:Q1 owl:sameAs r:a .", ""),
    ],
)
def test_statements_within_a_graph_or_about_third_parties_stay(read, left, right):
    task = read(left, right)
    assert not len(task.seed_links)
    assert SAME_AS in task.left.relations.to_pylist()


def test_an_entity_that_both_files_describe_is_linked_and_keeps_its_description(read):
    task = read('l:a owl:sameAs r:a . r:a l:name "A" .')
    assert named(task, task.seed_links) == [pair("aa")]
    assert task.sizes == (5, 4) and SAME_AS not in task.left.relations.to_pylist()


def test_an_entity_that_has_nothing_but_its_link_stays_in_its_own_graph(read):
    task = read("l:e owl:sameAs r:a . l:b owl:sameAs r:f .", "r:f owl:sameAs wd:Q1 .")
    assert short(task, task.seed_links) == ["bf", "ea"] and task.sizes == (5, 6)


def test_differences_are_rejected_and_files_overrule_the_graphs(read, tmp_path):
    stated = "l:a owl:sameAs r:a . l:b owl:sameAs r:b . l:c owl:differentFrom r:c, r:d ."
    task = read(stated, "r:b owl:differentFrom l:b .")
    assert short(task, task.seed_links) == ["aa"]
    assert short(task, task.rejected_links) == ["bb", "cc", "cd"]
    verdicts = [("left", "right", "decision"), (*pair("aa"), "no"), (*pair("cc"), "yes")]
    for option in ("links", "review"):
        task = read(stated, **{option: write_rows(tmp_path / "verdicts.tsv", verdicts)})
        assert short(task, task.seed_links) == ["bb", "cc"]
        assert short(task, task.rejected_links) == ["aa", "cd"]


def test_a_split_pools_them_and_leaves_no_trace_of_those_held_out(read):
    stated = "l:a owl:sameAs r:a . l:b owl:sameAs r:b . l:c owl:sameAs r:c ."
    task = read(stated, stated, links=[pair("dd")], seed_ratio=0.25)
    assert (len(task.seed_links), len(task.test_links)) == (1, 3)
    assert task_hashes(task.blind()) == task_hashes(read(links=named(task, task.seed_links)))


def test_a_benchmark_keeps_its_split(tmp_path):
    stated = [("a", SAME_AS, "x"), ("b", SAME_AS, "y")]
    write_rows(tmp_path / "rel_triples_1", [("a", "p", "b"), ("b", "p", "c"), *stated])
    write_rows(tmp_path / "rel_triples_2", [("x", "q", "y"), ("y", "q", "z")])
    (fold := tmp_path / "721_5fold/1").mkdir(parents=True)
    write_rows(fold / "train_links", [("c", "z")])
    write_rows(fold / "test_links", [("b", "y")])
    task = load(tmp_path)
    assert (short(task, task.seed_links), short(task, task.test_links)) == (["ax", "cz"], ["by"])
    assert sorted(edges(task.left)) == [("a", "p", "b"), ("b", "p", "c")]


def test_numeric_ids_follow_their_entities(tmp_path):
    files = {
        "ent_ids_1": [(0, "a"), (1, "b"), (2, "x")],
        "ent_ids_2": [(3, "x"), (4, "y")],
        "rel_ids_1": [(0, "p"), (1, SAME_AS)],
        "triples_1": [(0, 0, 1), (0, 1, 2)],
        "triples_2": [(3, 2, 4)],
        "ref_ent_ids": [(1, 4)],
    }
    for name, rows in files.items():
        write_rows(tmp_path / name, rows)
    task = load(tmp_path)
    assert short(task, task.seed_links) == ["ax", "by"] and task.sizes == (2, 2)
