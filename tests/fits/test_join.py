"""Joins, against pandas' merge_asof."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitd
from fitd.config import load_config
from fitd.options import OptionError
from fitd.samples.references import References


def calibration(within="2s", join=None, **options):
    ref = {"topic": "lab", "within": within, **(join or {})}
    return fitd.Fit(**{"model": "linear", "x": "raw", "y": "ref.co", "join": {"ref": ref}, **options})


def nearest(rows, references, within):
    ordered = references.sort_values("t", kind="stable").drop_duplicates("t", keep="last")
    return pd.merge_asof(rows, ordered, on="t", direction="nearest", tolerance=within)


def test_rows_meet_the_nearest_reference_received_so_far():
    rng = np.random.default_rng(5)
    rows = pd.DataFrame({"t": np.arange(200.0), "raw": rng.random(200)})
    references = pd.DataFrame({"t": rng.uniform(0, 200, 40), "co": rng.random(40)})
    fit, parts = calibration(), []
    for i in range(4):
        fit.update(references[10 * i : 10 * i + 10], topic="lab")
        fit.update(some := rows[50 * i : 50 * i + 50])
        parts.append(nearest(some, references[: 10 * i + 10], 2.0))
    matched = pd.concat(parts).dropna()
    np.testing.assert_allclose(fit.result().coef, np.polyfit(matched.raw, matched.co, 1)[::-1], rtol=1e-10)
    counters = fit.counters
    assert (counters["samples"], counters["unmatched"]) == (len(matched), 200 - len(matched))
    assert (counters["bad_samples"], fit.complaint) == (0, None)


@pytest.mark.parametrize("jitter", [0, 8])
@pytest.mark.parametrize("keep", [3, 1000])
def test_inside_a_batch_a_row_sees_only_the_latest_references_before_it(jitter, keep):
    rng = np.random.default_rng(6)
    store, is_reference = References(4, 4.0, keep), rng.random(120) < 0.4
    t = np.arange(120.0) // 2 + np.where(
        is_reference, rng.integers(0, jitter + 1, 120), rng.integers(-5, 5, 120)
    )
    table, frame = np.c_[np.zeros((120, 2)), t, np.arange(120)], pd.DataFrame({"t": t, "co": range(120)})
    for batch in np.arange(120).reshape(4, 30):
        offered, asked = batch[is_reference[batch]], batch[~is_reference[batch]]
        store.offer(table[offered], offered)
        found = store.match(table[asked], asked)[3]
        store.settle()
        wanted = [
            nearest(frame[["t"]][i : i + 1], frame[:i][is_reference[:i]][-keep:], 4.0).co[0] for i in asked
        ]
        np.testing.assert_array_equal(found, wanted)
        assert store.save().shape[1] <= keep


def test_value_is_the_calibrated_reading_between_references():
    fit = calibration()
    fit.update({"t": [0, 10, 20, 30], "co": [1, 3, 5, -200]}, topic="lab")
    fit.update({"t": [0, 10, 22, 100], "raw": [0, 1, 2, 7]})
    assert (fit.result().n, fit.result().value) == (3, pytest.approx(15))


def test_a_joined_topic_has_its_own_clock_and_missing_values():
    join = {"time": "ms", "time_unit": "ms"}
    fit = calibration(
        join=join, y="2*`ref.CO(GT)`", missing=[-200], when='ref.ms <= t and ref.state != "off"'
    )
    references = {"ms": [0, 9000, 10000, 20000, 31000, 40000], "CO(GT)": [1, 3, -200, 5, 9, 9]}
    fit.update({**references, "state": ["on"] * 5 + ["off"]}, topic="lab")
    fit.update({"t": [0, 10, 20, 30, 40], "raw": [0, 1, 2, 3, 4]})
    assert (fit.result().coef, fit.counters["filtered"]) == (pytest.approx([2, 4]), 2)


def test_complaints_name_a_topic_or_field_that_never_appears():
    fit = calibration()
    fit.update({"t": [0, 1], "raw": 1})
    assert fit.complaint is None
    fit.update({"t": 100, "raw": 1})
    assert "no message has come on the topic 'lab'" in fit.complaint
    fit.update({"t": 100, "CO": 1}, topic="lab")
    assert "join.ref: no field 'co' among 't', 'CO'" in fit.complaint
    with pytest.raises(ValueError, match="no time field"):
        fit.update({"co": 1}, topic="lab")
    with pytest.raises(ValueError, match="joins no 'labs'; did you mean lab"):
        fit.update({"t": 1, "co": 1}, topic="labs")


@pytest.mark.parametrize(
    ("join", "error"),
    [
        ({"topic": "lab", "within": "1s"}, "join: name each one"),
        ({"ref": {"topic": "lab"}}, "join: ref.within: missing"),
        ({"ref": {"topc": "lab", "within": "1s"}}, "ref.topc: unknown option; did you mean topic"),
        ({"a b": {"topic": "lab", "within": "1s"}}, "can't start a field's name"),
    ],
)
def test_a_faulty_join_is_refused(join, error):
    with pytest.raises(OptionError, match=error):
        fitd.Fit(model="linear", x="raw", y="ref.co", join=join)


def test_the_calibration_recipe(capsys):
    root = Path(__file__).parents[2]
    assert load_config(root / "config/reference.toml").fits["co"].join["ref"].within == 1800
    page = (root / "docs/recipes/calibration.md").read_text()
    exec(page.partition("```python")[2].partition("```")[0], {})
    assert capsys.readouterr().out == "3 1 4.0\n"
