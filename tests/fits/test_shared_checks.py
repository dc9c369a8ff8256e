"""The checks that every model passes in every window, against an exact oracle.

A new model is one entry in MODELS: its options, the columns that it reads, and a judge with its tolerance.
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import linprog

import oracle
from fitd import Fit

EPOCH = 1_700_000_000


class LeastSquares(NamedTuple):
    terms: Callable  # of a row and the newest row
    inputs: Callable  # what `predict` takes for a row
    weight: str | None = None
    penalty: tuple = ()  # rows of √λ·B

    def solve(self, held):
        terms = [self.terms(row, held.newest) for row in held.rows]
        weights = [f * row.get(self.weight, 1) for f, row in zip(held.fades, held.rows, strict=True)]
        y, more = [row["y"] for row in held.rows], len(self.penalty)
        coef = oracle.least_squares([*terms, *self.penalty], y + [0] * more, weights + [1] * more)
        recent = [row for row, fade in zip(terms, held.fades, strict=True) if fade > 1e-3]
        return coef, [max(map(abs, column)) for column in zip(*recent, strict=True)]

    def trace_error(self, coef, held):
        return oracle.error(coef, *self.solve(held))

    def result_error(self, result, held):
        coef, sizes = self.solve(held)
        # `predict` takes floats, so ask only at times that are floats.
        probes = [{**row, "t": Fraction(float(row["t"]))} for row in held.rows[-5:]]
        found = [*result.predict([self.inputs(row) for row in probes]), result.value]
        exact = [oracle.dot(self.terms(row, held.newest), coef) for row in [*probes, held.newest]]
        return max(oracle.error(result.coef, coef, sizes), oracle.error(found, exact))


class LeastAbsolute(LeastSquares):
    def solve(self, held):
        """linprog finds the rows that the fit goes through: those whose multiplier is not at a bound."""
        terms = np.array([self.terms(row, held.newest) for row in held.rows])
        columns = (terms - [0, *terms[0, 1:]]).T.astype(float)
        y = np.array([row["y"] for row in held.rows], float)
        multipliers = linprog(-y, A_eq=columns, b_eq=np.zeros(len(columns)), bounds=(-1, 1)).x
        pins = [held.rows[i] for i in np.argsort(np.abs(multipliers))[: terms.shape[1]]]
        coef, _ = super().solve(held._replace(rows=pins, fades=[1] * len(pins)))
        return coef, list(np.abs(terms).max(axis=0))


class Tone:
    """Gauss-Newton from the frequency that `stream` has, with x counted from the newest."""

    def trace_error(self, coef, held):
        x, y = np.array([(row["x"] - held.newest["x"], row["tone"]) for row in held.rows], float).T
        omega, a, b = 0.6, 0, 0
        for _ in range(5):
            cos, sin = np.cos(omega * x), np.sin(omega * x)
            terms = np.column_stack([cos, sin, x**0, x * (b * cos - a * sin)])
            a, b, offset, step = np.linalg.lstsq(terms, y)[0]
            omega += step
        return max(abs(np.subtract(coef, [np.hypot(a, b), omega / (2 * np.pi), np.arctan2(a, b), offset])))

    def result_error(self, result, held):
        return max(self.trace_error(result.coef, held), abs(result.predict(result.origin) - result.value))


class Smoothing:
    """Dense algebra on Green and Silverman's form, with x counted from the newest."""

    def curve(self, held):
        x, y = np.array(sorted((row["x"] - held.newest["x"], row["y"]) for row in held.rows), float).T
        apart = np.abs(x[:, None] - x)
        lines = np.column_stack([x**0, x])
        system = np.block([[apart**3 / 12 + 2 * np.eye(len(x)), lines], [lines.T, np.zeros((2, 2))]])
        *loads, level, slope = np.linalg.solve(system, [*y, 0, 0])
        return (
            x,
            y - 2 * np.array(loads),
            [level + np.abs(x) ** 3 @ loads / 12, slope - x * np.abs(x) @ loads / 4],
        )

    def trace_error(self, coef, held):
        return np.abs(np.subtract(coef, self.curve(held)[2])).max()

    def result_error(self, result, held):
        x, y, newest = self.curve(held)
        found = [*result.predict(x + float(held.newest["x"])), result.value, result.rate]
        return np.abs(np.subtract(found, [*y, *newest])).max()


