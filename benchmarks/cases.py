"""Every model and every kind of window, each with its data and the usual tool's fit of one window."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import cv2
import numpy as np
import statsmodels.api as sm
from csaps import CubicSmoothingSpline
from scipy.interpolate import CubicSpline, make_lsq_spline, make_smoothing_spline
from scipy.optimize import curve_fit, linprog
from statsmodels.robust.norms import HuberT, TukeyBiweight

RATE = 1000  # samples a second, in windows by time
WAVE, DECAY = [2.5, 3.7, 0.4, -1], {"a": 2.0, "b": 0.7, "c": 1.0}
PROBES = [0.7, 1.0, 1.3]  # where two splines must agree


class Case(NamedTuple):
    name: str
    options: dict
    draw: Callable  # (rng, count) to columns
    peer_name: str
    refit: Callable  # columns, as keywords, to the peer's fit
    targets: dict | None = None  # by the number of samples
    sizes: tuple = (1000, 100_000)
    tolerance: float = 1e-6
    read: Callable = attrgetter("coef")  # of fitd's result, the numbers to compare
    read_peer: Callable = np.asarray
    window: Callable = lambda count: {"window": count}

    def check(self, result, theirs):
        expected = self.read_peer(theirs)
        np.testing.assert_allclose(self.read(result), expected, 0, self.tolerance, err_msg=self.name)


def parabola(rng, count, outliers=0.0):
    x = rng.uniform(-3, 5, count)
    return {
        "x": x,
        "y": 20 + 3 * x + x**2 / 2 + rng.normal(0, 0.1, count) + 3 * (rng.random(count) < outliers),
    }


def inputs(rng, count, width):
    x = rng.normal(size=(width, count))
    return {f"x{i}": column for i, column in enumerate(x)} | {"y": x.sum(0) + rng.normal(0, 0.1, count)}


def wave(x, amplitude, frequency, phase, offset):
    return amplitude * np.sin(2 * np.pi * frequency * x + phase) + offset


def tone(rng, count):
    x = np.arange(count) / 100
    return {"x": x, "y": wave(x, *WAVE) + rng.normal(0, 0.25, count)}


def decay(x, a, b, c):
    return a * np.exp(-b * x) + c


def decaying(rng, count):
    x = rng.uniform(0, 5, count)
    return {"x": x, "y": decay(x, **DECAY) + rng.normal(0, 0.05, count)}


def wiggle(rng, count):
    x = (np.arange(count) + rng.uniform(0, 0.5, count)) / 20
    return {"x": x, "y": np.sin(x) + rng.normal(0, 0.1, count)}


def wall(rng, count, clutter=0.0):
    """10 m long, with 1 cm of noise."""
    across = np.where(rng.random(count) < clutter, rng.uniform(-3, 7, count), rng.normal(2, 0.01, count))
    points = (across + 1j * rng.uniform(-5, 5, count)) * (0.6 + 0.8j)
    return {"x": points.real.copy(), "y": points.imag.copy()}


def ramp(rng, count):
    x, y = rng.uniform(-5, 5, (2, count))
    return {"x": x, "y": y, "z": 3 + 0.2 * x - 0.4 * y + rng.normal(0, 0.01, count)}


def powers(x):
    return np.array([np.ones_like(x), x, x * x]).T


def least_squares(terms, y):
    return np.linalg.lstsq(terms, y)[0]


def quadratic(x, y):
    return least_squares(powers(x), y)


def faded_quadratic(x, y):
    roots = np.exp2(np.arange(-len(x), 0) * (25 / len(x)))
    return least_squares(powers(x) * roots[:, None], y * roots)


def linear(y, **x):
    return least_squares(np.array([np.ones_like(y), *x.values()]).T, y)


def ridge(x, y):
    terms = powers(x)
    return np.linalg.solve(terms.T @ terms + np.diag([0, 10, 10]), y @ terms)


def harmonic(x, y):
    angle = 2 * np.pi * WAVE[1] * x
    return linear(y, cos=np.cos(angle), sin=np.sin(angle))


def thinnest(columns):
    """The unit normal of the nearest flat, and its distance from the origin."""
    table = np.array(list(columns.values())).T
    centre = table.mean(axis=0)
    normal = np.linalg.svd(table - centre, full_matrices=False)[2][-1]
    return np.append(normal, normal @ centre)


def total(**columns):
    *slopes, last, d = thinnest(columns)
    return np.array([-d, *slopes]) / -last


def plane(**columns):
    flat = thinnest(columns)
    return flat * np.sign(flat[-1])


def line(x, y, loss=cv2.DIST_L2):
    """OpenCV must be told the noise."""
    dx, dy, x, y = (
        cv2.fitLine(np.array([x, y], np.float32).T, loss, 1.345 * 0.01, 0.01, 0.01).ravel().tolist()
    )
    d = dx * y - dy * x
    return [np.arctan2(dx * d, -dy * d), abs(d)]


def robust(x, y, norm):
    return sm.RLM(y, powers(x), norm).fit().params


def one_norm(x, y):
    """The dual program, which is much the quicker."""
    return -linprog(-y, A_eq=powers(x).T, b_eq=np.zeros(3), bounds=(-1, 1)).eqlin.marginals


def max_norm(x, y):
    terms, band = powers(x), np.ones((len(y), 1))
    limits = np.block([[terms, -band], [-terms, -band]])
    return linprog([0, 0, 0, 1], limits, np.r_[y, -y], bounds=(None, None)).x[:-1]


def on_knots(x, y):
    return make_lsq_spline(x, y, np.r_[[x[0]] * 4, np.floor(x[0]) + 1 : x[-1], [x[-1]] * 4])


XY, POINTS = {"x": "x", "y": "y"}, {"model": "line", "points": ["x", "y"]}
QUADRATIC = {"model": "polynomial", "degree": 2, **XY}
LSTSQ, SVD, RLM = "numpy `lstsq`", "numpy `svd`", "statsmodels `RLM`"
LINPROG, CURVE_FIT, FIT_LINE = "scipy `linprog`", "scipy `curve_fit`", "OpenCV `fitLine`"


def linear_options(width):
    return {"model": "linear", "x": [f"x{i}" for i in range(width)], "y": "y"}


def total_case(width):
    name, options = f"total least squares, {width + 1} columns", linear_options(width) | {"method": "tls"}
    return Case(name, options, partial(inputs, width=width), SVD, total, {1000: 2, 100_000: 50})


def loss_case(name, loss, *peer):
    draw = partial(parabola, outliers=0.05)
    return Case(name, QUADRATIC | {"loss": loss}, draw, *peer, sizes=(1000, 20_000), tolerance=1e-4)


def spline_case(name, options, *peer, sizes=(30, 1000, 100_000), tolerance=1e-7):
    reads = (lambda result: result.predict(PROBES)), (lambda spline: spline(PROBES))
    return Case(
        f"spline, {name}", {"model": "spline", **XY, **options}, wiggle, *peer, sizes, tolerance, *reads
    )


def window_case(name, window, refit=quadratic):
    return Case(f"quadratic, {name}", QUADRATIC, parabola, LSTSQ, refit, window=window)


def by_time(option, count):
    return {option: f"{count / RATE}s", "max_jump": "1d"}


# fmt: off
MODELS = [
    Case("quadratic", QUADRATIC, parabola, LSTSQ, quadratic),
    Case("linear, 8 columns", linear_options(7), partial(inputs, width=7), LSTSQ, linear),
    Case("ridge", QUADRATIC | {"ridge": 10}, parabola, "numpy `solve`", ridge),
    Case("harmonic", {"model": "harmonic", "period": 1 / WAVE[1], **XY}, tone, LSTSQ, harmonic),
    total_case(1),
    total_case(7),
    loss_case("Huber", "huber", RLM, partial(robust, norm=HuberT()), {1000: 10}),
    loss_case("Tukey", "tukey", RLM, partial(robust, norm=TukeyBiweight())),
    loss_case("1-norm", "l1", LINPROG, one_norm, {1000: 5}),
    loss_case("max-norm", "max", LINPROG, max_norm),
    Case("sinusoid", {"model": "sinusoid", **XY}, tone, CURVE_FIT,
         lambda x, y: curve_fit(wave, x, y, WAVE)[0], {1000: 2}, tolerance=1e-4),
    Case("formula", {"model": "formula", "formula": "a*exp(-b*x) + c", "y": "y", "start": DECAY}, decaying,
         CURVE_FIT, lambda x, y: curve_fit(decay, x, y, list(DECAY.values()))[0], tolerance=1e-4),
    spline_case("interpolating", {"smoothing": 0}, "scipy `CubicSpline`",
                partial(CubicSpline, bc_type="natural"), {1000: 2}),
    spline_case("given λ", {"smoothing": 0.01}, "csaps",
                lambda x, y: CubicSmoothingSpline(x, y, smooth=1 / 1.01), {1000: 10}),
    # The two choose λ by different rules, and scipy would take minutes on more points.
    spline_case("choosing λ", {}, "scipy `make_smoothing_spline`", make_smoothing_spline, {1000: 100},
                sizes=(1000,), tolerance=0.15),
    spline_case("on knots", {"knots": 1.0, "smoothing": 0}, "scipy `make_lsq_spline`", on_knots, None,
                sizes=(1000, 20_000)),
    Case("line", POINTS, wall, FIT_LINE, line, tolerance=1e-4, read=attrgetter("angle", "d")),
    Case("plane", {"model": "plane", "points": ["x", "y", "z"]}, ramp, SVD, plane,
         read=lambda result: [*result.normal, result.d]),
    Case("Huber line", POINTS | {"loss": "huber"}, partial(wall, clutter=0.1), FIT_LINE,
         partial(line, loss=cv2.DIST_HUBER), {1000: 3}, tolerance=0.005, read=attrgetter("angle", "d")),
]
# fmt: on

# Each holds the rows of the last message: in those that fade, older rows weigh under 2⁻⁵⁰.
WINDOWS = [
    window_case("all so far", lambda count: {}),
    window_case("sliding by time", lambda count: by_time("window", count - 0.5)),
    window_case("a message", lambda count: {"window": "1 message"}),
    window_case("tumbling", lambda count: {"window": count, "tumbling": True}),
    window_case("forgetting", lambda count: {"half_life": count / 50}, faded_quadratic),
    window_case("forgetting by time", lambda count: by_time("half_life", count / 50), faded_quadratic),
]
