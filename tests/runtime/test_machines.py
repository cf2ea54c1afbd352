"""Machines that differ from a developer's: their GPUs, launchers, file systems and locales."""

import errno
import fcntl
import importlib
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from command_line import QUICK, attempt, write_rows

import kgalign
from kgalign import InputError, ops
from kgalign.ops import native
from kgalign.runs.folder import claimed
from kgalign.runtime import devices, launcher

TASK = kgalign.synthetic_pair(100)
LAUNCHED = {"WORLD_SIZE": "4", "RANK": "3", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}


def links():
    return kgalign.align(TASK, matcher="csls", device="cpu", settings={"ibmea.epochs": 6}).links


@pytest.fixture
def environment(monkeypatch):
    return lambda variables: [monkeypatch.setenv(*each) for each in variables.items()]


@pytest.fixture
def tables(tmp_path):
    rows = [("name", "born"), ("Zoë Åberg", "1901-02-03"), ("Ann Lee", "1950-06-07")]
    return [write_rows(tmp_path / f"{side}.csv", rows, ",") for side in "ab"]


def test_a_gpu_that_torch_cannot_run_on_is_passed_over(monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert devices.choose_device("auto").type == "cpu"
    assert "no kernel image is available. Going on with the CPU" in capsys.readouterr().err
    with pytest.raises(InputError, match="can't run on the GPU: CUDA error: no kernel image"):
        devices.choose_device("cuda")


def test_running_out_of_gpu_memory_says_how_to_go_on(monkeypatch, tables, tmp_path):
    def too_large(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 9 GiB")

    monkeypatch.setattr("kgalign.steps.matched", too_large)
    outcome = attempt("align", *tables, "--out", tmp_path / "run")
    assert outcome.status == 1
    assert "--resume --device cpu" in outcome.err and "9 GiB" in outcome.err


@pytest.mark.parametrize("obstacle", [None, "no kernel image"])
def test_compiled_code_asks_whether_the_kernels_serve_a_device(monkeypatch, obstacle, recwarn):
    monkeypatch.setattr(native, "_served", {})
    monkeypatch.setattr(native, "_obstacle", lambda _: obstacle)
    torch.compiler.reset()
    choose = torch.compile(lambda x: x[: 1 + native.serves(x)], fullgraph=True, backend="eager")
    assert len(choose(torch.empty(3, device="meta"))) == (1 if obstacle else 2)


@pytest.mark.parametrize("stray", [{"WORLD_SIZE": "8"}, {"WORLD_SIZE": "8", "RANK": "5"}])
def test_a_stray_world_size_leaves_a_process_alone(environment, capsys, stray):
    environment(stray)
    assert len(links())
    assert "MASTER_ADDR, MASTER_PORT. Going on as one process" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "gpus", "expected"),
    [
        ({"LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2"}, 2, 1),
        ({}, 1, 0),
        ({}, 4, "LOCAL_RANK does not say"),
        ({"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "4"}, 2, "--nproc-per-node=2"),
        ({"LOCAL_RANK": "2"}, 2, "GPUs for only 2"),
        ({"LOCAL_RANK": "one"}, 2, "LOCAL_RANK must be a whole number"),
    ],
)
def test_each_process_gets_a_gpu_of_its_own_or_a_reason(environment, more, gpus, expected):
    environment(LAUNCHED | more)
    if isinstance(expected, int):
        assert launcher.own_gpu(gpus) == expected
    else:
        with pytest.raises(InputError, match=expected):
            launcher.own_gpu(gpus)


def test_without_flock_a_folder_still_has_one_writer(monkeypatch, tables, tmp_path):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    folder = tmp_path / "run"
    holder = (
        "import fcntl, pathlib, sys, unittest.mock as mock; from kgalign.runs.folder import claimed"
        f"\nfcntl.flock = mock.Mock(side_effect=OSError({errno.ENOSYS}, ''))"
        "\nwith claimed(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    monkeypatch.setattr(fcntl, "flock", unsupported)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder, folder], **pipes) as first:
        assert first.stdout.readline()
        with pytest.raises(InputError, match=r"Another process.*delete .*held"), claimed(folder):
            pass
        first.kill()
    assert attempt("align", *tables, "--out", folder, *QUICK).status == 0
    assert not [*folder.glob(".*")]


def test_threads_with_one_seed_give_the_same_links():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(links), pool.submit(links)
    assert first.result() == second.result() == links()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parent_s_threads():
    def search():
        ops.topk_similarity(*torch.randn(2, 2000, 32), 3)

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        search()
        child = multiprocessing.get_context("fork").Process(target=search)
        child.start()
    finally:
        torch.set_num_threads(threads)
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_name_is_found_under_an_ascii_locale(tables, tmp_path):
    attempt("align", *tables, "--out", tmp_path / "run", *QUICK)
    command = [sys.executable, "-m", "kgalign", "explain", tmp_path / "run", "Zoë Åberg".encode()]
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, check=True)
    assert rb"Zo\xeb" in shown.stdout


def test_info_names_a_damaged_extension(monkeypatch):
    def damaged(name, package=None, real=importlib.import_module):
        if name == "._cpu":
            raise ImportError("_cpu.so: invalid ELF header")
        return real(name, package)

    monkeypatch.setattr(importlib, "import_module", damaged)
    monkeypatch.delattr(kgalign, "ops")
    for name in ("kgalign.ops", "kgalign.ops.allocation"):
        monkeypatch.delitem(sys.modules, name)
    outcome = attempt("info")
    assert outcome.status == 1 and "torch" in outcome.out
    assert "invalid ELF header. Install kgalign again" in outcome.err


@pytest.mark.parametrize(("choice", "builds"), [("AUTO", True), ("ON", False)])
def test_an_old_nvcc_is_left_out_or_named(tmp_path, choice, builds):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.5, V11.5.119'\n")
    nvcc.chmod(0o755)
    command = [sys.executable, "-m", "cmake", "-S", Path(__file__).parents[2], "-B", tmp_path / "b"]
    command += [f"-DKGALIGN_CUDA={choice}", f"-DPython_EXECUTABLE={sys.executable}"]
    command += [f"-Dpybind11_DIR={pytest.importorskip('pybind11').get_cmake_dir()}"]
    done = subprocess.run(command, env=os.environ | {"CUDACXX": str(nvcc)}, capture_output=True)
    assert (done.returncode == 0) == builds
    assert b"need nvcc 12 or later" in done.stderr


@pytest.mark.parametrize(
    ("policy", "spins"), [({}, "1000"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "30000000000")]
)
def test_idle_threads_sleep_soon_unless_the_user_chose(policy, spins):
    chosen = ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")
    variables = {name: value for name, value in os.environ.items() if name not in chosen}
    variables |= policy | {"OMP_DISPLAY_ENV": "VERBOSE"}
    command = [sys.executable, "-c", "from kgalign import align"]
    shown = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown.stderr
