"""A mutated checkpoint is refused whole, or its fits work. FITD_FUZZ sets the number of examples."""

import copy
import os
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from checkpoints.specimen import FOLDERS, messages
from fitd.config import load_config
from fitd.engine.state import restore
from fitd.engine.vetting import Unsound
from fitd.service.checkpoints import Damaged, read_checkpoint
from saving import engine_of, receive, results, write_checkpoint

CONFIG, FILE = load_config(FOLDERS[-1] / "fitd.toml"), FOLDERS[-1] / "checkpoint"
FITS = read_checkpoint(FILE)[1]
NUMBERS = [0, 1, -1, 2, 3, 1000, 2**40, 2**63 - 1, -(2**63), 0.5, 1e300, -1e300, np.inf, np.nan]
VALUES = [*NUMBERS, None, True, "", "x", b"x", [], [[]], [0, 0], {}, np.zeros(2), np.zeros((1, 1), np.int64)]

fuzzed = settings(
    max_examples=int(os.environ.get("FITD_FUZZ", 60)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def places(value):
    """Each container within, with each of its indices."""
    if isinstance(value, dict | list):
        for index in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, index
            if index != "options":
                yield from places(value[index])


def mutate(state, rng):
    holder, index = rng.choice(list(places(state)))
    value, way = holder[index], rng.random()
    if isinstance(value, np.ndarray) and value.size and way < 0.7:
        value.flat[rng.randrange(value.size)] = np.array(rng.choice(NUMBERS)).astype(value.dtype)
    elif isinstance(value, np.ndarray) and way < 0.9:
        holder[index] = rng.choice([value[1:], value[..., 1:], value.T, value[None], np.r_[value, value]])
    elif way < 0.9:
        holder[index] = copy.deepcopy(rng.choice(VALUES))
    else:
        del holder[index]


def refused_whole_or_works(fits, names):
    engine = engine_of(CONFIG, names)
    try:
        restore(engine, fits)
    except Unsound:
        assert not any(feed.fitting.keys.slots for feed in engine.feeds.values())
    results(engine)
    receive(engine, messages(35, 45))
    results(engine)
    assert all(feed.fitting.counters["bad_messages"] == 0 for feed in engine.feeds.values())


@fuzzed
@given(st.sampled_from(list(FITS)), st.randoms(use_true_random=True), st.integers(1, 2))
def test_mutated_state(folder, name, rng, count):
    fits = copy.deepcopy({"all": FITS["all"], name: FITS[name]})
    for _ in range(count):
        mutate(fits[name], rng)
    write_checkpoint(folder / "file", fits)
    refused_whole_or_works(read_checkpoint(folder / "file")[1], fits)


@fuzzed
@given(st.sampled_from(list(FITS)), st.randoms(use_true_random=True), st.integers(1, 3))
def test_mutated_bytes_behind_a_right_checksum(folder, name, rng, count):
    write_checkpoint(file := folder / "file", {name: FITS[name]})
    body = bytearray(file.read_bytes()[:-4])
    for _ in range(count):
        at = rng.randrange(len(b"fitd checkpoint 2\n"), len(body))
        body[at : at + 1] = rng.randbytes(rng.choice([1] * 8 + [0, 2]))
    file.write_bytes(body + zlib.crc32(body).to_bytes(4))
    try:
        fits = read_checkpoint(file)[1]
    except Damaged:
        return
    refused_whole_or_works(fits, [name])


@fuzzed
@given(st.integers(0, FILE.stat().st_size - 1), st.integers(0, 8))
def test_any_cut_or_flipped_bit_is_noticed(folder, at, bit):
    contents = bytearray(FILE.read_bytes())
    contents[at:] = b"" if bit == 8 else bytes([contents[at] ^ 1 << bit]) + contents[at + 1 :]
    (folder / "file").write_bytes(contents)
    with pytest.raises(Damaged):
        read_checkpoint(folder / "file")
