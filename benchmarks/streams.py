"""Ways to send a stream of samples, each with the options that read it and the code that a user would write."""

import json
import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import msgpack
import numpy as np

START = 1_800_000_000  # sample i is at START + i ms


class Stream(NamedTuple):
    """`write(i, x, y)` makes a message. `read(message, state)` gives its rows as (key, x, y, weight)."""

    name: str
    write: Callable
    read: Callable = lambda m, _: [("", m["x"], m["y"], 1)]
    fit: str = 'x = "x", y = "y"'
    socket: str = 'format = "msgpack"'
    encode: Callable = msgpack.packb
    decode: Callable = msgpack.unpackb
    topic: Callable = lambda i: b"a"
    prefixes: tuple = ("",)  # a fit for each
    rows: int = 1  # in a message
    is_timed: bool = False  # x is the time, in a window of 2 s


def plain(i, x, y):
    return {"t": START + i / 1000, "x": x, "y": y}


def timed(name, stamp, seconds, unit="s"):
    return Stream(
        name,
        lambda i, x, y: {"t": stamp(i), "y": y},
        lambda m, _: [("", seconds(m["t"]), m["y"], 1)],
        f'y = "y", time_unit = "{unit}"',
        is_timed=True,
    )


def read_numbered(m, state):
    state["lost"] = state.get("lost", 0) + m["seq"] - state.get("seq", m["seq"] - 1) - 1
    state["seq"] = m["seq"]
    return [("", m["x"], m["y"], 1)]


def read_lagged(m, state):
    before, state["x"] = state.get("x", math.nan), m["x"]
    return [("", before, m["y"], 1)]


def read_joined(m, state):
    if "y" not in m:
        state.update(m)
    return [("", state["x"], m["y"], 1)] if "y" in m and m["t"] - state["t"] < 1 else []


def spoil(i, x, y):
    """In turn no msgpack, no y, a nil and a word."""
    faults = [None, {"x": x}, {"x": None, "y": y}, {"x": x, "y": "off"}]
    return plain(i, x, y) if i % 100 else faults[i // 100 % 4]


def iso(i):
    return datetime.fromtimestamp(START + i / 1000, UTC).isoformat(timespec="milliseconds")


STREAMS = [
    Stream(
        "JSON", plain, socket='format = "json"', encode=lambda m: json.dumps(m).encode(), decode=json.loads
    ),
    Stream(
        "nested fields",
        lambda i, x, y: {"imu": {"x": x, "accel": [0.0, 0.0, y]}},
        lambda m, _: [("", m["imu"]["x"], m["imu"]["accel"][2], 1)],
        'x = "imu.x", y = "imu.accel[2]"',
    ),
    Stream(
        "`by`",
        lambda i, x, y: {"id": f"s{i % 5}", "x": x, "y": y},
        lambda m, _: [(m["id"], m["x"], m["y"], 1)],
        'x = "x", y = "y", by = "id"',
    ),
    Stream("`seq`", lambda i, x, y: {"seq": i, "x": x, "y": y}, read_numbered),
    Stream(
        "expressions",
        plain,
        lambda m, _: [("", math.sin(m["x"]), 2 * m["y"] + m["x"] ** 2, 1)],
        'x = "sin(x)", y = "2*y + x**2"',
    ),
    Stream("1% bad messages", spoil, encode=lambda m: msgpack.packb(m) if m else b"\xc1"),
    Stream("ten fits on one topic", plain, prefixes=("",) * 10),
    timed("a window by time", lambda i: START + i / 1000, float),
    timed("ISO 8601 times", iso, lambda text: datetime.fromisoformat(text).timestamp()),
    timed("integer nanoseconds", lambda i: START * 10**9 + i * 10**6, lambda ns: ns / 1e9, "ns"),
    timed(
        "msgpack timestamps",
        lambda i: msgpack.Timestamp(START + i // 1000, i % 1000 * 10**6),
        msgpack.Timestamp.to_unix,
    ),
    Stream("`lag`", plain, read_lagged, 'x = "lag(x, 1)", y = "y"'),
    Stream(
        "`when`",
        plain,
        lambda m, _: [("", m["x"], m["y"], 1)] * (m["x"] > -0.8),
        'x = "x", y = "y", when = "x > -0.8"',
    ),
    Stream(
        "weights",
        lambda i, x, y: {"x": x, "y": y, "w": 1 + i % 3},
        lambda m, _: [("", m["x"], m["y"], m["w"])],
        'x = "x", y = "y", weight = "w"',
    ),
    Stream(
        "`join`",
        lambda i, x, y: {"t": START + i / 1000, **({"y": y} if i % 4 else {"x": x})},
        read_joined,
        'x = "ref.x", y = "y", join.ref = {topic = "ref", within = "1s"}',
        topic=lambda i: b"a" if i % 4 else b"ref",
    ),
    Stream("four prefixes", plain, topic=lambda i: b"%d/a" % (i % 4), prefixes=("0/", "1/", "2/", "3/")),
    Stream(
        "arrays of 4 maps",
        lambda i, x, y: [{"x": x + j, "y": y} for j in range(4)],
        lambda m, _: [("", row["x"], row["y"], 1) for row in m],
        rows=4,
    ),
    Stream(
        "lists of 2 numbers",
        lambda i, x, y: {"x": [x, -x], "y": [y, y]},
        lambda m, _: [("", x, y, 1) for x, y in zip(m["x"], m["y"], strict=True)],
        rows=2,
    ),
    Stream(
        "raw pairs",
        lambda i, x, y: np.array([x, y], np.float32),
        lambda m, _: [("", *m.tolist(), 1)],
        socket='format = "raw", dtype = "float32", columns = ["x", "y"]',
        encode=np.ndarray.tobytes,
        decode=lambda payload: np.frombuffer(payload, np.float32),
    ),
]
