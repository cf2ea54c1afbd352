"""Time every command and public function from a cold start, on a small and a large generated pair.

    python benchmarks/pipeline/sweep.py [--entities 300,12000] [--only PATTERN]

Each line runs once in a fresh process, so its time includes Python's start and all imports. A
function's input is prepared in that process too, outside the time.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

import kgalign

ALIGN = "align left.tsv right.tsv --left-attributes left-values.tsv"
ALIGN += " --right-attributes right-values.tsv --links seeds.tsv --quiet"
COMMANDS = [
    "--help",
    "info",
    "config",
    "datasets list",
    "demo",
    "ALIGN --out run",
    "ALIGN --out none --model none",
    "ALIGN --out otea --model otea --matcher csls",
    "ALIGN --out run --resume",
    "evaluate run --links test.tsv",
    "evaluate otea --links test.tsv",
    "explain run ENTITY",
    "report run",
    "review run --out review.csv",
    *(f"export run --format {to} --out links.{to}" for to in ("sameas", "sssom", "oaei")),
    "export run --format embeddings --out vectors.parquet",
    "export run --format scores --pairs test.tsv --out scores.tsv",
]
SAME_AT_ANY_SIZE = COMMANDS[:5]

OPENED = "run = kgalign.Run.open('run')"
FUNCTIONS = [
    ("", "kgalign.ops"),
    ("", "kgalign.synthetic_pair(ENTITIES)"),
    ("", "kgalign.load('left.tsv', 'right.tsv', links='seeds.tsv')"),
    ("", "kgalign.Run.open('run').links"),
    (OPENED, "run.candidates"),
    (OPENED, "run.evaluate('test.tsv')"),
    (OPENED, "run.score('test.tsv')"),
    (OPENED, "run.embeddings()"),
    (OPENED, "run.explain('ENTITY')"),
    (OPENED, "run.report()"),
    (OPENED, "run.with_min_confidence(0.9).export('sameas', 'sure.nt')"),
    (OPENED, "run.write_review('review-2.csv')"),
    (OPENED, "run.save('copy')"),
]
PROGRAM = """import time, kgalign
{}
start = time.perf_counter()
{}
print(time.perf_counter() - start)"""


def write_pair(entities: int, folder: Path) -> str:
    """Write the input files, and return an entity that has no seed link."""
    task = kgalign.synthetic_pair(entities, unmatched=0.1, seed=2027)

    def write(name: str, *columns: pa.Array) -> None:
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter="\t", quoting_style="none"
        )
        table = pa.table(columns, names=list("abc"[: len(columns)]))
        pyarrow.csv.write_csv(table, folder / f"{name}.tsv", options)

    for side, graph in [("left", task.left), ("right", task.right)]:
        head, relation, tail = graph.triples.T
        names, facts = graph.entities, graph.literals
        write(side, names.take(head), graph.relations.take(relation), names.take(tail))
        attribute = graph.attributes.take(facts["attribute"])
        write(f"{side}-values", names.take(facts["entity"]), attribute, facts["value"])
    for name, links in [("seeds", task.seed_links), ("test", task.test_links)]:
        write(name, task.left.entities.take(links[:, 0]), task.right.entities.take(links[:, 1]))
    return task.left.entities[task.test_links[0, 0]].as_py()


def python(folder: Path, *arguments: str) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(arguments)} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def sweep(entities: int, only: str, first: bool) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        entity = write_pair(entities, folder)
        for command in COMMANDS:
            wanted = re.search(only, command) or command == "ALIGN --out run"
            if wanted and (first or command not in SAME_AT_ANY_SIZE):
                words = command.replace("ALIGN", ALIGN).replace("ENTITY", entity).split()
                label = command.replace("ALIGN", "align ...")
                seconds[f"kgalign {label}"] = python(folder, "-m", "kgalign", *words)[0]
        for before, call in FUNCTIONS:
            if re.search(only, call):
                filled = call.replace("ENTITIES", str(entities)).replace("ENTITY", entity)
                seconds[call] = float(python(folder, "-c", PROGRAM.format(before, filled))[1])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", default="300,12000", help="in each graph")
    parser.add_argument("--only", default="", help="a regular expression")
    arguments = parser.parse_args()
    sizes = [int(size) for size in arguments.entities.split(",")]
    columns = [sweep(size, arguments.only, size == sizes[0]) for size in sizes]
    print("| Seconds, at entities a side |", *(f"{size:,} |" for size in sizes))
    print("|---|" + "--:|" * len(sizes))
    for label in columns[0]:
        print(f"| `{label}` |", *(f"{c[label]:.2f} |" if label in c else "|" for c in columns))


if __name__ == "__main__":
    main()
