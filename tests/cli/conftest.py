import pytest
from command_line import write_task

import kgalign


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """A folder with seeds.tsv and test.tsv, and the arguments that name the graphs in it."""
    folder = tmp_path_factory.mktemp("inputs")
    task = kgalign.synthetic_pair(160, triples_per_entity=10, seed_ratio=0.75)
    return folder, write_task(task, folder)