class Perpendicular:
    def solve(self, held, towards):
        normal, d, centroid, rms = oracle.nearest_line([(r["x"], r["y"]) for r in held.rows], held.fades)
        sign = 1 if oracle.dot(normal, towards) > 0 else -1
        reach = max(*map(abs, centroid), 1)
        return [sign * part for part in (*normal, d)], [reach, reach, 1], centroid, rms

    def trace_error(self, coef, held):
        normal = [np.cos(coef[0]), np.sin(coef[0])]
        return oracle.error([*normal, coef[1]], *self.solve(held, normal)[:2])

    def result_error(self, result, held):
        line, sizes, centroid, rms = self.solve(held, result.normal)
        return max(
            oracle.error([*result.normal, result.d], line, sizes),
            oracle.error(result.centroid, centroid),
            abs(result.rms / rms - 1),
        )


class InSpace(NamedTuple):
    """A plane, or a line in 3-D."""

    fields: tuple
    vector: str

    def error(self, found, held, result=None):
        points = [[row[name] for name in self.fields] for row in held.rows]
        axes, variances, centroid = oracle.principal_axes(points, held.fades)
        axis, across = (axes[2], variances[2:]) if self.vector == "normal" else (axes[0], variances[1:])
        axis = axis if oracle.dot(axis, found[:3]) > 0 else [-part for part in axis]
        errors = [oracle.error(found[:3], axis)]
        if self.vector == "normal":
            errors.append(abs(found[3] - oracle.dot(axis, centroid)) / max(*map(abs, centroid), 1))
        if result:
            errors += [
                oracle.error(result.centroid, centroid),
                abs(result.rms / float(sum(across)) ** 0.5 - 1),
            ]
        return max(errors)

    def trace_error(self, coef, held):
        if self.vector == "direction":
            azimuth, elevation = coef
            coef = [
                np.cos(azimuth) * np.cos(elevation),
                np.sin(azimuth) * np.cos(elevation),
                np.sin(elevation),
            ]
        return self.error(coef, held)

    def result_error(self, result, held):
        return self.error(
            [*result.normal, result.d] if self.vector == "normal" else result.direction, held, result
        )


class TotalSquares(LeastSquares):
    def solve(self, held):
        (across, up), d, _, _ = oracle.nearest_line([(r["x"], r["y"]) for r in held.rows], held.fades)
        return [d / up, -across / up], [1, max(abs(row["x"]) for row in held.rows[-3:])]


class Model(NamedTuple):
    options: dict
    columns: str
    judge: object
    tolerance: float = 1e-12
    enough: int = 4  # samples
    needs_rows: bool = False  # so it is tried only in sliding and tumbling windows


def powers(x, degree):
    return [x**power for power in range(degree + 1)]


def floats(*names):
    return lambda row: [float(row[name]) for name in names] if names[1:] else float(row[names[0]])


