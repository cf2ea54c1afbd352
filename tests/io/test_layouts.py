import os
from pathlib import Path

import pytest
from reading import read_links
from spelling import edges, load_left, pairs, set_aside, values

from kgalign.errors import InputError
from kgalign.io import load

IDS = {
    "ent_ids_1": "0\ta\n1\tb\n2\tlonely\n",
    "ent_ids_2": "10\tx\n11\ty\n12\tz\n",
    "rel_ids_1": "5\tknows\n",
    "triples_1": "0\t5\t1\n",
    "triples_2": "10\t6\t11\n",
    "ref_ent_ids": "0\t10\n1\t11\n2\t12",
}
OPENEA = {
    "rel_triples_1": 'a\tr\t"b"\n',
    "rel_triples_2": "x\tr\ty\n",
    "ent_links": 'a\tx\n"b"\ty\n',
}


@pytest.fixture
def folder(write, tmp_path):
    def folder(files, name="data"):
        for path, text in files.items():
            write(f"{name}/{path}", text)
        return tmp_path / name

    return folder


def test_id_layout(folder):
    path = folder(IDS | {"training_attrs_1": "a\tborn\tdied\r\nb\n\nstranger\tborn\n"})
    task = load(path)
    assert (edges(task.left), edges(task.right)) == ({("a", "knows", "b")}, {("x", "6", "y")})
    assert values(task.left) == {("a", "born", None), ("a", "died", None)}
    assert pairs(task) == {("a", "x"), ("b", "y"), ("lonely", "z")}
    assert set_aside(task) == {"attributes of entities that have no id": 1}
    assert read_links(path / "ref_ent_ids")["left"].to_pylist() == ["a", "b", "lonely"]


def test_a_folder_s_own_split_is_the_default(folder):
    path = folder(IDS | {"sup_ent_ids": "1\t11\n"})
    task = load(path)
    assert (pairs(task), pairs(task, task.test_links)) == (
        {("b", "y")},
        {("a", "x"), ("lonely", "z")},
    )
    assert len(load(path, seed_ratio=1).seed_links) == 3
    replaced = load(path, links=[("a", "y")])
    assert (pairs(replaced), len(replaced.test_links)) == ({("a", "y")}, 0)


def test_numeric_links_may_have_any_name(folder, write):
    assert pairs(load(folder(IDS), links=write("mine.tsv", "1\t10\n"))) == {("b", "x")}


def test_ids_that_share_a_name_stay_apart(folder):
    task = load(folder(IDS | {"ent_ids_1": "0\ta\n1\ta\n2\t\n"}))
    assert pairs(task) == {("a#0", "x"), ("a#1", "y"), ("#2", "z")}


def test_openea_folds_and_quirks(folder):
    string = "^^<http://www.w3.org/2001/XMLSchema#string>"
    path = folder(
        OPENEA
        | {
            "attr_triples_1": f'a\tp\t"Unclosed\nc\tp\t"Say ""hi""{string}"\na\tq\t7{string}\n',
            "721_5fold/2/train_links": "a\tx\n",
            "721_5fold/2/valid_links": '"b"\ty\n',
            "721_5fold/2/test_links": "",
        }
    )
    task = load(path, fold=2)
    assert values(task.left) == {("a", "p", '"Unclosed'), ("c", "p", 'Say "hi"'), ("a", "q", "7")}
    assert (pairs(task), pairs(task, task.validation_links)) == ({("a", "x")}, {('"b"', "y")})
    with pytest.raises(InputError, match="there is no fold 3"):
        load(path, fold=3)


@pytest.mark.parametrize("layout", [IDS | {"ref_ent_ids": ""}, OPENEA | {"ent_links": ""}])
def test_a_folder_may_have_no_links(folder, layout):
    assert len(load(folder(layout)).seed_links) == 0


@pytest.mark.parametrize(
    "lines",
    [
        "<e:a>\t<e:born>\t-383-1-1\n<e:b>\t<e:born>\t1783-##-##\n",
        '<e:a> <e:born> "-383-1-1"^^<e:date> .\n<e:b> <e:born> "1783-##-##"^^<e:date> .\n',
        '<e:a>\t<e:born>\t"-383-1-1"^^<e:date> .\n<e:b> <e:born> "1783-##-##"^^<e:date> .\n',
    ],
)
def test_mmkg_values_in_each_form(folder, lines):
    files = {"G_EntityTriples.txt": '/m/1 r <e:"Al",_Jr.> .\n', "G_NumericalTriples.txt": lines}
    graph = load_left(folder(files)).left
    assert edges(graph) == {("/m/1", "r", 'e:"Al",_Jr.')}
    assert values(graph) == {("e:a", "e:born", "-383-1-1"), ("e:b", "e:born", "1783-##-##")}


