"""The Python clients and `fitd send`, against the pyzmq, msgpack and numpy that they save writing."""

import csv
import time
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import msgpack
import numpy as np
import pyarrow.csv
import zmq
from scipy.interpolate import PPoly

from cases import QUADRATIC, parabola, wiggle
from fitd import Fit
from fitd_client import Result, Sensor, Subscriber
from fitd_client.wire import pack
from harness import Comparison, race, run_command, unpack_arrays

BURST = 500  # messages in a timed call: within the queues, so that no side waits
PLAIN = "pyzmq, msgpack"


@contextmanager
def bound(kind):
    with TemporaryDirectory() as folder, zmq.Context() as context, context.socket(kind) as socket:
        socket.rcvtimeo, socket.linger, socket.hwm = 10_000, 0, 0
        socket.bind(f"ipc://{folder}/socket")
        yield socket, f"ipc://{folder}/socket"


def least(*actions, rounds=20):
    """Each action times its own work."""
    return map(min, zip(*([action() for action in actions] for _ in range(rounds)), strict=True))


def sending(rng, kind, size):
    columns = parabola(rng, size)
    payload = columns if size > 1 else {name: column.item() for name, column in columns.items()}

    def by_hand(topic, fields):
        if size > 1:
            fields = {
                name: {b"nd": True, b"type": "<f8", b"shape": column.shape, b"data": column.tobytes()}
                for name, column in fields.items()
            }
        plain.send_multipart([topic.encode(), msgpack.packb({"seq": 0, **fields})])

    def seconds(send):
        taken = timeit(lambda: send("a", payload), number=BURST)
        received = unpack_arrays([sink.recv_multipart() for _ in range(BURST)][-1][1])
        assert all(np.array_equal(received[name], payload[name]) for name in payload)
        return taken / BURST

    with (
        bound(zmq.PULL if kind == "push" else zmq.SUB) as (sink, endpoint),
        zmq.Context() as context,
        context.socket(zmq.PUSH if kind == "push" else zmq.XPUB) as plain,
        Sensor(endpoint, socket=kind) as sensor,
    ):
        plain.connect(endpoint)
        if kind == "pub":
            sink.subscribe("")
            while not plain.poll(0):
                sink.poll(10)  # a bound socket greets its peers only when it is used
            sink.poll(100)
        sensor.wait_for_subscriber(timeout=10)
        ours, peer = least(partial(seconds, sensor.send), partial(seconds, by_hand))
    return Comparison(f"a message of {size:,}, {kind}", "`Sensor.send`", ours, PLAIN, peer)


def receiving(rng):
    fields = dict(fitted(QUADRATIC, parabola(rng, 100)))

    def seconds(source, receive):
        for _ in range(BURST):
            source.send_multipart([b"fit/fit//", pack(fields)])
        time.sleep(0.01)  # until all have come
        results = []
        taken = timeit(lambda: results.append(receive()), number=BURST)
        assert results[-1]["coef"] == fields["coef"]
        return taken / BURST

    with (
        bound(zmq.XPUB) as (first, endpoint),
        Subscriber(endpoint, timeout=10) as subscriber,
        bound(zmq.XPUB) as (second, other_endpoint),
        zmq.Context() as context,
        context.socket(zmq.SUB) as plain,
    ):
        plain.subscribe("")
        plain.connect(other_endpoint)
        first.recv()
        second.recv()
        ours, peer = least(
            partial(seconds, first, subscriber.receive),
            partial(seconds, second, lambda: msgpack.unpackb(plain.recv_multipart()[1])),
        )
    return Comparison("a quadratic's result", "`Subscriber`", ours, PLAIN, peer)


def fitted(options, columns):
    """As a subscriber gets it."""
    fit = Fit(**options)
    fit.update(columns)
    return Result(msgpack.unpackb(pack(fit.result())))


def predicting(rng, size):
    curve = fitted(QUADRATIC, parabola(rng, 100))
    spline = fitted({"model": "spline", "x": "x", "y": "y"}, wiggle(rng, 1000))
    x = rng.uniform(1, 49, size)
    for name, result, peer_name, theirs in [
        ("quadratic", curve, "numpy `polyval`", lambda: np.polyval(curve.coef[::-1], x)),
        ("spline", spline, "scipy `PPoly`", lambda: PPoly(spline.coef, spline.breaks)(x)),
    ]:
        ours, peer = race(partial(result.predict, x), theirs, partial(np.testing.assert_allclose, atol=1e-9))
        yield Comparison(f"{name} at {size:,} x", "`Result.predict`", ours, peer_name, peer)


def sending_a_file(rng, size, batch):
    """Start-up is left out. The messages wait in the receiver's queue, and are read afterwards."""

    def by_hand():
        with table.open() as file, zmq.Context() as context, context.socket(zmq.PUSH) as socket:
            socket.connect(endpoint)
            names = next(lines := csv.reader(file))
            while block := list(islice(lines, batch)):
                columns = [list(map(float, column)) for column in zip(*block, strict=True)]
                fields = columns if batch > 1 else [column[0] for column in columns]
                socket.send_multipart([b"data", msgpack.packb(dict(zip(names, fields, strict=True)))])

    def seconds(send):
        taken = timeit(send, number=1)
        payloads = [unpack_arrays(sink.recv_multipart()[1]) for _ in range(size // batch)]
        assert np.array_equal(np.hstack([payload["y"] for payload in payloads]), columns["y"])
        return taken / size

    columns = parabola(rng, size)
    with bound(zmq.PULL) as (sink, endpoint):
        table = Path(endpoint.removeprefix("ipc://")).with_name("data.csv")
        pyarrow.csv.write_csv(pyarrow.table(columns), table)
        ours = partial(
            run_command, "send", table, "--connect", endpoint, "--socket", "push", "--batch", batch
        )
        ours, peer = least(partial(seconds, ours), partial(seconds, by_hand), rounds=3)
    return Comparison(f"a row of {size:,}, {batch:,} a message", "`fitd send`", ours, f"csv, {PLAIN}", peer)


def compare(rng):
    yield from (sending(rng, kind, size) for kind, size in [("push", 1), ("pub", 1), ("push", 1000)])
    yield receiving(rng)
    for size in (1, 100_000):
        yield from predicting(rng, size)
    yield from (sending_a_file(rng, size, batch) for size, batch in [(50_000, 1), (200_000, 1000)])