MODELS = {
    "polynomial": Model(
        {"model": "polynomial", "degree": 2, "x": "x", "y": "y"},
        "xy",
        LeastSquares(lambda row, _: powers(row["x"], 2), floats("x")),
    ),
    "polynomial-in-time": Model(
        {"model": "polynomial", "degree": 2, "y": "y"},
        "ty",
        LeastSquares(lambda row, newest: powers(row["t"] - newest["t"], 2), floats("t")),
    ),
    "linear": Model(
        {"model": "linear", "x": ["x", "u"], "y": "y"},
        "xuy",
        LeastSquares(lambda row, _: [1, row["x"], row["u"]], floats("x", "u")),
    ),
    "no-intercept": Model(
        {"model": "linear", "x": ["x", "u"], "y": "y", "intercept": False},
        "xuy",
        LeastSquares(lambda row, _: [row["x"], row["u"]], floats("x", "u")),
        enough=3,
    ),
    "weighted": Model(
        {"model": "polynomial", "degree": 1, "x": "x", "y": "y", "weight": "w"},
        "xyw",
        LeastSquares(lambda row, _: [1, row["x"]], floats("x"), weight="w"),
        enough=3,
    ),
    "ridge": Model(
        {"model": "linear", "x": ["x", "u"], "y": "y", "ridge": 4},
        "xuy",
        LeastSquares(
            lambda row, _: [1, row["x"], row["u"]], floats("x", "u"), penalty=([0, 2, 0], [0, 0, 2])
        ),
    ),
    "total": Model(
        {"model": "polynomial", "x": "x", "y": "y", "method": "tls"},
        "xy",
        TotalSquares(lambda row, _: [1, row["x"]], floats("x")),
        enough=3,
    ),
    "harmonic": Model(
        {"model": "harmonic", "x": "x", "y": "y", "period": 8},
        "xy",
        LeastSquares(
            lambda row, _: [1, *(Fraction(f(np.pi * float(row["x"] % 8) / 4)) for f in (np.cos, np.sin))],
            floats("x"),
        ),
    ),
    "spline": Model(
        {"model": "spline", "x": "x", "y": "y", "smoothing": 2}, "xy", Smoothing(), 1e-9, 3, needs_rows=True
    ),
    "one-norm": Model(
        {"model": "linear", "x": ["x", "u"], "y": "y", "loss": "l1"},
        "xuy",
        LeastAbsolute(lambda row, _: [1, row["x"], row["u"]], floats("x", "u")),
        needs_rows=True,
    ),
    "sinusoid": Model(
        {"model": "sinusoid", "x": "x", "y": "tone", "origin": "latest"},
        ("x", "tone"),
        Tone(),
        tolerance=1e-9,
        enough=5,
        needs_rows=True,
    ),
    "formula": Model(
        {"model": "formula", "formula": "a + b*x", "start": {"a": 1, "b": 1}, "y": "y", "origin": "latest"},
        "xy",
        LeastSquares(lambda row, newest: [1, row["x"] - newest["x"]], floats("x")),
        tolerance=1e-8,
        enough=3,
        needs_rows=True,
    ),
    "line": Model({"model": "line", "points": ["x", "y"]}, "xy", Perpendicular(), enough=3),
    "line-in-space": Model(
        {"model": "line", "points": ["x", "y", "tone"]},
        ("tone",),
        InSpace(("x", "y", "tone"), "direction"),
        enough=3,
    ),
    "plane": Model({"model": "plane", "points": ["x", "u", "y"]}, "y", InSpace(("x", "u", "y"), "normal")),
}

# The options, and the same window as the oracle takes it. Streams have 8 rows a second and about 7 a message.
WINDOWS = {
    "all": ({}, ("all",)),
    "last-20": ({"window": 20}, ("sliding", 20)),
    "last-200": ({"window": 200}, ("sliding", 200)),
    "last-3s": ({"window": "3s"}, ("sliding", 3, "seconds")),
    "last-25s": ({"window": "25s"}, ("sliding", 25, "seconds")),
    "last-4-messages": ({"window": "4 messages"}, ("sliding", 4, "messages")),
    "last-25-messages": ({"window": "25 messages"}, ("sliding", 25, "messages")),
    "each-100": ({"window": 100, "tumbling": True}, ("tumbling", 100)),
    "each-5s": ({"window": "5s", "tumbling": True}, ("tumbling", 5, "seconds")),
    "each-5-messages": ({"window": "5 messages", "tumbling": True}, ("tumbling", 5, "messages")),
    "half-life-3": ({"half_life": 3}, ("fading", 3)),
    "half-life-40": ({"half_life": 40}, ("fading", 40)),
    "half-life-375ms": ({"half_life": "375ms", "max_jump": "10s"}, ("fading", "3/8", "seconds")),
    "half-life-5s": ({"half_life": "5s"}, ("fading", 5, "seconds")),
}


def over(pairs):
    fitting = [pair for pair in pairs if "window" in WINDOWS[pair[1]][0] or not MODELS[pair[0]].needs_rows]
    return pytest.mark.parametrize(("model", "window"), fitting)


everywhere = over((model, window) for model in MODELS for window in WINDOWS)


@pytest.fixture
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


