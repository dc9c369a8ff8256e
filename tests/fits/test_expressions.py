"""Expressions, `lag` and `when`, against columns that numpy and pandas compute."""

import math
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitd
import oracle
from fitd.config import load_config
from fitd.options import OptionError
from fitd.samples.batch import Batch
from fitd.samples.fields import Field, Wave
from fitd.samples.intake import Intake
from fitd.samples.keys import Keys
from fitd.samples.options import SampleOptions

RNG = np.random.default_rng(3)
U, V, Y = RNG.uniform(1, 2, (3, 60))


def linear(x, y="y", **options):
    return fitd.Fit(model="linear", x=x, y=y, **options)


def assert_fits(result, columns, y, weights=1.0):
    table = np.column_stack([np.ones(len(y)), *columns, y, weights * np.ones(len(y))])
    table = table[np.isfinite(table).all(axis=1)]
    exact = oracle.least_squares(table[:, :-2].tolist(), table[:, -2].tolist(), table[:, -1].tolist())
    assert result.n == len(table)
    assert oracle.error(result.coef, exact) < 1e-11


@pytest.mark.parametrize(
    ("option", "weights"), [({"weight": "1/u"}, 1 / U), ({"sigma": "0.1*imu.v[:,1]"}, (0.1 * V) ** -2)]
)
def test_every_column_may_be_an_expression(option, weights):
    fit = linear(["u", "u**2", "sin(`v (m)`)*k"], "log(y)", **option)
    fit.update({"u": U, "v (m)": V, "y": Y, "k": 2, "imu": {"v": np.c_[U, V]}})
    assert_fits(fit.result(), [U, U**2, np.sin(V) * 2], np.log(Y), weights)


def test_points_may_be_expressions():
    fit = fitd.Fit(model="line", points=["r*cos(a)", "r*sin(a)"])
    fit.update({"a": U - 1, "r": 3 / np.cos(U - 1.4)})
    assert (fit.result().angle, fit.result().d) == pytest.approx((0.4, 3))


NAMES = ["Gyroscope X (deg/s)", "Time (s)", "CO(GT)", "PT08.S1(CO)", "PM2.5", "class", "NOx(GT)", "RH %"]


@pytest.mark.parametrize("name", [*NAMES, "g (m/s^2)", "a-b", "m/s", "pi", "0"])
def test_a_name_that_looks_like_code_is_a_name(name):
    fit = linear(name)
    fit.update({name: U, "y": Y})
    assert_fits(fit.result(), [U], Y)


def test_an_exact_name_wins_in_the_records_that_have_it():
    fit = linear("a-b")
    fit.update([{"a-b": U[:30], "a": 1, "b": 2, "y": Y[:30]}, {"a": U[30:], "b": V[30:], "y": Y[30:]}])
    assert_fits(fit.result(), [np.r_[U[:30], (U - V)[30:]]], Y)


@pytest.mark.parametrize("option", ["x", "y", "weight", "sigma", "when"])
@pytest.mark.parametrize(
    "text",
    [
        *("__import__('os')", "open(x)", "sinn(x)", "x +", "sin(x", "x^2", "lambda: 1", "(lambda x: x)(1)"),
        *("[x for x in y]", "{x for x in y}", "lag(x, -1)", "lag(x, 1.5)", "lag(x, 99999)", "np.sin(x)"),
    ],
)
def test_faulty_code_is_refused_by_option(option, text):
    with pytest.raises(OptionError, match=f"^{option}: in .* at column"):
        linear(**{"x": "x", option: text})


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"time_unit": "ms"}, {"t": 500 * np.arange(60)}),
        ({}, {"t": [f"1970-01-01T00:00:{i / 2:04.1f}" for i in range(60)]}),
        ({"sample_rate": 2}, {}),
    ],
)
def test_the_time_is_in_seconds(options, times):
    fit, t = linear(["sin(t)", "t"], **options), np.arange(60) / 2
    fit.update({"y": Y, **times})
    assert_fits(fit.result(), [np.sin(t), t], Y)


def test_naming_the_time_makes_it_necessary():
    with pytest.raises(ValueError, match="no time field 't'"):
        linear("u*t").update({"u": 1, "y": 1})


def test_missing_is_about_fields_and_not_what_is_computed():
    fit = linear("1/u - 1", missing=[-200, 0])
    fit.update({"u": [1, -200, 2, math.inf, 4, 0], "y": Y[:6]})
    assert_fits(fit.result(), [[0, -0.5, -0.75]], Y[:6:2])
    assert fit.counters["bad_samples"] == 3
    assert "in '1/u - 1', the field 'u' has no usable number" in fit.complaint


