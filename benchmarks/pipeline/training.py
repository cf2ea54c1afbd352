"""Training speed on DBP15K zh_en, beside the peers: python benchmarks/pipeline/training.py

ibmea: an epoch with four modalities and 4,500 links, on the kernels and on the ops' references.
transe: triples a second, beside plain PyTorch and (on a CPU, if it is installed) PyKEEN.
KGALIGN_TEST_DATA names the folder that holds dbp15k.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import torch
from harness import data, fresh, header, peak_gigabytes, row
from torch.nn import functional

import kgalign
from kgalign import models, ops
from kgalign.config import make_config
from kgalign.graph import Images, KnowledgeGraph, Task
from kgalign.models.ibmea.trainer import Trainer
from kgalign.models.otea.transe import TransE

# Every TransE contender: 100-d unit entities, L2, margin 0.5, a Bernoulli negative each, and Adam.
TRANSE = models.OteaConfig(
    dimension=100, margin=0.5, negatives=1, triple_batch=4096, triple_rate=1e-3
)


def median_seconds(epoch: Callable[[], object], device: torch.device) -> float:
    """Of the epochs after the first: at least three, and at least a second of them."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < 1:
        start = time.perf_counter()
        epoch()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def ibmea(task: Task, device: torch.device, *, reference: bool, precision: str) -> float:
    """The paper's network."""
    rng = np.random.default_rng(0)
    task = replace(task, left=_filled(task.left, rng), right=_filled(task.right, rng))
    config = make_config("ibmea-paper", {"ibmea.precision": precision}).section("ibmea")
    config = replace(config, batch_size=len(task.seed_links))
    links = torch.tensor(task.seed_links, device=device)
    with ops.use_reference() if reference else nullcontext():
        trainer = Trainer(task, config, config.signals, device)
        return median_seconds(partial(trainer.train_epoch, 0, links), device)


def _filled(graph: KnowledgeGraph, rng: np.random.Generator) -> KnowledgeGraph:
    """Give each entity a random image, and about as many attributes as the paper's copy has."""
    count = graph.num_entities
    owners = np.arange(count).repeat(15)
    attributes = (1000 * rng.random(len(owners)) ** 3).astype(np.int64)
    return replace(
        graph,
        attributes=pa.array(map(str, range(1000))),
        literals=pa.table(
            {"entity": owners, "attribute": attributes, "value": pa.nulls(len(owners))}
        ),
        images=Images(np.arange(count), rng.standard_normal((count, 2048), np.float32)),
    )


def _tables(graph: KnowledgeGraph, device: torch.device) -> list[torch.Tensor]:
    sizes = graph.num_entities, graph.num_relations
    return [0.03 * torch.randn(size, TRANSE.dimension, device=device) for size in sizes]


def transe(task: Task, device: torch.device) -> float:
    entities, relations = _tables(task.right, device)
    model = TransE(entities, relations, torch.tensor(task.right.triples), TRANSE)
    return median_seconds(model.train_epoch, device)


def transe_plain(task: Task, device: torch.device) -> float:
    """One lookup for all four ends, fused Adam, and nothing that waits for the device."""
    graph = task.right
    entities, relations = tables = [table.requires_grad_() for table in _tables(graph, device)]
    optimiser = torch.optim.Adam(tables, TRANSE.triple_rate, fused=True)
    triples = torch.tensor(graph.triples, device=device)
    head_probability = ops.NegativeSampler(triples, len(entities), len(relations)).head_probability

    def epoch() -> None:
        shuffled = triples[torch.randperm(len(triples), device=device)]
        ends = shuffled[:, ::2]
        at_head = torch.rand(len(ends), device=device) < head_probability[shuffled[:, 1]]
        others = torch.randint(len(entities), (len(ends), 1), device=device)
        corrupted = torch.where(torch.stack([at_head, ~at_head], 1), others, ends)
        for batch in torch.cat([ends, corrupted, shuffled[:, 1:2]], 1).split(TRANSE.triple_batch):
            vectors = functional.normalize(entities.index_select(0, batch[:, :4].flatten()))
            heads, tails = vectors.view(len(batch), 2, 2, -1).unbind(2)
            moves = relations.index_select(0, batch[:, 4]).unsqueeze(1)
            true, false = (heads + moves - tails).norm(dim=2).unbind(1)
            optimiser.zero_grad()
            (TRANSE.margin + true - false).relu().mean().backward()
            optimiser.step()

    return median_seconds(epoch, device)


