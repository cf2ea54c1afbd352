import errno
import os
import signal
import time

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from kgalign.runtime import checkpoints
from kgalign.runtime.checkpoints import files, signals, state

ARRAYS = arrays(
    st.sampled_from([np.float32, np.int64, np.bool_]), array_shapes(min_dims=0, min_side=0)
)
LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.floats(width=32).map(np.float32),
    ARRAYS.map(np.transpose),
    ARRAYS.map(torch.tensor),
)
STATES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["array", "tensor", 1, (1, 2)]), inner)
    ),
    max_leaves=8,
)


def spelt_out(value):
    if isinstance(value, dict):
        return dict, spelt_out(list(value.items()))
    if isinstance(value, list | tuple):
        return type(value), [spelt_out(item) for item in value]
    if isinstance(value, np.ndarray | torch.Tensor):
        return value.dtype, value.shape, np.asarray(value).tobytes()
    return repr(value)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(content=STATES)
def test_a_state_comes_back_with_the_same_types_and_bits(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "state.safetensors"
    state.write_checked(state.flatten(content), path)
    assert spelt_out(state.unflatten(state.read_checked(path))) == spelt_out(content)


def test_every_changed_byte_and_every_cut_is_noticed(tmp_path):
    path, content = tmp_path / "state", {"weights": np.arange(3.0), "epoch": 7}
    state.write_checked(state.flatten(content), path)
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError):
                state.read_checked(path)


def fail():
    raise AssertionError("this state is not needed")


def test_outside_a_run_nothing_happens():
    checkpoints.offer("loop", fail, now=True)
    assert checkpoints.saved("loop") is None and checkpoints.once("step", lambda: 3) == 3


def test_an_offer_is_written_when_it_is_due(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def slow():
        clock[0] += 1
        return "slow"

    with checkpoints.kept_in(tmp_path, seconds=2):
        checkpoints.offer("loop", fail)
        clock[0] = 2
        checkpoints.offer("loop", slow)
        clock[0] = 20  # a write that took a second earns a longer wait
        checkpoints.offer("loop", fail)
        assert checkpoints.saved("loop") == "slow"
        clock[0] = 24
        checkpoints.offer("loop", lambda: "later")
        assert checkpoints.saved("loop") == "later"


@pytest.fixture
def history(tmp_path):
    """A folder with an early step, a later one that rests on it, and the last two of a loop."""
    journal = []
    with checkpoints.kept_in(tmp_path, seconds=0, journal=journal):
        for number, name in enumerate(["early", "later", "loop", "loop", "loop"]):
            journal.append(number)
            checkpoints.offer(name, lambda number=number: number)
    assert [each.name for each in files.listed(tmp_path)] == ["early", "later", "loop", "loop"]
    return tmp_path


def reopened(folder):
    journal = []
    with checkpoints.kept_in(folder, journal=journal):
        return [checkpoints.saved(name) for name in ("early", "later", "loop")], journal


@pytest.mark.parametrize(
    ("damaged", "states", "journal"),
    [
        (3, [0, 1, 3], [0, 1, 2, 3]),
        (2, [0, 1, 4], [0, 1, 2, 3, 4]),
        (1, [0, None, None], [0]),
        (0, [None, None, None], []),
    ],
)
def test_damage_costs_only_what_came_after_it(history, capsys, damaged, states, journal):
    path = files.listed(history)[damaged].path
    os.truncate(path, 100)
    assert reopened(history) == (states, journal)
    assert (f"{path} is damaged" in capsys.readouterr().err) == (states != [0, 1, 4])


def test_a_checkpoint_is_not_used_without_those_that_it_rests_on(history, capsys):
    files.latest(history)["later"].path.unlink()
    assert reopened(history) == ([0, None, None], [0])
    assert "later, which is missing" in capsys.readouterr().err


def test_a_full_disk_leaves_the_last_checkpoint(history, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("kgalign.runtime.atomic.flush", full)
    with pytest.raises(OSError, match=r"checkpoint of .* No space"), checkpoints.kept_in(history):
        checkpoints.offer("loop", lambda: 5, now=True)
    assert reopened(history)[0] == [0, 1, 4] and len(os.listdir(history)) == 3


def test_a_signal_waits_for_the_next_offer_and_a_later_one_does_not(tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match="143"), checkpoints.kept_in(tmp_path), signals.deferred(0):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        checkpoints.offer("loop", lambda: 1)
        fail()
    monkeypatch.setattr(signals, "_ECHO_SECONDS", -1)
    with pytest.raises(SystemExit, match="143"), signals.deferred(False):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        fail()
    assert reopened(tmp_path)[0] == [None, None, 1]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_programs_own_handler_is_left_alone():
    received = []
    before = signal.signal(signal.SIGTERM, lambda number, frame: received.append(number))
    try:
        with signals.raised(), signals.deferred(False):
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert received == [signal.SIGTERM]
