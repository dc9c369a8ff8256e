"""What a message may look like."""

import json
import math

import msgpack
import numpy as np
import pytest
import zmq

LINE = {"model": "polynomial", "degree": 1, "x": "x", "y": "y"}
X, Y = [0.0, 1.0, 2.0, 4.0], [1.0, 3.0, 5.0, 9.0]


def numpy_map(values, dtype="<f8"):
    array = np.array(values, dtype)
    return {b"nd": True, b"type": dtype, b"kind": b"", b"shape": array.shape, b"data": array.tobytes()}


def test_every_form_of_a_field_gives_the_same_fit(daemon):
    live = daemon({"f": LINE}, {"dtype": "float32"})
    forms = {
        "rows": [[{"x": x, "y": y} for x, y in zip(X, Y, strict=True)]],
        "arrays": [{"x": X, "y": Y}],
        "numpy": [{"x": numpy_map(X, ">i2"), "y": numpy_map(Y)}],
        "bytes": [{"x": np.float32(X).tobytes(), "y": np.float32(Y).tobytes()}],
        "mixed": [{"x": False, "y": True}, {"x": "1", "y": " 3.0"}, {"x": [2, 4], "y": ["5", 9]}],
        "single_applies_to_all": [{"x": 0, "y": [0, 2]}, {"x": 4, "y": [8, 10]}],
    }
    for topic, messages in forms.items():
        for message in messages:
            live.send(topic, message)
    assert {r["key"]: (r["coef"], r["n"]) for r in live.results()} == dict.fromkeys(forms, ([1, 2], 4))


def test_paths_and_exact_names(daemon):
    live = daemon(
        {
            "nested": {**LINE, "topic": "nested", "x": "imu.accel[1]", "y": "imu.`y.raw`"},
            "column": {**LINE, "topic": "column", "x": "points[:,0]", "y": "points[:,-1]"},
            "exact": {**LINE, "topic": "exact", "x": "a.b", "y": "Gyro X (deg/s)"},
        }
    )
    for x, y in zip(X, Y, strict=True):
        live.send("nested", {"imu": {"accel": [9, x, 9], "y.raw": y}})
        live.send("exact", {"a.b": x, "a": {"b": 7}, "Gyro X (deg/s)": y})
    live.send("column/list", {"points": np.c_[X, Y].tolist()})
    live.send("column/numpy", {"points": numpy_map(np.c_[X, Y])})
    assert [result["coef"] for result in live.results()] == [[1, 2]] * 4


def test_frames_after_the_payload_are_ignored_and_the_topic_is_optional(daemon):
    live = daemon({"f": LINE})
    for x, y in zip(X, Y, strict=True):
        payload = msgpack.packb({"x": x, "y": y})
        live.send_frames([b"a", payload, b"extra", payload])
        live.send_frames([payload])
    assert {r["key"]: (r["coef"], r["n"]) for r in live.results()} == {"a": ([1, 2], 4), "": ([1, 2], 4)}


def test_json_with_space_framing_and_bare_nan(daemon):
    live = daemon({"f": {**LINE, "topic": "a"}}, {"format": "json", "framing": "space"})
    for x, y in [*zip(X, Y, strict=True), (5, math.nan)]:
        live.send_frames([b"a/1 " + json.dumps({"x": x, "y": y}).encode()])
    assert (live.result(key="a/1")["coef"], live.counters()["bad_samples"]) == ([1, 2], 1)


def test_raw_chunks_of_any_size_continue_one_clock(daemon):
    fit = {"model": "polynomial", "y": ["up", "down"], "sample_rate": 10}
    live = daemon({"f": fit}, {"format": "raw", "dtype": "<i2", "columns": ["up", "down"]})
    samples = np.c_[np.arange(20), -2 * np.arange(20)].astype("<i2")
    for chunk in np.split(samples, [1, 8]):
        live.send("adc", chunk.tobytes())
    live.send("adc", b"abc")
    assert {r["key"]: (r["coef"], r["t"]) for r in live.results()} == {
        "adc/up": ([19, 10], 1.9),
        "adc/down": ([-38, -20], 1.9),
    }
    assert "not a whole number of 4-byte samples" in live.settle()["inputs"]["test"]["complaint"]


def test_by_splits_messages_rows_and_batches(daemon):
    live = daemon({"f": {**LINE, "by": "id", "window": "1 message"}})
    live.send("a", [{"id": name, "x": x, "y": x * slope} for x in X for name, slope in (("p", 2), (7, 3))])
    live.send(
        "b", {"id": [7.0, 8] * 4, "x": np.repeat(X, 2).tolist(), "y": np.outer(X, [4, 5]).ravel().tolist()}
    )
    live.send("b", {"x": 1, "y": 1})
    assert {r["key"]: r["coef"][1] for r in live.results()} == {"a/p": 2, "a/7": 3, "b/7": 4, "b/8": 5}
    assert "no field 'id' among 'x', 'y'" in live.settle()["fits"]["f"]["complaint"]


def test_times_as_timestamps_text_and_arrival(daemon):
    trend = {"model": "polynomial", "y": "y"}
    live = daemon({"own": trend, "stamped": {**trend, "time": "arrival"}})
    for i in range(3):
        live.send("stamp", {"t": msgpack.Timestamp(1_800_000_000, 10 * i), "y": i})
        live.send("text", {"t": f"2027-01-15T09:00:00.0000000{i}0+01:00", "y": i})
    assert [(r["rate"], r["t"]) for r in live.results(fit="own")] == [(pytest.approx(1e8, 1e-12), 1.8e9)] * 2
    assert [(r["status"], r["rate"] > 0) for r in live.results(fit="stamped")] == [("ok", True)] * 2


def test_sequence_numbers_count_losses_duplicates_and_restarts(daemon):
    live = daemon({"f": LINE}, {"sequence": "number"})

    def counts_after(*messages):
        for number, y in messages:
            live.send("a", {"number": number, "x": number, "y": y})
        counters = live.settle()["counters"]
        return [counters[name] for name in ("lost", "duplicates", "restarts", "samples")]

    assert counts_after((10, 0), (11, 0), (15, 0)) == [3, 0, 0, 3]
    assert counts_after((13, 0), (16, 0)) == [2, 0, 0, 5]
    assert counts_after((13, 0), (16, 0)) == [2, 2, 0, 5]
    assert counts_after((11, 1), (12.0, 1)) == [2, 2, 1, 7]


def test_several_inputs_each_feed_their_own_fits(daemon, folder):
    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.linger, publisher.rcvtimeo = 0, 30_000
        publisher.bind(f"ipc://{folder}/sensor")
        fits = {"both": {**LINE, "topic": "a"}, "one": {**LINE, "topic": "a/1", "input": "radio"}}
        live = daemon(fits, sections={"input.radio": {"connect": f"ipc://{folder}/sensor"}})
        assert {publisher.recv(), publisher.recv()} == {b"\1a", b"\1a/1"}
        publisher.send_multipart([b"a/1", msgpack.packb({"x": X, "y": Y})])
        live.send("a/1", {"x": 5, "y": 11})
        live.send("b", {"x": 5, "y": 11})
        status = live.settle(3)
    assert {r["fit"]: r["n"] for r in live.results()} == {"both": 5, "one": 4}
    assert status["inputs"]["test"]["complaint"] == "topic 'b': no fit reads this topic; they read 'a'"
