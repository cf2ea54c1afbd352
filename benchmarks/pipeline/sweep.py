"""Time every command and public function from a cold start, on small and large generated inputs.

    python benchmarks/pipeline/sweep.py [--entities 300 12000] [--only PATTERN]

Each line runs once in a fresh process, on the CPU. A command's time includes Python's start and all
imports. A function's includes whatever its first call imports, but not the making of its input.
`datasets fetch` needs the network and `add_pictures` a pretrained model, so neither is here;
benchmarks/papers/pixels.py times the second.
"""

import argparse
import re
import tempfile
from pathlib import Path

import tables
from harness import ALIGN, header, python, row, write_inputs

import kgalign

SAME_AT_ANY_SIZE = ["--help", "info", "config", "datasets list", "demo"]
FIRST_RUN = "align ... --out run"
COMMANDS = [
    *SAME_AT_ANY_SIZE,
    "inspect left.tsv",
    "inspect people.csv",
    FIRST_RUN,
    "align ... --out none --model none",
    "align ... --out sinkhorn --matcher sinkhorn",
    "align ... --out otea --model otea --matcher csls",
    "align ... --out run --resume",
    "update run --right right.tsv --right-attributes right-values.tsv --out newer",
    "resolve people.csv --out clusters",
    "evaluate run --links test.tsv",
    "evaluate otea --links test.tsv",
    "explain run ENTITY",
    "report run",
    "review run --out review.csv",
    "review run --audit --out audit.csv",
    *(f"export run --format {to} --out links.{to}" for to in ("sameas", "sssom", "oaei")),
    "export run --format embeddings --out vectors.parquet",
    "export run --format scores --pairs test.tsv --out scores.tsv",
]

# What runs before the clock starts, and the calls that are timed after it, each on its own.
FUNCTIONS = {
    "": [
        "kgalign.ops",
        "kgalign.synthetic_pair(N)",
        "kgalign.load('left.tsv', 'right.tsv', links='seeds.tsv')",
        "kgalign.load('people.csv', 'people.csv')",
        "kgalign.Run.open('run').links",
    ],
    "task = kgalign.synthetic_pair(N, unmatched=0.1, seed=1)": [
        "task.split(0.5)",
        "kgalign.align(task, model='none', device='cpu')",
    ],
    "run = kgalign.Run.open('run')": [
        "run.candidates",
        "run.evaluate('test.tsv')",
        "run.score('test.tsv')",
        "run.embeddings()",
        "run.explain('ENTITY')",
        "run.report()",
        "run.with_min_confidence(0.9).export('sameas', 'sure.nt')",
        "run.write_review('review-2.csv')",
        "run.save('copy')",
        "kgalign.apply(run, run.result.task)",
    ],
    """import torch
from kgalign import ops
a, b, weight, attention = (
    torch.randn(shape, requires_grad=True) for shape in [(N, 72), (N, 72), (2, 72), (2, 2, 72)]
)
triples = torch.randint(N, (5 * N, 3))
edges, targets = triples[:, ::2], triples[:N, 0]""": [
        "ops.gaussian_sample_kl(a, b)[0].sum().backward()",
        "ops.transe_margin_loss(a, b, triples).backward()",
        "ops.TransEAdam(a, b)(triples)",
        "ops.sample_negatives(triples, N, 4, ops.NegativeSampler(triples, N, N, skip_known=True))",
        "ops.topk_similarity(a, b, 10, 'csls')",
        "ops.rank_of(a, b, targets, 'cosine')",
        "ops.relational_sum(a, b, ops.TypedEdges(triples, 1.0 * triples[:, 0], (N, N, N)))"
        ".sum().backward()",
        "ops.graph_attention(a, weight, attention, ops.Adjacency.from_edges(edges, N)).sum()"
        ".backward()",
        "ops.info_nce(a, b).backward()",
        "ops.multi_similarity(a, b).backward()",
    ],
}
PROGRAM = """import time, kgalign
N = {entities}
{before}
start = time.perf_counter()
{call}
print(time.perf_counter() - start)"""


def sweep(entities: int, only: str, first: bool) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        folder, task = Path(name), kgalign.synthetic_pair(entities, unmatched=0.1, seed=2027)
        write_inputs(task, folder)
        tables.write(folder / "people.csv", entities, len(tables.NAMES))
        entity = task.left.entities[task.test_links[0, 0]].as_py()
        for command in COMMANDS:
            wanted = re.search(only, command) or command == FIRST_RUN
            if wanted and (first or command not in SAME_AT_ANY_SIZE):
                words = command.replace("align ...", " ".join(ALIGN)).replace("ENTITY", entity)
                seconds[f"kgalign {command}"] = python(folder, "-m", "kgalign", *words.split())[0]
        for before, calls in FUNCTIONS.items():
            for call in filter(re.compile(only).search, calls):
                program = PROGRAM.format(entities=entities, before=before, call=call)
                seconds[call] = float(python(folder, "-c", program.replace("ENTITY", entity))[1])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="+", default=[300, 12_000], help="a side")
    parser.add_argument("--only", default="", help="a regular expression")
    arguments = parser.parse_args()
    sizes = arguments.entities
    columns = [sweep(size, arguments.only, size == sizes[0]) for size in sizes]
    header("Seconds, at N entities a side", *(f"{size:,}" for size in sizes))
    for label in columns[0]:
        row(
            f"`{label}`", *(f"{column[label]:.3f}" if label in column else "" for column in columns)
        )


if __name__ == "__main__":
    main()