def stream(rng, count):
    x, u = rng.uniform(-3, 5, count), rng.normal(1, 2, count)
    y = 20 + 3 * x + 0.05 * x**2 + 0.1 * u + rng.normal(0, 0.1, count)
    w, tone = (
        rng.uniform(0.1, 10, count),
        2 * np.sin(0.6 * x) + 3e-7 * u,
    )  # five samples prove so clean a tone
    return {"t": 100 + np.arange(count) / 8, "x": x, "u": u, "y": y, "w": w, "tone": tone}


def cut(rng, data, longest=13):
    count = len(data["t"])
    stops = np.cumsum(rng.integers(1, longest + 1, count))
    bounds = [0, *stops[stops < count], count]
    return [{name: column[a:b] for name, column in data.items()} for a, b in pairwise(bounds)]


def exact_rows(message, per_second=1):
    columns = {name: list(map(Fraction, column.tolist())) for name, column in message.items()}
    columns["t"] = [t / per_second for t in columns["t"]]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class Trial:
    """A fit and the oracle's window, side by side."""

    def __init__(self, model, window, **options):
        self.model, (window_options, rule) = MODELS[model], WINDOWS[window]
        self.fit = Fit(**self.model.options, **window_options, **options)
        self.window = oracle.Window(*rule)
        self.per_second = 10**9 if options.get("time_unit") == "ns" else 1

    def send(self, message):
        self.fit.update(
            {name: column.item() if len(column) == 1 else column for name, column in message.items()}
        )
        self.window.take(exact_rows(message, self.per_second))

    def run(self, rng, messages, reads=3):
        moments = rng.choice(len(messages), reads)
        for i, message in enumerate(messages):
            self.send(message)
            if i in moments:
                self.check()
            elif rng.random() < 0.3:
                self.fit.result()  # a read rearranges the cached sums
        assert self.check()
        assert self.fit.counters["late"] == self.window.late

    def check(self, result=None, window=None, count=None):
        """Returns whether there were enough samples to compare coefficients."""
        result, held = result or self.fit.result(), (window or self.window).contents()
        if not held.count:  # no tumbling window has closed
            assert result.status == "warming_up"
            return False
        assert result.n == (count or held.count)
        if held.count < self.model.enough:
            return False
        assert result.status == "ok"
        assert result.t == float(held.newest["t"])
        assert self.model.judge.result_error(result, held) <= self.model.tolerance
        return True


@everywhere
def test_any_cut_into_messages(model, window, rng):
    data = stream(rng, 600)
    for longest in (13, 100) if "messages" in window else (1, 13, 600):
        Trial(model, window).run(rng, cut(rng, data, longest), reads=2)


@everywhere
def test_times_out_of_order(model, window, rng):
    data = stream(rng, 600)
    data["t"] -= rng.integers(0, 8, 600) / 8 * (rng.random(600) < 0.4)  # makes equal times too
    data["t"][20::17] -= rng.integers(8, 240, len(data["t"][20::17])) / 8  # some are late
    Trial(model, window).run(rng, cut(rng, data))


@everywhere
def test_x_and_time_far_from_zero(model, window, rng):
    data = stream(rng, 350)
    data["x"] += EPOCH
    data["t"] += EPOCH + 0.1
    Trial(model, window).run(rng, cut(rng, data), reads=1)


@everywhere
def test_integer_nanoseconds(model, window, rng):
    data = stream(rng, 300)
    data["t"] = EPOCH * 10**9 + np.arange(300) * 125_000_000 + rng.integers(0, 4, 300) * 333
    Trial(model, window, time_unit="ns").run(rng, cut(rng, data), reads=1)


@over(
    (model, window)
    for model in MODELS
    for window in WINDOWS
    if window not in ("all", "half-life-40", "half-life-5s")  # where it takes too long to leave
)
def test_a_spike_leaves_no_mark(model, window, rng):
    kind, *_ = rule = WINDOWS[window][1]
    for column in MODELS[model].columns:
        if column == "t" and "seconds" in rule:
            continue  # that is a stray: see the time rules
        for place in (0, int(rng.integers(1, 250))):
            data = stream(rng, place + (900 if kind == "fading" else 260))
            data[column][place] = 1e15 if column == "w" else rng.choice([-1e15, 1e15])
            Trial(model, window, time_unit="s").run(
                rng, cut(rng, data, 60 if kind == "fading" else 13), reads=0
            )


