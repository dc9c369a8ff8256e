"""Bad input is counted and explained, and harms nothing else."""

import math
import random

import msgpack

LINE = {"model": "polynomial", "degree": 1, "x": "x", "y": "y"}
TREND = {"model": "polynomial", "y": "y"}


def test_each_kind_is_counted_with_its_cause(daemon):
    live = daemon({"f": {**TREND, "weight": "w"}}, sections={"limits": {"max_message_bytes": 5000}})
    good = {"t": 1, "y": 1, "w": 1}
    cases = [
        (b"\xc1", "bad_messages", "is not msgpack"),
        (b'{"y": 1}', "bad_messages", 'format = "json"'),
        (b"\x91" * 4000, "bad_messages", "is not msgpack"),
        (b"\xdd\xff\xff\xff\xff", "bad_messages", "is not msgpack"),
        (b"x" * 5001, "bad_messages", "max_message_bytes"),
        (7, "bad_messages", "should be a map or an array of maps, not 7"),
        ({**good, "y": [1, 2], "t": [1, 2, 3]}, "bad_messages", "'y' has 2, and 't' has 3"),
        ({**good, "y": b"1234"}, "bad_messages", "`dtype`"),
        ({**good, "y": [[1, 2]]}, "bad_messages", "array of arrays"),
        (
            {**good, "y": {b"nd": True, b"type": "|O", b"shape": [1], b"data": b"12345678"}},
            "bad_messages",
            "numbers",
        ),
        ({"y": 1, "w": 1, "ts": 1}, "bad_messages", "no time field 't' among 'y', 'w', 'ts'"),
        ({**good, "t": 1.8e12}, "bad_messages", "`time_unit`"),
        ({**good, "t": "yesterday"}, "bad_samples", "no usable time"),
        ({**good, "y": None}, "bad_samples", "'y' has no usable number: None"),
        ({**good, "y": "warm"}, "bad_samples", "'warm'"),
        ({**good, "y": math.inf}, "bad_samples", "inf"),
        ({**good, "y": msgpack.ExtType(3, b"a")}, "bad_samples", "no usable number"),
        ({**good, "y": 1e141}, "bad_samples", "1e140"),
        ({**good, "w": -1}, "bad_samples", "negative"),
        ({"t": 1, "w": 1, "sensor": {"Y": 1}}, "bad_samples", "no field 'y' among 't', 'w', 'sensor.Y'"),
    ]
    for payload, counter, cause in cases:
        before = live.counters()
        live.send("a", payload)
        status = live.settle()
        grown = {name for name, count in status["counters"].items() if count != before[name]}
        assert (grown, status["counters"][counter]) == ({"messages", counter}, before[counter] + 1), payload
        sources = [status["inputs"]["test"], status["fits"]["f"]]
        assert cause in min(sources, key=lambda source: source["complaint_age"] or math.inf)["complaint"]


def test_damaged_messages_disturb_no_other_sample_and_are_logged_sparingly(daemon):
    fits = {"f": LINE, "by": {**TREND, "by": "id", "window": "9s"}, "line": {"model": "line", "points": "y"}}
    live, rng = daemon(fits, {"dtype": "u1"}), random.Random(1)
    values = [
        None,
        True,
        -1,
        2**64 - 1,
        1e308,
        math.nan,
        "",
        "2027-01-01",
        "1e5",
        b"",
        b"ab",
        {},
        {"a": 1},
        [],
        [[]],
    ]
    values += [
        [1, "a"],
        [[1, 2], [3]],
        [None, [1, 2]],
        msgpack.Timestamp(2**40),
        {b"nd": True},
        [{"x": 1}],
        [1, 2],
    ]
    for i in range(3000):
        record = {
            name: rng.choice([*values, i, i, i])
            for name in ("x", "y", "t", "id", "seq")
            if rng.random() < 0.9
        }
        payload = bytearray(msgpack.packb(rng.choice([record, record, [record, record], [record, 3]])))
        if rng.random() < 0.3:
            payload[rng.randrange(len(payload))] = rng.randrange(256)
        live.send_frames([rng.choice([b"bad", b"\xff\x1b[31m"]), payload])
        live.send("good", {"x": i, "y": 1 + 2 * i})
    result = live.result(fit="f", key="good")
    assert (result["coef"], result["n"]) == ([1, 2], 3000)
    assert len(live.results()) > 10
    assert [line for line in live.logs() if line["level"] == "error"] == []
    assert 4 <= sum(line["event"] == "bad input" for line in live.logs()) <= 24


def test_the_other_rows_of_a_message_count(daemon):
    live = daemon({"f": {**LINE, "missing": [-200]}})
    live.send("a", {"x": [0, 1, 2, 3, None, 5], "y": [1, -200, 5, 7, 0, "x"]})
    live.send("a", [{"x": 6, "y": 13}, "junk", {"x": 10}])
    result = live.result()
    assert (result["coef"], result["n"], live.counters()["bad_samples"]) == ([1, 2], 4, 5)
    assert result["value"] == 21


def test_at_the_key_limit_warming_keys_go_first(daemon):
    live = daemon({"f": LINE}, sections={"limits": {"max_keys": 2}})
    results = live.subscribe()
    for topic, x in [("warm", [0, 1, 2]), ("cold", [0]), ("new", [0, 1, 2]), ("refused", [0])]:
        live.send(topic, {"x": x, "y": x})
        status = live.settle()
    assert {r["key"]: r["n"] for r in live.results()} == {"warm": 3, "new": 3}
    assert (status["counters"]["evicted_keys"], status["counters"]["refused_keys"]) == (1, 1)
    assert results.until(lambda result: result["status"] == "removed")[-1]["key"] == "cold"


def test_an_overfull_window_is_truncated_until_it_fits_again(daemon):
    live = daemon({"f": {**TREND, "window": "100s"}}, sections={"limits": {"max_window_samples": 10}})
    live.send("a", {"t": list(range(50)), "y": [0] * 40 + list(range(10))})
    assert [live.result()[name] for name in ("status", "ok", "n", "coef")] == ["truncated", False, 10, [9, 1]]
    live.send("a", {"t": [90, 130, 145], "y": 0})
    assert [live.result()[name] for name in ("status", "n")] == ["ok", 7]
