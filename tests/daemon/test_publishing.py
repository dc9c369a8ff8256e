"""When results go out, and what they look like."""

import time

import pytest

LINE = {"model": "polynomial", "degree": 1, "x": "x", "y": "y"}
MEAN = {"model": "polynomial", "degree": 0, "y": "y"}


def test_results_merge_under_load_and_end_on_the_newest(daemon):
    live = daemon({"f": LINE})
    results = live.subscribe("fit/f/oven/1/")
    for x in range(20_000):
        live.send("oven/1", {"x": x, "y": 1 + 2 * x})
    seen = results.until(lambda result: result["n"] == 20_000)
    assert [result["seq"] for result in seen] == list(range(1, len(seen) + 1))
    assert results.topic == b"fit/f/oven/1/"
    assert seen[-1] == live.result()
    assert [seen[-1][name] for name in ("v", "fit", "key", "model", "ok")] == [
        1,
        "f",
        "oven/1",
        "polynomial",
        True,
    ]


@pytest.mark.parametrize(
    ("every", "counts"), [(3, [3, 6, 9]), ("message", [5, 10]), ("250ms", [4, 6, 9]), (1, list(range(1, 11)))]
)
def test_every(daemon, every, counts):
    live = daemon({"f": {**MEAN, "every": every, "sample_rate": 10}})
    results = live.subscribe()
    live.send("a", {"y": [1] * 5})
    live.send("a", {"y": [1] * 5})
    assert [results.next()["n"] for _ in counts] == counts
    assert live.settle()["counters"]["results"] == len(counts)


@pytest.mark.parametrize("every", [{}, {"every": 1}])
def test_max_rate_spaces_results_and_still_ends_on_the_newest(daemon, every):
    live = daemon({"f": {**MEAN, "max_rate": 10, **every}})
    results, start = live.subscribe(), time.monotonic()
    for _ in range(200):
        live.send("a", {"y": 1})
        live.settle()
    seen = results.until(lambda result: result["n"] == 200)
    assert 2 <= len(seen) <= 1 + 10 * (time.monotonic() - start)


def test_fields_trims_results_but_not_predictions(daemon):
    live = daemon({"f": {**LINE, "fields": ["value"]}})
    live.send("a", {"x": [0, 1, 2], "y": [1, 3, 5]})
    header = {"v", "fit", "key", "model", "run", "seq", "t", "n", "status", "ok", "events"}
    assert set(live.result()) == {*header, "value"}
    assert live.ask("predict", fit="f", x=[10])["y"] == [21]


def test_silence_makes_a_key_stale_and_then_forgotten(daemon):
    live = daemon({"f": {**MEAN, "stale_after": "50ms"}}, sections={"limits": {"forget_after": "1s"}})
    results = live.subscribe()
    for count in (2, 4):
        live.send("a", {"y": [1, 3]})
        seen = [results.next() for _ in range(2)]
        assert [(r["status"], r["ok"], r["n"], r["coef"]) for r in seen] == [
            ("ok", True, count, [2]),
            ("stale", False, count, [2]),
        ]
    assert results.next()["status"] == "removed"
    assert live.results() == []


def test_a_tumbling_window_closes_on_a_later_sample_or_on_silence_and_loses_nothing(daemon):
    live = daemon({"f": {**MEAN, "window": "10s", "tumbling": True, "stale_after": "100ms"}})
    results = live.subscribe()

    def upcoming(count):
        return [
            [r[name] for name in ("status", "window_start", "n", "value")]
            for r in (results.next() for _ in range(count))
        ]

    live.send("a", {"t": [17, 19, 20, 22], "y": [1, 3, 10, 20]})
    assert upcoming(3) == [["ok", 10, 2, 2], ["ok", 20, 2, 15], ["stale", 20, 2, 15]]
    live.send("a", {"t": [26, 19.5, 30], "y": [30, 0, 5]})
    assert upcoming(2) == [["ok", 20, 3, 20], ["ok", 30, 1, 5]]
    assert live.counters()["late"] == 1


def test_a_stray_message_leaves_no_trace_and_a_clock_step_restarts_the_key(daemon):
    live = daemon(
        {"f": {"model": "polynomial", "y": "y", "window": "10s", "sample_rate": 2, "every": "message"}}
    )
    results = live.subscribe()
    for t in (100, 101, 90_000, 102, 0, 1, 2):
        live.send("a", {"t": t, "y": [2 * t, 2 * t + 1]})
    seen = [results.next() for _ in range(7)]
    assert [(r["n"], r["t"], r["events"]) for r in seen] == [
        (2, 100.5, []),
        (4, 101.5, []),
        (2, 90_000.5, []),
        (6, 102.5, []),
        (2, 0.5, ["clock_reset"]),
        (4, 1.5, []),
        (6, 2.5, []),
    ]
    assert (seen[3]["coef"], live.counters()["strays"]) == ([205, 2], 2)
