import resource

import psutil
import pytest
import torch
from command_line import QUICK, refusal, succeed, write_task

import kgalign
from kgalign import models
from kgalign.budget import check_memory
from kgalign.config import make_config
from kgalign.linker.matchers import memory_needed as evidence_memory
from kgalign.runtime import memory

CPU = torch.device("cpu")
V1 = ("4:memory:/jobs/7", "memory/", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
V2 = ("0::/jobs/7", "", "memory.max", "memory.current", "")


@pytest.mark.parametrize("limited", ["jobs/7", "jobs", ""])
@pytest.mark.parametrize("version", [V1, V2])
def test_the_tightest_cgroup_counts_and_its_cache_is_free(tmp_path, monkeypatch, version, limited):
    membership, mount, limit_file, use_file, prefix = version
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{membership}\n")
    (tmp_path / mount / "jobs/7").mkdir(parents=True)
    for name in ("jobs/7", "jobs", ""):
        group, unlimited = tmp_path / mount / name, "max" if version is V2 else str(2**63 - 4096)
        (group / limit_file).write_text("9000\n" if name == limited else unlimited)
        (group / use_file).write_text("8000\n")
        (group / "memory.stat").write_text(f"{prefix}active_file 200\n{prefix}inactive_file 300\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_MOUNT", tmp_path)
    assert memory.available(CPU) == 1500
    for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT"):
        monkeypatch.setenv(name, "2")
    assert memory.available(CPU) == 750


def test_a_limit_on_addresses_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 50_000_000
    monkeypatch.setattr(resource, "getrlimit", lambda which: (limit, limit))
    assert 0 < memory.available(CPU) < 100_000_000


def test_a_job_that_cannot_fit_is_refused_before_it_trains(tmp_path, monkeypatch):
    graphs = write_task(kgalign.synthetic_pair(100), tmp_path)
    command = ["align", *graphs, "--links", tmp_path / "seeds.tsv", "--out", tmp_path / "run"]
    with monkeypatch.context() as patch:
        patch.delattr(models, "train")
        huge = "--set=ibmea.graph_size=1000000000", "--set=ibmea.sampling=never"
        message = refusal(*command, *huge, "--device=cpu")
    assert "Training ibmea needs about" in message and "GB is free" in message
    for advice in ("Lower ibmea.graph_size", "ibmea.sampling=always", "--model none"):
        assert advice in message
    assert not (tmp_path / "run").exists()

    monkeypatch.setattr(memory, "available", lambda device: 0)
    assert "The evidence matcher needs about" in refusal(*command, "--model=none")
    succeed(*command, *QUICK, "--model=none", "--no-memory-check")


def test_training_and_the_evidence_matcher_must_fit_together(monkeypatch):
    task, config = kgalign.synthetic_pair(500), make_config()
    parts = (
        models.memory_needed("ibmea", task, config.section("ibmea")),
        evidence_memory(task, config.section("evidence"), without=()),
    )
    monkeypatch.setattr(memory, "available", lambda device: sum(parts) - 1)
    with pytest.raises(kgalign.InputError, match="Training ibmea needs about"):
        check_memory(task, config, CPU)
    check_memory(task, make_config(matcher="csls"), CPU)
