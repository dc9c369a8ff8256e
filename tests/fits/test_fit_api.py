"""What `Fit` takes as data and options, and what it says of the rest."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitd import Fit

CURVE = {"model": "polynomial", "x": "x", "y": "y"}
X, Y = [0.0, 1.0, 2.0, 3.0], [1.0, 3.0, 5.0, 7.0]


def assert_fits(fit, data):
    fit.update(data)
    assert fit.result().n == 4
    assert_allclose(fit.result().coef, [1, 2], rtol=1e-14)


@pytest.mark.parametrize(
    "data",
    [
        {"x": range(4), "y": tuple(Y)},
        {"x": np.array(X, ">f4"), "y": np.array(Y, np.uint8)},
        {"x": np.repeat(X, 2)[::2], "y": ["1", "3.0", " 5", "7e0"]},
        {"x": [False, True, 2, np.int16(3)], "y": np.array(Y, object)},
        {"x": [*X, 4], "y": np.ma.masked_equal([*Y, 0], 0)},
        [{"x": x, "y": y} for x, y in zip(X, Y, strict=True)],
        [{"x": X[:3], "y": Y[:3]}, {"x": 3, "y": 7}],
        np.rec.fromarrays([X, Y], names="x,y"),
    ],
)
def test_shapes_of_data(data):
    assert_fits(Fit(**CURVE), data)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames(library):
    times = np.datetime64("2024-01-01", "ms") + np.arange(5) * np.timedelta64(1, "s")
    frame = pytest.importorskip(library).DataFrame(
        {"t": times, "x": [*X, 4.0], "y": [*Y, None], "note": ["a"] * 5}
    )
    assert_fits(Fit(**CURVE), frame)
    assert_fits(Fit(**CURVE), {"x": frame["x"], "y": frame["y"]})
    assert_allclose(Fit(model="polynomial", y="y").trace(frame).coef[-1], [7, 2])


@pytest.mark.parametrize(
    ("x", "y", "data"),
    [
        ("imu.accel.x", "y", {"imu": {"accel": {"x": X}}, "y": Y}),
        ("a.b", "y", {"a.b": X, "a": {"b": Y}, "y": Y}),
        ("p[:,0]", "p[:,1]", {"p": np.column_stack([X, Y])}),
        ("p[0]", "p[2]", [{"p": [x, 9, y]} for x, y in zip(X, Y, strict=True)]),
    ],
)
def test_paths(x, y, data):
    assert_fits(Fit(model="polynomial", x=x, y=y), data)


@pytest.mark.parametrize("field", ["x", "y", "w"])
@pytest.mark.parametrize("bad", [None, np.nan, np.inf, -np.inf, "broken", 1e300, -200], ids=repr)
def test_a_bad_row_is_counted_and_takes_no_place(field, bad):
    fit, data = Fit(**CURVE, weight="w", window=4, missing=[-200]), {"x": X, "y": Y, "w": [1] * 4}
    assert_fits(fit, {name: [*c[:2], bad if name == field else 9, *c[2:]] for name, c in data.items()})
    assert (fit.counters["samples"], fit.counters["bad_samples"]) == (4, 1)
    assert field in fit.complaint or (bad == 1e300 and "1e140" in fit.complaint)


@pytest.mark.parametrize(("option", "bad"), [("weight", -1), ("sigma", 0), ("sigma", -1)])
def test_an_impossible_weight_is_a_bad_row(option, bad):
    assert_fits(Fit(**CURVE, **{option: "w"}), {"x": [*X, 9], "y": [*Y, 0], "w": [1, 1, 1, 1, bad]})


def test_the_limit_on_size_is_for_terms():
    fit = Fit(**CURVE, degree=2)
    fit.update({"x": [1e69, 1e71], "y": 1})
    assert (fit.counters["samples"], fit.counters["bad_samples"]) == (1, 1)


@pytest.mark.parametrize("window", [{}, {"window": 100}, {"half_life": 30}], ids=str)
@pytest.mark.parametrize("y_scale", [1e-100, 1, 1e130])
@pytest.mark.parametrize("x_scale", [1e-30, 1, 1e60])
def test_units_do_not_matter(window, x_scale, y_scale):
    fit, x = Fit(**CURVE, degree=2, **window), np.linspace(-1, 2, 200)
    fit.update({"x": x * x_scale, "y": (1 + 2 * x + 3 * x * x) * y_scale})
    assert fit.result().status == "ok"
    assert_allclose(fit.result().coef * x_scale ** np.arange(3.0) / y_scale, [1, 2, 3], rtol=1e-12)


def test_a_row_without_y_still_gets_a_value():
    fit = Fit(**CURVE)
    assert_fits(fit, {"x": [*X, 10], "y": [*Y, None]})
    assert (fit.result().value, fit.result().x_range) == (21, [0, 3])


@pytest.mark.parametrize(("origin", "coef"), [(2, [5, 2]), ("latest", [7, 2])])
def test_origin(origin, coef):
    assert_allclose(Fit(**CURVE, origin=origin).trace({"x": X, "y": Y}).coef[-1], coef)


def test_a_list_as_y_gives_a_key_for_each():
    fit = Fit(model="polynomial", x="x", y=["a", "b"])
    fit.update({"x": X, "a": Y, "b": [None, 1, 2, 3]})
    assert {key: (r.n, r.coef) for key, r in fit.results().items()} == {"a": (4, [1, 2]), "b": (3, [0, 1])}
    with pytest.raises(KeyError, match="name one"):
        fit.result()


def test_reset_forgets_the_samples():
    fit = Fit(**CURVE)
    fit.update({"x": X, "y": X})
    fit.reset()
    assert (fit.result().status, fit.result().n) == ("warming_up", 0)
    assert_fits(fit, {"x": X, "y": Y})


def test_a_refused_message_changes_nothing():
    fit = Fit(**CURVE)
    with pytest.raises(ValueError, match=r"'y'.*temp"):
        fit.update({"x": X, "temp": Y})
    with pytest.raises(ValueError, match="length"):
        fit.update({"x": X, "y": Y[:3]})
    with pytest.raises(TypeError, match="data frame"):
        fit.update(3.0)
    fit.update({"x": [], "y": []})
    assert_fits(fit, {"x": X, "y": Y})


def test_the_callers_arrays_are_neither_changed_nor_kept():
    fit, x, y = Fit(**CURVE, window=10, missing=[-200]), np.array([*X, 4]), np.array([*Y, -200])
    fit.update({"x": x, "y": y})
    assert y[-1] == -200
    x[:] = y[:] = 0
    assert fit.result().coef == [1, 2]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"model": "polynomal"}, "model.*polynomial"),
        ({"degre": 2}, "degre.*degree"),
        ({"degree": -1}, "degree"),
        ({"degree": 1.5}, "degree"),
        ({"origin": np.inf}, "origin"),
        ({"window": 0}, "window"),
        ({"window": 2.5}, "window"),
        ({"window": "5 parsecs"}, "window"),
        ({"window": 2, "degree": 3}, "window"),
        ({"window": 10, "half_life": 5}, "window and half_life"),
        ({"window": 10, "min_samples": 11}, "min_samples"),
        ({"window": "5s", "min_span": "5s"}, "min_span"),
        ({"half_life": "2 messages"}, "half_life"),
        ({"forgetting": 1.5}, "forgetting"),
        ({"tumbling": True}, "tumbling"),
        ({"max_jump": "1s"}, "max_jump"),
        ({"time_unit": "days"}, "time_unit"),
        ({"sample_rate": 0}, "sample_rate"),
        ({"weight": "w", "sigma": 1.0}, "weight.*sigma|sigma.*weight"),
        ({"fields": ["coeff"]}, "fields.*coef"),
    ],
    ids=str,
)
def test_an_option_error_names_the_key(options, named):
    with pytest.raises(ValueError, match=named):
        Fit(**{**CURVE, **options})


def test_lone_samples_that_wait_for_company_still_count_and_fail_on_time():
    fit, sample = Fit(model="polynomial", y="y", window="5000s"), {}
    for t in range(2500):
        sample.update(t=t, y=1 + 2 * t)  # one map, used again
        fit.update(sample)
    with pytest.raises(ValueError, match="time_unit"):
        fit.update({"t": 1.8e12, "y": 0})
    with pytest.raises(ValueError, match="no time field"):
        fit.update({"y": 0})
    fit.update({"t": 2500, "y": 5001})
    assert (fit.counters["samples"], fit.result().coef) == (2501, [5001, 2])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))])
@pytest.mark.parametrize("window", [{"window": 3}, {"half_life": 0.02}])
def test_a_copy_goes_its_own_way(duplicate, window):
    fit = Fit(model="polynomial", degree=0, y="y", **window)
    for _ in range(3):
        fit.update({"y": 1})
    other = duplicate(fit)
    assert (other.result().coef, other.counters["samples"]) == ([1], 3)
    other.update({"y": [4, 4, 4]})
    assert (fit.result().coef, other.result().coef) == ([1], [4])


@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize(
    "series",
    [
        {"window": 7, "tumbling": True},
        {"window": "5 messages", "tumbling": True},
        {"window": "2s", "tumbling": True},
        {"window": "5s", "every": 9},
        {"half_life": 20, "every": "1s"},
        {"window": "4s", "every": "1500ms"},
        {"every": "message"},
    ],
    ids=str,
)
def test_results_fall_due_alike_for_rows_that_wait_or_come_at_once(series, unit):
    rng = np.random.default_rng(7)
    t = 100 + np.arange(400) / 4 + rng.choice([0, -0.6, 50, -50], 400, p=[0.9, 0.08, 0.01, 0.01])
    t[300:] -= 60
    y = np.where(rng.random(400) < 0.05, np.nan, rng.normal(size=400))
    options = {"model": "polynomial", "y": "y", "time_unit": "s" if unit == 1 else "ms", **series}
    waiting, eager, whole, due = Fit(**options), Fit(**options), Fit(**options), []
    for row in map(
        dict, zip([("t", v) for v in (t * unit).tolist()], [("y", v) for v in y.tolist()], strict=True)
    ):
        found, expected = waiting.update(row), eager.update([row])
        assert [(r.t, r.n, r.status) for r in found] == [(r.t, r.n, r.status) for r in expected]
        due += expected
    if "message" not in str(series):
        at_once = whole.update({"t": t * unit, "y": y})
        assert [(r.t, r.n, r.status) for r in at_once] == [(r.t, r.n, r.status) for r in due]
        assert whole.counters == eager.counters
    assert [r.n for r in waiting.flush()] == [r.n for r in eager.flush()]
    assert waiting.counters == eager.counters