@pytest.mark.parametrize("model", MODELS)
def test_a_spike_is_gone_the_moment_it_leaves(model, rng):
    """Spikes are one row more than a window apart, so they meet the cached sums at every alignment."""
    trial, columns = Trial(model, "last-200", time_unit="s"), MODELS[model].columns
    for column, _ in zip(cycle(columns), range(36)):
        data = stream(rng, 201)
        data[column][0] = 1e15
        for message in cut(rng, data, 60):
            trial.fit.update(message)
            result = trial.fit.result()
        window = oracle.Window("sliding", 200)
        window.take(exact_rows(data))
        assert trial.check(result, window)


@over(
    [
        *((model, "all") for model in MODELS if model != "ridge"),  # which repeating a block would weaken
        *((model, "last-200") for model in MODELS if MODELS[model].needs_rows),
        *zip(
            cycle(model for model in MODELS if not MODELS[model].needs_rows),  # no refit of 100,000 panes
            (window for window in WINDOWS if window not in ("all", "last-25-messages")),
        ),
    ]
)
def test_ten_million_samples_do_not_drift(model, window, rng):
    """One block is repeated, so the fit of all so far is the block's own."""
    trial, block, rule = Trial(model, window), stream(rng, 2000), WINDOWS[window][1]
    repeats, tail = 5000, 5 if "messages" in rule else 1
    for i in range(repeats):
        message = {**block, "t": block["t"] + 250 * i} if "seconds" in rule else block
        (trial.fit.update if i < repeats - tail else trial.send)(message)
        if i % 50 == 0:
            trial.fit.result()
    assert trial.fit.counters["samples"] == 10**7
    assert trial.check(count=10**7 if rule[0] in ("all", "fading") else None)


@over((model, window) for model in MODELS for window in WINDOWS if not window.startswith("each"))
def test_trace_is_the_fit_after_each_row(model, window, rng):
    trial, data = Trial(model, window), stream(rng, 350)
    trace = trial.fit.trace(data)
    rows, enough = exact_rows(data), trial.model.enough
    assert np.isnan(trace.coef[: enough - 1]).all()
    assert trace.ok.tolist() == [False] * (enough - 1) + [True] * (351 - enough)
    assert trace.t.tolist() == data["t"].tolist()
    for i in (enough - 1, *rng.integers(enough, 349, 2), 349):
        so_far = oracle.Window(*WINDOWS[window][1])
        so_far.take(rows[: i + 1])
        held = so_far.contents()
        assert trace.n[i] == held.count
        assert trial.model.judge.trace_error(trace.coef[i], held) <= trial.model.tolerance


@everywhere
def test_interleaved_keys_keep_apart(model, window, rng):
    trial, data = Trial(model, window, by="id"), stream(rng, 750)
    data["id"] = rng.permuted(np.tile([0, 1, 2], (250, 1)), axis=1).ravel()
    data["t"] = 100 + np.arange(750) // 3 / 8 + 1000 * data["id"]  # each key has its own clock
    data["y"] += 5 * data["id"] * data["x"]
    windows = {key: oracle.Window(*WINDOWS[window][1]) for key in range(3)}
    for message in cut(rng, data, 40):
        trial.fit.update(message)
        rows = exact_rows(message)
        for key in set(message["id"].tolist()):
            windows[key].take([row for row in rows if row["id"] == key])
        if rng.random() < 0.3:
            trial.fit.results()
    results = trial.fit.results()
    assert len(results) == 3
    for name, result in results.items():
        assert trial.check(result, windows[int(name[-1])])


@over(
    (model, window) for model in ("linear", "no-intercept") for window in ("all", "last-200", "half-life-40")
)
def test_twelve_digits_near_a_condition_of_1e9(model, window, rng):
    trial, data = Trial(model, window), stream(rng, 400)
    data["u"] = data["x"] + 4e-9 * data["u"]
    for message in cut(rng, data):
        trial.send(message)
        result = trial.fit.result()
    assert 3e8 < result.condition < 2e9
    assert trial.model.judge.trace_error(result.coef, trial.window.contents()) <= trial.model.tolerance
