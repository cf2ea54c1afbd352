import pytest
import torch

from kgalign import models, ops
from kgalign.models.ibmea.encoders import GraphEncoder
from kgalign.models.ibmea.sampling import sample_two_hops


def test_with_a_large_fanout_the_subgraph_gives_the_whole_graphs_output():
    torch.manual_seed(0)
    adjacency = ops.Adjacency.from_edges(torch.randint(300, (350, 2)), 310)
    encoder = GraphEncoder(adjacency, models.IbmeaConfig(graph_size=8, dropout=0))
    rows = torch.tensor([305, 7, 120, 8])
    entities, edges, places = sample_two_hops(adjacency, rows, fanout=50)
    assert len(entities) < 100
    torch.testing.assert_close(encoder(places, (encoder.table[entities], edges)), encoder(rows))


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
