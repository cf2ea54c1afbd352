"""Running the command line inside the test process, and the files that such tests read."""

import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache

import pytest

import kgalign
from kgalign.cli import main

FEW_ROUNDS = {"evidence.rounds": 1, "evidence.final_rounds": 1}
FEW_EPOCHS = {"ibmea.epochs": 4}
QUICK = [f"--set={key}={value}" for key, value in (FEW_ROUNDS | FEW_EPOCHS).items()]

HOSTILE = [
    "</script><script>document.title='owned'</script>",
    '<img src=x onerror="document.title=`owned`">',
    "<!-- $run ${script}",
    "[bold red]markup[/] [/nothing] :smile:",
    "\x1b[2J\x1b]0;owned\x07\x9b31m",
    "=HYPERLINK(1+1)",
    'say "hi", O\'Neil \\ &amp;',
    "tab\there\rand\nthere",
    "東京 Москва القاهرة 😀",
    "007",
    "NA",
    "null",
]


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def attempt(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return Outcome(ended.value.code, out.getvalue(), err.getvalue())


def succeed(*arguments):
    outcome = attempt(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome


def refusal(*arguments):
    """The message with which the command turns down its input."""
    outcome = attempt(*arguments)
    assert (outcome.status, outcome.out) == (2, ""), outcome
    return outcome.err


def read_rows(path, delimiter="\t"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def write_rows(path, rows, delimiter="\t"):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def edges(graph):
    names = graph.entities, graph.relations, graph.entities
    columns = (text.take(index) for text, index in zip(names, graph.triples.T, strict=True))
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


def facts(graph):
    literals = graph.literals
    owners = graph.entities.take(literals["entity"]), graph.attributes.take(literals["attribute"])
    return list(zip(*(c.to_pylist() for c in (*owners, literals["value"])), strict=True))


def named(task, links):
    return [(task.left.entities[a].as_py(), task.right.entities[b].as_py()) for a, b in links]


def write_task(task, folder):
    """Write a task as TSV, and return the arguments with which `align` reads its graphs."""
    for side, graph in (("left", task.left), ("right", task.right)):
        write_rows(folder / f"{side}.tsv", edges(graph))
        write_rows(folder / f"{side}-facts.tsv", facts(graph))
    write_rows(folder / "seeds.tsv", named(task, task.seed_links))
    write_rows(folder / "test.tsv", named(task, task.test_links))
    return [
        *(folder / "left.tsv", folder / "right.tsv"),
        *("--left-attributes", folder / "left-facts.tsv"),
        *("--right-attributes", folder / "right-facts.tsv"),
    ]


@cache
def align_hostile():
    """The run on two rings whose identifiers, relations and labels are all awkward text."""
    ring = list(zip(HOSTILE, HOSTILE[::-1], HOSTILE[1:] + HOSTILE[:1], strict=True))
    labels = [(text, "name", f"{text} label") for text in HOSTILE]
    notes = [(text, HOSTILE[0], f"{n} {text}") for n, text in enumerate(HOSTILE)]
    seeds = [(text, text) for text in HOSTILE[-3:]]
    task = kgalign.load(ring, ring, attributes=(labels + notes, labels + notes), links=seeds)
    return kgalign.align(task, model="none", settings=FEW_ROUNDS)
