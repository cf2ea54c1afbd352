"""One pair of graphs gives the same links, whatever its format and the order of its rows."""

import bz2
import gzip
import os
import random
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyoxigraph as ox
import pytest
from command_line import FEW_EPOCHS, FEW_ROUNDS, edges, facts, named, succeed, write_rows

import kgalign
from kgalign.graph import among

TASK = kgalign.synthetic_pair(40, seed_ratio=0.5)
COLUMNS = ["subject", "predicate", "object"]


def shuffled(rows, path):
    return random.Random(path.name).sample(rows, len(rows))


def table(rows):
    return pa.table(list(zip(*rows, strict=True)), COLUMNS)


def write_table(rows, path):
    rows = shuffled(rows, path)
    match path.suffix:
        case ".tsv":
            return write_rows(path, rows)
        case ".csv":
            return write_rows(path, [COLUMNS, *rows], ",")
        case ".parquet":
            pq.write_table(table(rows), path)
            return path
        case ".gz" | ".bz2":
            plain = write_table(rows, path.with_suffix("")).read_bytes()
            path.write_bytes((gzip if path.suffix == ".gz" else bz2).compress(plain))
            return path
        case ".arrow":
            return table(rows)
        case ".pandas":
            return pd.DataFrame(rows, columns=COLUMNS)


def write_rdf(graph, path):
    statements = [
        ox.Triple(ox.NamedNode(subject), ox.NamedNode(predicate), term(value))
        for rows, term in ((edges(graph), ox.NamedNode), (facts(graph), ox.Literal))
        for subject, predicate, value in rows
    ]
    ox.serialize(shuffled(statements, path), path)
    return path


def links_from(folder, suffix):
    graphs = {"left": TASK.left, "right": TASK.right}
    attributes = None, None
    if suffix in ("nt", "ttl", "rdf", "nq", "jsonld"):
        sources = [write_rdf(graphs[side], folder / f"{side}.{suffix}") for side in graphs]
    else:
        sources = [write_table(edges(graphs[side]), folder / f"{side}.{suffix}") for side in graphs]
        attributes = [write_table(facts(graphs[s]), folder / f"{s}-facts.{suffix}") for s in graphs]
    task = kgalign.load(*sources, attributes=attributes, links=named(TASK, TASK.seed_links))
    return kgalign.align(task, device="cpu", settings=FEW_ROUNDS | FEW_EPOCHS).links


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    links = links_from(tmp_path_factory.mktemp("tsv"), "tsv")
    assert len(links) > 15
    return links


@pytest.mark.parametrize(
    "suffix",
    ["csv", "parquet", "tsv.gz", "csv.bz2", "arrow", "pandas", "nt", "ttl", "rdf", "nq", "jsonld"],
)
def test_every_format_gives_the_same_links(suffix, expected, tmp_path):
    assert links_from(tmp_path, suffix).equals(expected)


def people(count, seed):
    """Two tables of the same people, under other keys and with a few other birth years."""
    rng = random.Random(seed)

    def word():
        return "".join(rng.choice("bdfklmnprstv") + rng.choice("aeiou") for _ in range(4)).title()

    rows = [(f"{word()} {word()}", word(), rng.randint(1930, 2000)) for _ in range(count)]
    left = pd.DataFrame(rows, columns=["name", "town", "born"])
    right = left.assign(born=left.born + (left.index % 9 == 0))
    return [side.assign(id=rng.sample(range(1000), count)) for side in (left, right)]


SAVE = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "melted.csv": lambda frame, path: frame.melt("id").to_csv(path, index=False),
}


@pytest.mark.parametrize("suffix", SAVE)
def test_a_table_of_entities_gives_the_same_links_from_every_format(suffix, tmp_path):
    frames, paths = people(60, 0), [tmp_path / f"{side}.{suffix}" for side in ("a", "b")]
    for frame, path in zip(frames, paths, strict=True):
        SAVE[suffix](frame.sample(frac=1, random_state=0), path)
    options = ["--model=none", "--cardinality=one-to-one", "--out", tmp_path / "run"]
    succeed("align", *paths, *options)
    links = kgalign.Run.open(tmp_path / "run").links
    assert links.equals(kgalign.align(kgalign.load(*frames), model="none").links)
    found = {(int(row["left"]), int(row["right"])) for row in links.to_pylist()}
    assert found == set(zip(frames[0].id, frames[1].id, strict=True))


def test_tables_with_no_edges_train_no_model_and_link_no_strangers():
    left, right = people(120, 2)
    run = kgalign.align(kgalign.load(left[:70], right[50:]), device="cpu")
    assert not run.record["trained"]
    found = {(int(row["left"]), int(row["right"])) for row in run.links.to_pylist()}
    assert found == set(zip(left.id[50:70], right.id[50:70], strict=True))


def test_a_pair_that_is_marked_as_no_match_is_never_linked_or_exported(tmp_path):
    left, right = people(60, 1)
    verdicts = pd.DataFrame({"left": left.id[:6], "right": right.id[:6], "match": [*"yyyynn"]})
    run = kgalign.align(kgalign.load(left, right, links=verdicts), model="none")
    assert run.export("sameas", tmp_path / "links.nt", with_seeds=True) == 58
    exported = kgalign.load(left, right, links=tmp_path / "links.nt").seed_links
    assert not among(exported, run.result.task.rejected_links).any()


@pytest.mark.skipif("KGALIGN_TEST_DATA" not in os.environ, reason="needs KGALIGN_TEST_DATA")
@pytest.mark.parametrize("graphs", ["person_turtle/person?.ttl", "person_rdfxml/person1?.rdf"])
def test_the_oaei_persons_align_without_seeds(graphs):
    folder = Path(os.environ["KGALIGN_TEST_DATA"], "oaei")
    run = kgalign.align(kgalign.load(*sorted(folder.glob(graphs))), model="none")
    assert run.evaluate(folder / "person_turtle/person-gold.ttl")["links"]["f1"] >= 0.99
