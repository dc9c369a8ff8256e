"""Late samples, jumps of the clock, ways to give a time, and when results fall due."""

from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitd import Fit

BY_TIME = [{"window": "10s"}, {"window": "100s"}, {"half_life": "5s"}, {"window": "10s", "tumbling": True}]
by_time = pytest.mark.parametrize("window", BY_TIME, ids=str)


def trend(**options):
    return Fit(model="polynomial", degree=1, y="y", **options)


def send(fit, times, singly=True):
    times = np.array(times, float)
    messages = [{"t": t, "y": np.sin(t)} for t in (times if singly else [times])]
    return [result for message in messages for result in fit.update(message)]


def assert_same(result, other):
    assert (result.status, result.n, result.t) == ("ok", other.n, other.t)
    for name in ("coef", "stderr", "x_range"):
        assert_allclose(result[name], other[name], rtol=1e-11, err_msg=name)


def test_the_edge_of_a_window_is_open():
    fit = trend(window="10s")
    send(fit, [*range(21), 10, 20, 10.5, 20, 20])
    assert (fit.result().n, fit.result().t, fit.counters["late"]) == (14, 20, 1)


@pytest.mark.parametrize(("unit", "step"), [("ms", 100), ("us", 10**5), ("ns", 10**8)])
def test_edges_are_exact_in_decimal_units(unit, step):
    data = {"t": (17 * 10**9 + np.arange(200)) * step, "y": np.arange(200.0)}
    trace = trend(window="700ms", time_unit=unit).trace(data)
    assert set(trace.n[6:]) == {7}
    assert_allclose(trace.coef[-1], [199, 10], rtol=1e-14)
    assert [each.n for each in trend(window="400ms", tumbling=True, time_unit=unit).update(data)] == [4] * 49


@by_time
@pytest.mark.parametrize("singly", [True, False])
@pytest.mark.parametrize("stray", [190, 1e6, 1e15])
@pytest.mark.parametrize("read", [True, False])
def test_a_stray_is_as_if_it_never_came(window, singly, stray, read):
    fit, clean = trend(**window, time_unit="s"), trend(**window)
    send(fit, range(125), singly)
    send(fit, [stray])
    if read:
        assert fit.result().t == (124 if "tumbling" in window else stray)
    send(fit, range(125, 132), singly)
    send(clean, range(132))
    assert_same(fit.result(), clean.result())
    assert (fit.counters["strays"], fit.counters["late"]) == (1, 0)


@by_time
def test_a_stray_within_a_batch(window):
    fit, clean = trend(**window), trend(**window)
    send(fit, [*range(125), 1e6, *range(125, 132)], singly=False)
    send(clean, range(132))
    assert_same(fit.result(), clean.result())


@by_time
def test_two_strays_in_turn(window):
    fit, clean = trend(**window), trend(**window)
    send(fit, [*range(125), 1e6, 125, 2e6, *range(126, 132)])
    send(clean, range(132))
    assert_same(fit.result(), clean.result())


def test_a_jump_forward_that_lasts_empties_the_window():
    fit, clean = trend(window="10s"), trend(window="10s")
    send(fit, [*range(20), *range(1000, 1005)])
    send(clean, range(1000, 1005))
    assert_same(fit.result(), clean.result())
    assert (fit.counters["strays"], fit.result().events) == (0, [])


@by_time
@pytest.mark.parametrize("singly", [True, False])
def test_three_jumps_back_restart_the_key_from_those_three(window, singly):
    fit, clean = trend(**window), trend(**window)
    due = send(fit, [*range(1000, 1025), *range(13)], singly)
    send(clean, range(13))
    assert_same(fit.result(), clean.result())
    assert "clock_reset" in [event for result in (*due, fit.result()) for event in result.events]


def test_two_jumps_back_are_only_late():
    fit = trend(window="10s")
    send(fit, [*range(1000, 1020), 0, 1, 1020, 2, 3, 1021])
    assert (fit.result().n, fit.result().events, fit.counters["late"]) == (10, [], 4)


