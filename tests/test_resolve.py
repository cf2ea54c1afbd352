"""Clusters within and across any number of sources."""

import json
import shutil

import pytest
import rdflib
from command_line import QUICK, edges, read_rows, refusal, succeed, write_rows
from registers import clusters_of, f1, pairs_in, rows, true_clusters, who, write

import kgalign
from kgalign.runtime import checkpoints
from kgalign.runtime.checkpoints import files

TABLES = {
    "a.csv": rows([*range(120), *range(20), *range(10)], "a"),
    "b.csv": rows(range(60, 200), "b"),
    "./c.csv": rows(range(0, 200, 2), "c"),
}


def resolve(sources, **options):
    with kgalign.quiet():
        return kgalign.resolve(sources, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three files, their truth, and a run that was made from inside the folder."""
    folder = tmp_path_factory.mktemp("resolve")
    truth = [(name, row["id"], who(row["id"])) for name in TABLES for row in TABLES[name]]
    write_rows(folder / "truth.tsv", [("source", "entity", "cluster"), *truth])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, table in TABLES.items():
            write(name, table)
        (folder / "said.txt").write_text(succeed("resolve", *TABLES, "--out", "run").out)
    return folder


def test_every_entity_has_a_row_under_its_source_as_it_was_spelt(folder):
    written = read_rows(folder / "run/clusters.tsv")
    assert list(written[0]) == ["source", "entity", "cluster", "confidence"]
    expected = [(name, row["id"]) for name in TABLES for row in TABLES[name]]
    assert sorted((row["source"], row["entity"]) for row in written) == sorted(expected)
    assert min(float(row["confidence"]) for row in written) > 0.5
    assert clusters_of(kgalign.Run.open(folder / "run")) == true_clusters(*TABLES.values())
    assert "a.csv has 30 duplicates." in (folder / "said.txt").read_text()


def test_evaluate_scores_pairs_and_whole_clusters(folder, tmp_path):
    scores = json.loads(
        succeed("evaluate", folder / "run", "--links", folder / "truth.tsv", "--json").out
    )
    assert scores["links"]["f1"] == scores["clusters"]["f1"] == 1
    pairs = write_rows(tmp_path / "pairs.tsv", [("60/a/1", "b.csv:60/b/1"), ("61/a/1", "62/b/1")])
    said = succeed("evaluate", folder / "run", "--links", pairs).out
    assert "recall 0.500" in said and "could not be judged" in said


def test_explain_report_and_export_work_on_clusters(folder, tmp_path):
    run = kgalign.Run.open(folder / "run")
    (explained,) = run.explain("a.csv:4/a/2")
    mates = {"a.csv:4/a/1", "a.csv:4/a/3", "./c.csv:4/c/1"}
    assert explained.source == "a.csv" and {mate.identifier for mate in explained.cluster} == mates
    linked = [one for one in explained.candidates if one.status == "linked"]
    assert {one.partner.identifier for one in linked} == mates
    assert all(one.same_values and one.contributions for one in linked)
    assert "./c.csv:4/c/1" in succeed("explain", folder / "run", "4/a/2").out
    assert "is in no source" in refusal("explain", folder / "run", "nobody")
    assert "./c.csv:4/c/1" in run.report()

    count = run.export("sameas", tmp_path / "links.nt")
    assert count == sum(map(len, TABLES.values())) - 200
    ends = list(rdflib.Graph().parse(tmp_path / "links.nt").subject_objects(rdflib.OWL.sameAs))
    assert all(one.split("/")[-3] == other.split("/")[-3] for one, other in ends)
    assert len({end for pair in ends for end in pair}) > count


def test_a_review_splits_and_joins(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    succeed("review", "run", "--count=1", "--out", tmp_path / "review.csv")
    (asked,) = read_rows(tmp_path / "review.csv", ",")
    answers = [(asked["left"], asked["right"], "no"), ("a.csv:51/a/1", "b.csv:151/b/1", "yes")]
    write_rows(tmp_path / "review.csv", [("left", "right", "decision"), *answers], ",")
    pairs = pairs_in(clusters_of(resolve(list(TABLES), review=tmp_path / "review.csv")))
    assert ("151/b/1", "51/a/1") in pairs
    assert tuple(sorted(key.partition(":")[2] for key in answers[0][:2])) not in pairs


def test_known_links_that_contradict_each_other_are_refused():
    verdicts = [("1/a/1", "2/a/1", "yes"), ("2/a/1", "3/a/1", "yes"), ("1/a/1", "3/a/1", "no")]
    links = [dict(zip(("left", "right", "match"), row, strict=True)) for row in verdicts]
    with pytest.raises(kgalign.InputError, match="a chain of known links joins them"):
        resolve([rows(range(30), "a")], links=links)


def test_keys_that_several_sources_have_need_their_source():
    tables = [[row | {"id": who(row["id"])} for row in rows(range(40), name)] for name in "abc"]
    with pytest.raises(kgalign.InputError, match="Say which is meant, as in '1:5'"):
        resolve(tables, links=[("5", "6")])
    assert resolve(tables, links=[("1:5", "3:5")]).record["counts"]["clusters"] == 40
    assert resolve(tables[:2], links=[("5", "5")]).record["counts"]["seed_links"] == 1


def test_one_source_with_no_duplicates_has_no_clusters():
    run = resolve([rows(range(400))])
    assert run.record["counts"]["clusters"] == 0 and "No two entities" in run.record["messages"][0]


def test_large_clusters_stay_whole():
    table = rows([*range(800), *[1] * 150, *[2] * 60])
    assert clusters_of(resolve([table])) == true_clusters(table)


def test_many_sources_and_a_block_of_identical_rows():
    tables = [rows(range(n % 7, 30 + n % 7), f"s{n}") for n in range(50)]
    tables[0] += rows([99] * 2000, "s0", noise=False)
    run = resolve(tables)
    assert clusters_of(run) == true_clusters(*tables)
    assert len(run.links) + len(run.candidates) < 20 * len(run.clusters)


def test_graphs_are_resolved_on_their_edges_with_a_model_and_resume(tmp_path, monkeypatch):
    task = kgalign.synthetic_pair(150, seed_ratio=0.5, names=False, values=False)
    graphs = task.left, task.right
    sources = [write_rows(tmp_path / f"{n}.tsv", edges(graph)) for n, graph in enumerate(graphs)]
    seeds, truth = (
        [
            tuple(graph.entities[end].as_py() for graph, end in zip(graphs, link, strict=True))
            for link in links
        ]
        for links in (task.seed_links, task.test_links)
    )
    command = ["resolve", *sources, "--links", write_rows(tmp_path / "seeds.tsv", seeds), QUICK[-1]]
    moments, save = [], files.write

    def keep_a_copy(*arguments):
        save(*arguments)
        moments.append(shutil.copytree(tmp_path / "run", tmp_path / f"moment-{len(moments)}"))

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SECONDS", 0)
        patch.setattr(files, "write", keep_a_copy)
        succeed(*command, "--device=cpu", "--out", tmp_path / "run")
    run = kgalign.Run.open(tmp_path / "run")
    assert run.evaluate(truth)["links"]["f1"] > 0.9 and len(run.embeddings()) == 300
    for moment in (moments[1], moments[-1]):
        succeed(*command, "--device=cpu", "--resume", "--out", moment)
        assert (moment / "clusters.tsv").read_bytes() == (
            tmp_path / "run/clusters.tsv"
        ).read_bytes()


def test_same_as_statements_are_known_links(tmp_path):
    same = "<http://a.org/1> <http://www.w3.org/2002/07/owl#sameAs> <http://b.org/9> ."
    for name, more in (("a", same), ("b", "")):
        facts = [f'<http://{name}.org/{n}> <http://x.org/p> "{name}{n}" .' for n in range(1, 10)]
        (tmp_path / f"{name}.nt").write_text("\n".join([*facts, more]) + "\n")
    clusters = resolve([tmp_path / "a.nt", tmp_path / "b.nt"], model="none").clusters.to_pylist()
    first = {(row["source"][-4:], row["entity"]) for row in clusters if row["cluster"] == 1}
    assert first >= {("a.nt", "http://a.org/1"), ("b.nt", "http://b.org/9")}


def test_identical_entities_of_other_types_stay_apart():
    table = [row | {"class": "person"} for row in rows([*range(40), 1], noise=False)]
    table += [row | {"class": "firm"} for row in rows([*range(50, 90), 51], noise=False)]
    run = resolve([table], types=["firm"], schemas={"1": {"columns": {"class": "class"}}})
    assert pairs_in(clusters_of(run)) == {("51//1", "51//2")}


def test_noisy_duplicates_are_found_in_one_table():
    table = rows([*range(300), *range(100), *range(40), *range(40)])
    run = resolve({"people": table})
    assert f1(pairs_in(clusters_of(run)), pairs_in(true_clusters(table))) > 0.99
    assert run.record["duplicates"] == {"people": pytest.approx(180, abs=2)}


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([], {}, "one or more sources"),
        ("a.csv", {}, "a list of"),
        (["a.csv", "a.csv"], {}, "given twice"),
        (["a.csv"], {"schemas": {"b.csv": {}}}, "a schema for 'b.csv'"),
        (["a.csv"], {"settings": {"matcher": "csls"}}, "evidence matcher"),
    ],
)
def test_bad_arguments_are_refused(sources, options, message):
    with pytest.raises(kgalign.InputError, match=message):
        resolve(sources, **options)
