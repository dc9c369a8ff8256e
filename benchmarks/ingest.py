"""The way in: CPU time of the receiving process for each sample, sent flat out to a PULL socket on ipc.

Every fit is a quadratic, and the daemon runs with its defaults, checkpoints too.
"""

import asyncio
import math
import multiprocessing
import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

import msgpack
import numpy as np
import zmq
import zmq.asyncio

from harness import Comparison, cpu_seconds, running_daemon
from streams import START, STREAMS

FORGETTING, SPAN = 0.99, 2.0005
MESSAGES, PEER_MESSAGES = 150_000, 12_000
PACKED_MESSAGES, PACKED_ROWS = 30_000, 1000
QUEUED = 1000  # ZeroMQ's default


@contextmanager
def pushing(endpoint, queued):
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.sndhwm = queued
        socket.connect(endpoint)

        def push(messages, put=zmq.backend.Socket.send):
            for topic, payload in messages:
                put(socket, topic, 2)
                put(socket, payload)

        yield push


@contextmanager
def fed_daemon(socket, fits, backlog=True):
    """Yields a function from messages to the CPU seconds that each takes, and a control client.

    Python sends small messages more slowly than the daemon takes them, and the daemon spends spare time on
    publishing. So that it has none, it is stopped while a backlog builds up.
    """
    config = f'input.own = {{bind = "ipc://own", socket = "pull", {socket}}}\n'
    config += "".join(
        f'fit.{i} = {{model = "polynomial", degree = 2, {fit}}}\n' for i, fit in enumerate(fits)
    )
    with (
        running_daemon(config) as (folder, process, control),
        pushing(f"ipc://{folder}/own", 0 if backlog else QUEUED) as push,
    ):

        def feed(messages):
            start, before = cpu_seconds(process), control.status()["counters"]["messages"]
            if backlog:
                process.suspend()
            try:
                push(messages)
            finally:
                process.resume()
            while control.status()["counters"]["messages"] < before + len(messages):
                time.sleep(0.02)
            return (cpu_seconds(process) - start) / len(messages)

        yield feed, control


def run_peer(loop, messages):
    """`loop(endpoint)` runs in a process of its own. Returns its CPU seconds, and its answer."""

    def run(endpoint):
        start, answer = time.process_time(), loop(endpoint)
        answers.put((time.process_time() - start, answer))

    forking = multiprocessing.get_context("fork")
    answers = forking.Queue()
    with TemporaryDirectory() as folder:
        forking.Process(target=run, args=[f"ipc://{folder}/in"], daemon=True).start()
        with pushing(f"ipc://{folder}/in", QUEUED) as push:
            push(messages)
            return answers.get(timeout=60)


class Recursive:
    def __init__(self):
        self.coef, self.inverse = np.zeros(3), 1e6 * np.eye(3)

    def add(self, x, y, weight):
        terms = np.array([1.0, x, x * x])
        gain = self.inverse @ terms
        scale = FORGETTING / weight + terms @ gain
        self.coef += gain * ((y - terms @ self.coef) / scale)
        self.inverse = (self.inverse - np.outer(gain, gain) / scale) / FORGETTING

    def value(self):
        return self.coef[0]


class Sliding:
    """Adds and subtracts normal equations, and solves them only when asked."""

    def __init__(self):
        self.sums, self.rows, self.origin = np.zeros((4, 4)), deque(), None

    def add(self, t, y, _):
        self.origin = self.origin or t
        x = t - self.origin
        terms = np.array([1.0, x, x * x, y])
        self.rows.append((x, product := np.outer(terms, terms)))
        self.sums += product
        while self.rows[0][0] <= x - SPAN:
            self.sums -= self.rows.popleft()[1]

    def value(self):
        return np.polyval(np.linalg.solve(self.sums[:3, :3], self.sums[:3, 3])[::-1], self.rows[-1][0])


async def users_loop(stream, count, endpoint):
    fits, state = defaultdict(Sliding if stream.is_timed else Recursive), {}
    prefixes = list(enumerate(prefix.encode() for prefix in stream.prefixes))
    with zmq.asyncio.Context() as context, context.socket(zmq.PULL) as socket:
        socket.bind(endpoint)
        for _ in range(count):
            topic, payload = await socket.recv_multipart()
            with suppress(ValueError, TypeError, KeyError):
                for label, x, y, weight in stream.read(stream.decode(payload), state):
                    for fit, prefix in prefixes:
                        if topic.startswith(prefix) and math.isfinite(x + y):
                            fits[fit, topic, label].add(x, y, weight)
    return sorted(fit.value() for fit in fits.values())


def samples(rng, count):
    x = rng.uniform(-1, 1, count)
    return x, 1 + x - x**2 + rng.normal(0, 0.1, count)


def messages_of(stream, rng, count):
    x, y = (column.tolist() for column in samples(rng, count))
    return [(stream.topic(i), stream.encode(stream.write(i, x[i], y[i]))) for i in range(count)]