@pytest.mark.parametrize("name", ["en_de", "data"])
def test_the_at_layout_puts_the_first_language_on_the_left(folder, name):
    files = {"P_de_v6.csv": "köln@@@ist, in@@@4\n", "P_en_v6.csv": '"c"@@@is@@@4\n'}
    files["en2de_fk.csv"] = '"c"@@@@köln\n'
    if name == "en_de":
        files["de2en_fk.csv"] = '4@@@4\nköln@@@"c"\n'
    task = load(folder(files, name))
    assert edges(task.right) == {("köln", "ist, in", "4")}
    assert pairs(task) == {('"c"', "köln")} | ({("4", "4")} if name == "en_de" else set())


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (IDS | {"triples_1": "0\t5\t1\n0\t5\t10\n"}, "triples_1:2: '10' is no id in ent_ids_1"),
        (IDS | {"triples_1": "0\t5\t1\n0\t5\n"}, "triples_1:2: expected 3 columns"),
        (IDS | {"ent_ids_1": "0\ta\n1\tb\n0\tc\n"}, "ent_ids_1:3: the id 0 already has another"),
        (IDS | {"ref_ent_ids": "10\t0\n"}, "ref_ent_ids:1: the columns are swapped"),
        (IDS | {"ent_ids_1": "", "triples_1": ""}, "left graph is empty"),
        ({"ent_ids_1": "0\ta\n"}, "the file triples_1 is missing"),
        ({"a.csv": "a,r,b\n", "b.csv": "a,r,b\n"}, "name them both"),
        ({"notes.md": ""}, "not a benchmark folder"),
        ({"G_EntityTriples.txt": ""}, "is one graph. Give the other too"),
    ],
)
def test_faults_are_named(folder, files, message):
    with pytest.raises(InputError, match=message):
        load(folder(files))


MMKG = ("mmkg/FB15K", "mmkg/DB15K", "mmkg/DB15K/DB15K_SameAsLink.txt")
GOLD = "oaei/person_turtle/person-gold.ttl"
PERSONS = (2004, 3500, 5500), (1002, 1500, 5500), (500, 0, 0)
# Each graph's entities, triples and attribute triples; then the seed, validation and test links.
REAL = {
    MMKG: ((14951, 592213, 29395), (12842, 89197, 48080), (12846, 0, 0)),
    ("dbp15k/zh_en",): ((19388, 70414, 0), (19572, 95142, 0), (15000, 0, 0)),
    ("dbp15k/fr_en",): ((19661, 105998, 0), (19993, 115722, 0), (15000, 0, 0)),
    ("dbp15k/zh_en_fixed_split",): ((19388, 70414, 0), (19572, 95142, 0), (4500, 0, 10500)),
    ("wk3l-15k/en_fr",): ((15169, 203356, 0), (15393, 169329, 0), (2496, 0, 0)),
    ("wk3l-15k/en_de",): ((15126, 209041, 0), (14603, 144244, 0), (1280, 0, 0)),
    ("srprs/en_fr_15k_V1",): ((15000, 36508, 60800), (15000, 33532, 53045), (4500, 0, 10500)),
    ("openea/D_Y_15K_V1",): ((15000, 30291, 0), (15000, 26638, 0), (3000, 1500, 10500)),
    ("openea/MovieGraph_tmdb-tvdb",): ((982, 3396, 5326), (982, 938, 4096), (196, 98, 688)),
    ("dwy100k-40pct/dbp_wd",): ((100000, 185316, 0), (100000, 179508, 0), (100000, 0, 0)),
    ("oaei/person_turtle/person1.ttl", "oaei/person_turtle/person2.ttl", GOLD): PERSONS,
    ("oaei/person_rdfxml/person11.rdf", "oaei/person_rdfxml/person12.rdf", GOLD): PERSONS,
}


@pytest.mark.skipif("KGALIGN_TEST_DATA" not in os.environ, reason="needs KGALIGN_TEST_DATA")
@pytest.mark.parametrize("names", REAL, ids=lambda names: names[0])
def test_real_benchmarks(names):
    paths = [Path(os.environ["KGALIGN_TEST_DATA"], name) for name in names]
    task = load(*paths[:2], links=paths[2] if paths[2:] else None)
    sizes = [(g.num_entities, len(g.triples), len(g.literals)) for g in (task.left, task.right)]
    links = tuple(map(len, (task.seed_links, task.validation_links, task.test_links)))
    assert (*sizes, links) == REAL[names]
