import pytest
import torch

from kgalign import models, ops
from kgalign.features.descriptions import named
from kgalign.graph import synthetic_pair
from kgalign.models.ibmea.encoders import GraphEncoder
from kgalign.models.ibmea.model import Ibmea
from kgalign.models.ibmea.sampling import sample_two_hops


def test_with_a_large_fanout_the_subgraph_gives_the_whole_graphs_output():
    torch.manual_seed(0)
    adjacency = ops.Adjacency.from_edges(torch.randint(300, (350, 2)), 310)
    rows = torch.tensor([305, 7, 120, 8])
    assert len(sample_two_hops(adjacency, rows, fanout=50).entities) < 100

    def encoded(sampling):
        torch.manual_seed(1)
        config = models.IbmeaConfig(graph_size=8, sampling=sampling, fanout=50)
        return GraphEncoder(adjacency, config)(rows)

    torch.testing.assert_close(encoded("always"), encoded("never"))


def test_with_a_large_fanout_sampled_anchors_and_tokens_give_the_same_too():
    task = named(synthetic_pair(300, triples_per_entity=1))
    links, rows = torch.tensor(task.seed_links) + torch.tensor([0, 300]), torch.arange(0, 600, 7)

    def encoded(sampling):
        torch.manual_seed(1)
        config = models.IbmeaConfig(graph_size=8, sampling=sampling, fanout=200)
        model = Ibmea(task, config, ("structure", "values", "names"), torch.device("cpu"))
        model.encoders.structure.place(links, torch.ones(len(links)))
        return model(rows)

    torch.testing.assert_close(encoded("always"), encoded("never"))


def test_a_hubs_neighbours_are_equally_likely():
    torch.manual_seed(0)
    star = torch.stack([torch.zeros(9, dtype=torch.int64), torch.arange(1, 10)], 1)
    adjacency, counts = ops.Adjacency.from_edges(star, 10), torch.zeros(10)
    for _ in range(300):
        entities, edges, _ = sample_two_hops(adjacency, torch.tensor([0]), fanout=4)
        assert edges.row_start[1] == 4
        counts[entities[edges.columns[:4]]] += 1
    assert (counts / 300).tolist() == pytest.approx([0.4] * 10, abs=0.1)


def test_sampling_is_chosen_by_size_and_needs_less_memory(task):
    assert not models.IbmeaConfig().is_sampled(200_000)
    assert models.IbmeaConfig().is_sampled(2_000_000)
    sampled, whole = (
        models.memory_needed("ibmea", task, models.IbmeaConfig(sampling=choice))
        for choice in ("always", "never")
    )
    assert 0 < sampled < whole