def fits_of(stream):
    window = f'window = "{SPAN}s"' if stream.is_timed else f"forgetting = {FORGETTING}"
    return [f'{stream.fit}, {window}, topic = "{prefix}"' for prefix in stream.prefixes]


def compare_stream(stream, rng):
    """The peer gets only the last messages, which are all that the fit remembers."""
    messages = messages_of(stream, rng, MESSAGES)
    last = messages[-PEER_MESSAGES // (2 if len(stream.prefixes) > 4 else stream.rows) :]
    peer, expected = run_peer(lambda endpoint: asyncio.run(users_loop(stream, len(last), endpoint)), last)
    with fed_daemon(stream.socket, fits_of(stream)) as (feed, control):
        ours = feed(messages)
        np.testing.assert_allclose(sorted(result.coef[0] for result in control.get()), expected, atol=1e-5)
    return Comparison(f"a message: {stream.name}", "socket", ours, "asyncio and numpy", peer / len(last), 3)


def compare_packed(rng, is_timed, as_numpy):
    """The window holds one message."""

    def pack(column):
        described = {b"nd": True, b"type": "<f8", b"kind": b"", b"shape": [len(column)]}
        return {**described, b"data": column.tobytes()} if as_numpy else column.tobytes()

    def unpack(field):
        if as_numpy:
            return np.frombuffer(field[b"data"], field[b"type"]).reshape(field[b"shape"])
        return np.frombuffer(field)

    def only_unpack(endpoint):
        with zmq.Context() as context, context.socket(zmq.PULL) as socket:
            socket.bind(endpoint)
            for _ in messages:
                socket.recv()
                x, y = map(unpack, msgpack.unpackb(socket.recv()).values())
        return np.polyfit(x - x[-1] * is_timed, y, 2)[::-1]

    name, (x, y) = "t" if is_timed else "x", samples(rng, PACKED_ROWS)
    steps = np.arange(PACKED_ROWS) / PACKED_ROWS
    messages = [
        (b"a", msgpack.packb({name: pack(START + i + steps if is_timed else x), "y": pack(y)}))
        for i in range(PACKED_MESSAGES if is_timed else 1)
    ] * (1 if is_timed else PACKED_MESSAGES)
    peer, expected = run_peer(only_unpack, messages)
    fit = 'y = "y", window = "0.9995s", max_jump = "10s"' if is_timed else 'x = "x", y = "y", window = 1000'
    with fed_daemon('dtype = "float64"', [fit], backlog=False) as (feed, control):
        ours = feed(messages)
        np.testing.assert_allclose(control.get()[0].coef, expected, atol=1e-9)
    case = f"1,000 samples as {'msgpack-numpy' if as_numpy else 'bare bytes'}, {'by time' if is_timed else 'by count'}"
    return Comparison(case, "socket", ours, "only receive and unpack", peer / len(messages), 0.4)


def steady_cost(rng, keys, window, count):
    """Of a lone sample, once every window is full."""
    topics = [b"sensor/%d" % key for key in range(keys)]
    x, y = samples(rng, 100_000)
    full = msgpack.packb({"x": x[:window].tobytes(), "y": y[:window].tobytes()})
    payloads = [msgpack.packb({"x": a, "y": b}) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    messages = list(zip(topics * (len(x) // keys), payloads, strict=True))
    with fed_daemon('dtype = "float64"', [f'x = "x", y = "y", window = {window}']) as (feed, control):
        feed([(topic, full) for topic in topics * math.ceil(window / len(x))])
        feed(messages)
        seconds = np.mean([feed(messages * 10) for _ in range(count // (10 * len(x)))])
        last = np.resize(np.arange(0, len(x), keys), count // keys)[-window:]
        rows = np.concatenate([np.resize(np.arange(len(x)), window), np.arange(0, len(x), keys), last])[
            -window:
        ]
        expected = np.polyfit(x[rows], y[rows], 2)[::-1]
        np.testing.assert_allclose(control.get("0", "sensor/0")[0].coef, expected, atol=1e-9)
    return seconds


def compare_sizes(rng):
    """Each run is long enough to hold a checkpoint."""
    small = steady_cost(rng, 1, 100, 2_000_000)
    for case, keys, window, target in [
        ("a window of 1,000,000", 1, 10**6, 0.9),
        ("100,000 keys", 10**5, 100, 0.5),
    ]:
        ours = steady_cost(rng, keys, window, 4_000_000)
        yield Comparison(f"a message: {case}", "socket", ours, "fitd, one window of 100", small, target)


def compare(rng):
    yield from (
        compare_packed(rng, is_timed, as_numpy) for is_timed in (False, True) for as_numpy in (False, True)
    )
    yield from (compare_stream(stream, rng) for stream in STREAMS)
    yield from compare_sizes(rng)