@pytest.mark.parametrize("cuts", [[0, 300], range(301), [0, 1, 3, 40, 41, 200, 300]])
def test_lag_counts_each_keys_rows_however_they_are_cut(cuts):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"k": rng.integers(3, size=300), "u": rng.random(300), "y": rng.random(300)})
    frame.loc[::17, "y"] = math.nan
    fit = linear(["lag(y, 1)", "lag(u, 5)", "lag(u*lag(y, 2), 1)"], by="k", when="u > 0.1")
    for start, stop in pairwise(cuts):
        fit.update(frame[start:stop])
    for key, rows in frame.groupby("k"):
        columns = [rows.y.shift(1), rows.u.shift(5), (rows.u * rows.y.shift(2)).shift(1)]
        assert_fits(fit.result(str(key)), columns, rows.y.where(rows.u > 0.1))


def test_rows_without_a_past_raise_no_complaint_and_reset_clears_it():
    fit = linear("lag(y, 2)")
    for y in (U, Y):
        fit.reset()
        fit.update({"y": y})
        assert_fits(fit.result(), [y[:-2]], y[2:])
    assert (fit.counters["bad_samples"], fit.complaint) == (4, None)


@pytest.mark.parametrize("lone_rows", [False, True])
def test_when_passes_rows_over(lone_rows):
    frame = pd.DataFrame({"u": U, "y": Y, "mode": ["run", "run", "idle"] * 20})
    fit = linear("u", when='mode == "run" and u < 1.9', window=10, missing=[0, 1])
    fit.update(frame.to_dict("records") if lone_rows else frame)
    kept = frame.query("mode == 'run' and u < 1.9")
    assert_fits(result := fit.result(), [kept.u[-10:]], kept.y[-10:])
    assert result.value == pytest.approx(result.coef[0] + result.coef[1] * kept.u.iloc[-1])
    assert (fit.counters["filtered"], fit.counters["bad_samples"], fit.complaint) == (60 - len(kept), 0, None)
    assert len(fit.trace(frame).n) == 60


def test_a_bad_row_among_filtered_ones_is_explained():
    fit = linear("log(u)", when="on")
    fit.update({"u": [1, -1, 2], "y": 1, "on": [True, True, False]})
    assert fit.complaint == "'log(u)' gives no usable number"
    fit.update({"u": 1, "y": 1})
    assert "no field 'on'" in fit.complaint
    assert (fit.counters["filtered"], fit.counters["bad_samples"]) == (1, 2)


def test_the_gas_furnace_recipe(data_dir):
    frame = pd.read_csv(data_dir / "gas_furnace.csv")
    model = load_config(Path(__file__).parents[2] / "config/gas_furnace.toml").fits["furnace"]
    fit = fitd.Fit(**model.model_dump(exclude_unset=True))
    fit.update(frame)
    columns = [frame.CO2.shift(1), frame.CO2.shift(2), frame.InputGasRate.shift(3)]
    assert_fits(fit.result(), columns, frame.CO2)


@pytest.mark.parametrize("x", [None, Field("t"), Field("2*u")])
def test_a_wave_loses_nothing_far_from_zero(x):
    stamps = 1_800_000_000 * 10**9 + np.arange(20) * 1_234_567
    batch = Batch([{"t": stamps, "u": stamps // 10**9 + U[:20]}], [b""])
    waves = [Wave(x, 0.25, 3, sine) for sine in (False, True)]
    intake = Intake(SampleOptions(time_unit="ns"), Keys(1), waves, [], False, 5)
    table = intake.tabulate(batch)[0]
    intake.deriver.derive(batch, table, np.zeros(20, np.int64), print)
    exact = [Fraction(int(stamp), 10**9) for stamp in stamps]
    if x == Field("2*u"):
        exact = [2 * Fraction(u) for u in batch.records[0]["u"]]
    angles = [math.tau * float(12 * value % 1) for value in exact]
    np.testing.assert_allclose(table.rows[:, 3:], np.c_[np.cos(angles), np.sin(angles)], atol=1e-13, rtol=0)


def test_powers_are_named_for_their_x():
    assert fitd.Fit(model="polynomial", degree=2, x="u + 1", y="y").result().names == [
        "1",
        "u + 1",
        "(u + 1)^2",
    ]
    assert fitd.Fit(model="polynomial", degree=2, time="ts", y="y").result().names == ["1", "ts", "ts^2"]