def transe_pykeen(task: Task, device: torch.device) -> float:
    """PyKEEN's own loop. Its set-up is paid once for a run, so it is kept out of the epochs."""
    from pykeen.losses import MarginRankingLoss
    from pykeen.models import TransE as PykeenTransE
    from pykeen.training import SLCWATrainingLoop, TrainingCallback
    from pykeen.triples import CoreTriplesFactory

    graph = task.right
    factory = CoreTriplesFactory(
        torch.tensor(graph.triples), graph.num_entities, graph.num_relations
    )
    model = PykeenTransE(
        triples_factory=factory,
        embedding_dim=TRANSE.dimension,
        scoring_fct_norm=2,
        loss=MarginRankingLoss(TRANSE.margin),
        random_seed=0,
    ).to(device)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=torch.optim.Adam(model.parameters(), TRANSE.triple_rate, fused=True),
        negative_sampler="bernoulli",
        automatic_memory_optimization=False,
    )

    class Clock(TrainingCallback):
        def post_epoch(self, epoch: int, epoch_loss: float, **_: object) -> None:
            ends.append(time.perf_counter())

    ends: list[float] = []
    options = {"batch_size": TRANSE.triple_batch, "use_tqdm": False, "pin_memory": False}
    loop.train(factory, num_epochs=6, callbacks=Clock(), **options)
    return float(np.median(np.diff(ends)))


CONTENDERS = {
    "ibmea": {
        "kgalign": partial(ibmea, reference=False, precision="bfloat16"),
        "kgalign, float32 products": partial(ibmea, reference=False, precision="float32"),
        "the ops' references": partial(ibmea, reference=True, precision="float32"),
    },
    "transe": {"kgalign": transe, "plain PyTorch": transe_plain, "PyKEEN": transe_pykeen},
}


def measure(contender: Callable, task: Task, device: torch.device) -> tuple[float, float]:
    """The seconds an epoch, and the peak memory in GB on the device."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        return contender(task, device), torch.cuda.max_memory_allocated() / 1e9
    return fresh(_measure_on_cpu, contender, task)


def _measure_on_cpu(contender: Callable, task: Task) -> tuple[float, float]:
    with ops.reuse_memory():  # as in kgalign.models.train, and it helps the peers too
        seconds = contender(task, torch.device("cpu"))
    return seconds, peak_gigabytes()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=[*CONTENDERS])
    parser.add_argument("--device", type=torch.device, default="cpu")
    arguments = parser.parse_args()
    device = arguments.device
    task = kgalign.load(data("dbp15k/zh_en"), seed_ratio=0.3)

    print(f"{ops.backend_info()}\n")
    header("Epoch", "ms", "Against kgalign", "Million triples/s", "Peak GB")
    for model in arguments.only:
        first = None
        for name, contender in CONTENDERS[model].items():
            if name == "PyKEEN" and not (device.type == "cpu" and find_spec("pykeen")):
                row(f"{model}, {name}", "not run", "", "", "")
                continue
            seconds, memory = measure(contender, task, device)
            first = first or seconds
            rate = f"{len(task.right.triples) / seconds / 1e6:.2f}" if model == "transe" else ""
            cells = f"{1e3 * seconds:.1f}", f"{seconds / first:.1f}×", rate, f"{memory:.1f}"
            row(f"{model}, {name}", *cells)


if __name__ == "__main__":
    main()
