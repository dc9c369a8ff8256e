"""What a result says when the samples are too few, or don't fix the model."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitd import Fit

CURVE = {"model": "polynomial", "x": "x", "y": "y"}
LINEAR = {"model": "linear", "x": ["a", "b"], "y": "y"}
LINE = {"model": "line", "points": ["x", "y"]}
windows = pytest.mark.parametrize("window", [{}, {"window": 20}, {"window": 150}, {"half_life": 30}], ids=str)


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def fitted(options, **data):
    fit = Fit(**options)
    fit.update(data)
    result = fit.result()
    json.dumps(dict(result), allow_nan=False)  # what is unknown is nil, never NaN
    assert result.ok == (result.status == "ok")
    return result


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"degree": 0}, 2),
        ({"degree": 2}, 4),
        ({"degree": 2, "window": 3}, 3),
        ({"min_samples": 7}, 7),
        ({"min_samples": 2}, 2),
        ({"min_span": 10}, 6),
        ({"min_span": "7s"}, 8),
        ({"min_span": "7s", "half_life": 2}, 8),
    ],
    ids=str,
)
def test_warming_up(options, first):
    fit = Fit(**CURVE, **options)
    for i in range(first):
        result = fit.result()
        assert (result.status, result.ok, result.coef, result.n) == ("warming_up", False, None, i)
        fit.update({"t": i, "x": 2 * i, "y": i * i})
    assert fit.result().status == "ok"


def test_a_fit_through_every_sample_has_no_spread():
    result = fitted({**CURVE, "window": 2}, x=[1, 2], y=[3, 5])
    assert (result.status, result.coef, result.residual_std, result.cov) == ("ok", [1, 2], None, None)
    assert result.stderr == [None, None]


@windows
@pytest.mark.parametrize("intercept", [True, False])
def test_collinear_inputs_give_the_least_norm(rng, window, intercept):
    a, c = rng.integers(-50, 50, (2, 200)).astype(float)
    options = {**LINEAR, "x": ["a", "b", "c"], "intercept": intercept, **window}
    result = fitted(options, a=a, b=2 * a, c=c, y=4 * intercept + 5 * a - c)
    assert (result.status, result.rank) == ("undetermined", 2 + intercept)
    assert_allclose(result.coef, [4] * intercept + [1, 2, -1], rtol=1e-12)
    assert [error is None for error in result.stderr] == [False] * intercept + [True, True, False]


@windows
@pytest.mark.parametrize("places", [[0.0], [0.1], [1.5, 3.0], [-1.0, 0.0, 2.0]], ids=str)
def test_too_few_distinct_x(window, places):
    x = np.resize(places, 200)
    result = fitted({**CURVE, "degree": 3, **window}, x=x, y=2 + x)
    assert (result.status, result.rank) == ("undetermined", len(places))
    assert_allclose(result.coef, np.linalg.pinv(np.vander(x, 4, True), 1e-10) @ (2 + x), atol=1e-12)
    assert [error is None for error in result.stderr] == [0 not in places, True, True, True]
    assert_allclose(result.predict(places), np.add(places, 2), rtol=1e-12)


@pytest.mark.parametrize(("apart", "status"), [(1e-10, "ok"), (1e-13, "undetermined")])
def test_the_limit_of_condition(rng, apart, status):
    a, b = rng.normal(size=(2, 100))
    assert fitted(LINEAR, a=a, b=a + apart * b, y=a).status == status


@windows
@pytest.mark.parametrize("model", [CURVE, LINE], ids=["polynomial", "line"])
def test_no_weight_at_all(rng, window, model):
    result = fitted({**model, "weight": "w", **window}, x=rng.random(99), y=rng.random(99), w=0)
    assert result.status == "undetermined"


@windows
def test_a_constant_y_is_fitted_exactly(rng, window):
    result = fitted({**CURVE, **window}, x=rng.random(200), y=0.1)
    assert (result.status, result.residual_std, result.r2) == ("ok", 0, None)
    assert_allclose(result.coef, [0.1, 0], atol=1e-25)


@pytest.mark.parametrize("half_life", [20, "20s"])
@pytest.mark.parametrize("idle", [1500, 50_000])
def test_an_idle_input_is_held_until_it_moves_again(rng, half_life, idle):
    fit, start = Fit(**LINEAR, half_life=half_life), 0
    for count, moves, slope, status in ((300, 1, 3, "ok"), (idle, 0, 3, "held"), (1500, 1, -1, "ok")):
        a, b = rng.normal(size=count), 2 + moves * rng.normal(size=count)
        fit.update({"t": start + np.arange(count), "a": a, "b": b, "y": 1 + 2 * a + slope * b})
        start += count
        assert fit.result().status == status
        assert_allclose(fit.result().coef, [1, 2, slope], rtol=1e-9)


@pytest.mark.parametrize("degree", [1, 2])
def test_a_held_curve_does_not_wind_up_in_noise(rng, degree):
    x = np.concatenate([rng.uniform(0, 10, 500), np.full(20_000, 4.0)])
    result = fitted(
        {**CURVE, "degree": degree, "half_life": 50}, x=x, y=1 + 2 * x + rng.normal(0, 0.01, len(x))
    )
    assert result.status == "held"
    assert_allclose(result.predict([0, 4, 10]), [1, 9, 21], atol=0.1)


def test_a_line_is_held_while_its_points_stand_still(rng):
    x = np.concatenate([rng.uniform(0, 10, 300), np.full(5000, 4.0)])
    result = fitted({**LINE, "half_life": 20}, x=x, y=10 - x)
    assert result.status == "held"
    assert_allclose([*result.normal, result.d], np.array([1, 1, 10]) / np.sqrt(2), rtol=1e-9)


@windows
@pytest.mark.parametrize("radius", [0, 1])
def test_a_blob_has_a_centroid_but_no_normal(rng, window, radius):
    x, y = rng.normal([[5.1], [7.3]], radius, (2, 200))
    result = fitted({**LINE, **window}, x=x, y=y)
    assert (result.status, result.normal, result.cov) == ("undetermined", None, None)
    assert_allclose(result.centroid, [5.1, 7.3], atol=radius + 1e-14)


@pytest.mark.parametrize("tumbling", [False, True])
def test_a_normal_never_flips(tumbling):
    """The line turns twice round, and passes through the origin on the way."""
    fit, along = Fit(**LINE, window="1 message", tumbling=tumbling), np.linspace(-1, 1, 9)
    for angle, d in zip(np.linspace(0, 4 * np.pi, 101), np.linspace(2, -2, 101), strict=True):
        cos, sin = np.cos(angle), np.sin(angle)
        fit.update({"x": d * cos - along * sin, "y": d * sin + along * cos})
        result = fit.result()
        assert_allclose([*result.normal, result.d], [cos, sin, d], atol=1e-14)
        assert_allclose(result.endpoints, result.centroid + np.outer([-1, 1], result.direction), atol=1e-14)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e15])
@pytest.mark.parametrize(
    "model", [LINEAR, {**LINEAR, "intercept": False}, {**CURVE, "x": "b", "degree": 3}], ids=str
)
def test_a_spike_in_several_terms_is_not_sustained_information(rng, model, size):
    a, b = rng.normal(size=(2, 5000))
    y = a + b
    a[200], b[200] = size**0.5, size
    assert fitted({**model, "half_life": 10}, a=a, b=b, y=y).status == "ok"


@pytest.mark.parametrize("half_life", [2, 2.7, 30])
def test_x_range_under_forgetting_reaches_back_8_to_16_half_lives_however_it_is_read(half_life):
    x, options = np.arange(700.0), {**CURVE, "half_life": half_life}
    fit = Fit(**options)
    for value in x:
        fit.update({"x": value, "y": 1})
        low, high = fit.result().x_range or (0, 0)
        assert min(value - 1, 8 * half_life - 1) <= high - low <= 16 * half_life
    assert fitted(options, x=x, y=1).x_range == [low, high]