@pytest.mark.parametrize(("options", "strays"), [({}, 0), ({"max_jump": "2s"}, 1)])
def test_max_jump_says_what_a_jump_is(options, strays):
    fit = trend(window="60s", **options)
    send(fit, [*range(10), 20, 10, 11])
    assert (fit.counters["strays"], fit.result().n) == (strays, 13 - strays)


def test_in_other_windows_the_newest_is_the_last_accepted():
    fit = trend(window=5)
    send(fit, [1000, 1001, 1002, 3, 2, 1])
    assert (fit.result().t, fit.result().origin, fit.result().n, fit.counters["late"]) == (1, 1, 5, 0)


@pytest.mark.parametrize(("stamps", "newest"), [([{"t": 50.0}, {"t": 50.5}], 50.9), ([{}, {}], 0.9)])
def test_sample_rate_spaces_a_batch_and_counts_skipped_rows(stamps, newest):
    fit = trend(sample_rate=10)
    fit.update({**stamps[0], "y": [0, 1, np.nan, 3, 4]})
    fit.update({**stamps[1], "y": [5, 6, 7, 8, 9]})
    assert (fit.result().t, fit.result().n) == (newest, 9)
    assert_allclose(fit.result().coef, [9, 10], rtol=1e-14)


def test_nanoseconds_lose_nothing():
    fit = trend(time_unit="ns")
    for i in range(5):
        fit.update({"t": 1_700_000_000_123_456_789 + i, "y": i})
    assert_allclose(fit.result().coef, [4, 1e9], rtol=1e-12)


@pytest.mark.parametrize(("message", "named"), [({"t": 1.7e12, "y": 1}, "time_unit"), ({"y": 1}, "time")])
def test_an_unusable_time_is_refused_naming_the_option(message, named):
    fit = trend()
    send(fit, [1])
    with pytest.raises(ValueError, match=named):
        fit.update(message)
    assert fit.result().n == 1


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-01T12:00:00.25",
        "2024-03-01 12:00:00.250Z",
        "2024-03-01T14:00:00.250000000+02:00",
        "1709294400.25",
        datetime(2024, 3, 1, 12, 0, 0, 250000, UTC),
        np.datetime64("2024-03-01T12:00:00.250"),
    ],
    ids=repr,
)
def test_times_as_text_and_dates(time):
    fit = trend()
    fit.update({"t": time, "y": 1})
    assert fit.result().t == 1709294400.25


@pytest.mark.parametrize("singly", [True, False])
@pytest.mark.parametrize(("every", "counts"), [(4, [4, 8, 12]), ("5s", [6, 11])])
def test_every(every, counts, singly):
    assert [result.n for result in send(trend(every=every), range(13), singly)] == counts


def test_every_message():
    fit = trend(every="message")
    due = send(fit, range(5), singly=False) + send(fit, [5, 6])
    assert [(result.seq, result.n) for result in due] == [(1, 5), (2, 6), (3, 7)]


@pytest.mark.parametrize("singly", [True, False])
def test_tumbling_windows_start_at_multiples_of_the_span(singly):
    fit = trend(window="10s", tumbling=True)
    due = send(fit, [*range(-13, 11), 9, 11, 12, *range(40, 44)], singly)
    assert [(result.window_start, result.n) for result in due] == [(-20, 3), (-10, 10), (0, 10), (10, 3)]
    assert fit.counters["late"] == 1
    assert_same(fit.result(), due[-1])
    assert [(result.window_start, result.window_end, result.n) for result in fit.flush()] == [(40, 50, 4)]
    assert fit.flush() == []


@pytest.mark.parametrize("window", [5, "5 messages"])
@pytest.mark.parametrize(("count", "left"), [(10, []), (13, [3])])
def test_flush_gives_only_what_is_open(window, count, left):
    fit = trend(window=window, tumbling=True)
    assert [result.n for result in send(fit, range(count))] == [5, 5]
    assert [result.n for result in fit.flush()] == left
