import pytest
from command_line import FEW_EPOCHS, FEW_ROUNDS, align_hostile

import kgalign


@pytest.fixture(scope="session")
def task():
    return kgalign.synthetic_pair(220, unmatched=0.1, seed_ratio=0.6)


@pytest.fixture(scope="session")
def run(task):
    return kgalign.align(task, settings=FEW_EPOCHS | FEW_ROUNDS, device="cpu")


@pytest.fixture(scope="session")
def hostile_run():
    return align_hostile()
