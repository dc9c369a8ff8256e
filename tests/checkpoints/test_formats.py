"""Checkpoints of every format open, and their fits go on as those that were never interrupted."""

import json

import pytest

from checkpoints.specimen import FOLDERS, captured, fill, outcome
from fitd.engine.state import restore
from fitd.service.checkpoints import read_checkpoint
from saving import open_engine, write_checkpoint


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for name, item in items for at, leaf in leaves(item, (*path, name)).items()}


def assert_close(found, wanted, within):
    """A later version may have more fields."""
    for at, value in wanted.items():
        assert found[at] == (
            pytest.approx(value, within, within / 1000) if isinstance(value, float) else value
        ), at


def outcome_of(config, checkpoint):
    engine = open_engine(config)
    assert restore(engine, read_checkpoint(checkpoint)[1]) == (list(engine.feeds), [])
    return leaves(outcome(engine))


@pytest.mark.parametrize("kept", FOLDERS, ids=lambda path: path.name)
def test_a_kept_checkpoint_opens(kept):
    found = outcome_of(kept / "fitd.toml", kept / "checkpoint")
    wanted = leaves(json.loads((kept / "results.json").read_text()))
    assert_close(found, wanted, 1e-6)


def test_every_model_goes_on_as_if_uninterrupted(folder):
    config = FOLDERS[-1] / "fitd.toml"
    engine = fill(open_engine(config))
    fits = captured(engine)
    wanted = leaves(outcome(engine))
    write_checkpoint(folder / "saved", fits)  # only now: later samples must not have reached the capture
    assert_close(outcome_of(config, folder / "saved"), wanted, 1e-9)
