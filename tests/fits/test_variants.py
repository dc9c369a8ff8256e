"""Bases, automatic degree, ridge and total least squares."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.polynomial import Chebyshev, Legendre
from odrpack import odr_fit

import oracle
from fitd import Fit

CURVE = {"model": "polynomial", "x": "x", "y": "y"}
PLANE = {"model": "linear", "x": ["a", "b"], "y": "y"}


def fitted(data, **options):
    fit = Fit(**options)
    fit.update(data)
    return fit.result()


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.mark.parametrize("series", [Chebyshev, Legendre])
def test_bases_agree_with_numpy(rng, series):
    x = rng.uniform(2, 9, 200)
    data = {"x": x, "y": np.sin(x) + rng.normal(0, 0.1, 200)}
    result = fitted(data, **CURVE, degree=12, basis=series.__name__.lower(), domain=[2, 9])
    wanted = series.fit(x, data["y"], 12, domain=[2, 9])
    terms = np.column_stack([series.basis(j, domain=[2, 9])(x) for j in range(13)])
    np.testing.assert_allclose(result.coef, wanted.coef, atol=1e-13)
    np.testing.assert_allclose(
        result.cov, result.residual_std**2 * np.linalg.inv(terms.T @ terms), atol=1e-15
    )
    np.testing.assert_allclose(result.predict(x), wanted(x), atol=1e-10)


def test_a_basis_in_time_spans_its_window():
    t = 1.8e9 + np.arange(30)
    result = fitted({"t": t, "y": t - t[-1]}, model="polynomial", y="y", basis="legendre", window="20s")
    assert (result.coef, result.names) == ([-10, 10], ["P0", "P1"])


@pytest.mark.parametrize("window", [{}, {"window": 150}, {"half_life": 50}])
@pytest.mark.parametrize("degree", [0, 1, 3])
def test_auto_degree_finds_the_truth_and_keeps_one_length(rng, window, degree):
    found = []
    for noise in [0, *[0.05] * 40]:
        x = rng.uniform(-2, 2, 200)
        data = {"x": x, "y": 1 + x**degree + rng.normal(0, noise, 200)}
        result = fitted(data, **CURVE, **window, degree="auto", max_degree=6)
        fixed = fitted(data, **CURVE, **window, degree=result.degree)
        np.testing.assert_allclose(result.coef, fixed.coef + [0] * (6 - result.degree), atol=1e-14)
        np.testing.assert_allclose(
            result.intervals([1.5]).confidence, fixed.intervals([1.5]).confidence, 1e-12
        )
        found.append(result.degree)
    assert found[0] == min(found) == degree
    assert found.count(degree) >= 36


@pytest.mark.parametrize("window", [{}, {"window": 100}, {"forgetting": 0.96875}])
@pytest.mark.parametrize(
    ("tikhonov", "rows"),
    [
        ({}, [[0, 1, 0], [0, 0, 1]]),
        ({"tikhonov": "identity"}, np.eye(3).tolist()),
        ({"tikhonov": "difference"}, [[1, 0, 0], [-1, 1, 0], [0, -1, 1]]),
        ({"tikhonov": [[1, -2, 1]]}, [[1, -2, 1]]),
    ],
)
def test_ridge_is_exact_and_does_not_fade(rng, window, tikhonov, rows):
    x, y = 1000 + rng.normal(size=(2, 100))
    result = fitted({"x": x, "y": y}, **CURVE, **window, **tikhonov, degree=2, ridge=0.5)
    terms = [[Fraction(value) ** j for j in range(3)] for value in x] + [
        list(map(Fraction, row)) for row in rows
    ]
    weights = [Fraction(window.get("forgetting", 1)) ** age for age in range(99, -1, -1)] + [
        Fraction(1, 2)
    ] * len(rows)
    wanted = oracle.least_squares(terms, [*map(Fraction, y), *[0] * len(rows)], weights)
    assert oracle.error(result.coef, wanted, [1, 1e3, 1e6]) < 1e-12


def test_ridge_fixes_collinear_inputs_and_reports_its_real_spread(rng):
    a, y = rng.normal(size=(2, 40))
    result = fitted({"a": a, "b": 2 * a, "y": y}, **PLANE, intercept=False, ridge=3)
    terms = np.c_[a, 2 * a]
    smoother = np.linalg.solve(terms.T @ terms + 3 * np.eye(2), terms.T)
    variance = np.sum((y - terms @ smoother @ y) ** 2) / (40 - np.trace(terms @ smoother))
    assert result.status == "ok"
    np.testing.assert_allclose(result.coef, smoother @ y, 1e-12)
    np.testing.assert_allclose(result.cov, variance * smoother @ smoother.T, 1e-9)


def noisy_plane(rng, count, sigmas=(0.2, 0.2, 0.2)):
    a, b = rng.normal(size=(2, count))
    true = {"a": a + 5, "b": b, "y": 11 + 2 * a - b}
    return {name: true[name] + rng.normal(0, sigma, count) for name, sigma in zip(true, sigmas, strict=True)}


@pytest.mark.parametrize("options", [{}, {"x_sigma": [0.1, 0.3], "sigma": 0.2}])
def test_tls_agrees_with_odrpack(rng, options):
    sigmas = [*options.get("x_sigma", [0.2, 0.2]), 0.2]
    data = noisy_plane(rng, 500, sigmas)
    result = fitted(data, **PLANE, method="tls", **options)
    wanted = odr_fit(
        lambda x, c: c[0] + c[1] * x[0] + c[2] * x[1],
        np.array([data["a"], data["b"]]),
        data["y"],
        np.ones(3),
        weight_x=np.array(sigmas[:2]) ** -2.0,
        weight_y=25.0,
        sstol=1e-15,
        partol=1e-15,
        diff_scheme="central",
    )
    np.testing.assert_allclose(result.coef, wanted.beta, 1e-6)
    np.testing.assert_allclose(result.stderr, wanted.sd_beta, 0.1)  # odrpack's leaves out a second-order term


@pytest.mark.parametrize("options", [{"exact_intercept": False}, {"intercept": False}, {}])
def test_tls_is_the_smallest_singular_vector(rng, options):
    for _ in range(30):  # pure noise, where the root lies close to the pole
        a, b, y = table = rng.normal(size=(3, 8))
        result = fitted({"a": a, "b": b, "y": y}, **PLANE, method="tls", **options)
        if "exact_intercept" in options:
            table = np.r_[[np.ones(8)], table]
        smallest = np.linalg.svd(table.T - (0 if options else table.mean(axis=1)))[2][-1]
        np.testing.assert_allclose(result.coef[not options :], -smallest[:-1] / smallest[-1], 1e-9)


@pytest.mark.parametrize("window", [{}, {"half_life": 30}])
def test_tls_intervals_cover(rng, window):
    results = [fitted(noisy_plane(rng, 200), **PLANE, **window, method="tls") for _ in range(1200)]
    errors = np.array([np.subtract(r.coef, [1, 2, -1]) / r.stderr for r in results])
    assert np.mean(np.abs(errors) < 1.98, axis=0) == pytest.approx([0.95] * 3, abs=0.02)


@pytest.mark.parametrize("y", [[1, 1, -1, -1], [3, 3, -3, -3]])
def test_tls_of_a_round_or_upright_cloud_is_undetermined(y):
    result = fitted({"x": [1, -1, 1, -1], "y": y}, **CURVE, method="tls")
    assert (result.status, result.stderr) == ("undetermined", [None, None])


def test_tls_of_perfect_data():
    assert fitted({"x": [0, 1, 2, 3], "y": [1, 3, 5, 7]}, **CURVE, method="tls").coef == [1, 2]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"ridge": 1, "method": "tls"}, "don't go together"),
        ({"ridge": 1, "loss": "huber"}, "don't go together"),
        ({"degree": "auto", "method": "tls"}, "don't go together"),
        ({"tikhonov": "identity"}, "needs ridge"),
        ({"ridge": 1, "tikhonov": [[1]]}, "each row needs 2 numbers"),
        ({"x_sigma": 1}, "only with method"),
        ({"x_sigma": 1, "method": "tls"}, "needs sigma"),
        ({"domain": [0, 1]}, "only with basis"),
        ({"max_degree": 3}, "only with degree"),
        ({"alert": {"above": 1, "within": "1s"}}, "x is time"),
        ({"detect_change": "report", "window": 9, "tumbling": True}, "doesn't tumble"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(options, reason):
    with pytest.raises(ValueError, match=reason):
        Fit(**CURVE, **options)
