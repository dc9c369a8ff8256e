"""CPU time for a single-sample message: the daemon, beside the loop that users write today.

Both take two-frame msgpack messages from a PULL socket on ipc and fit a quadratic for each topic. The daemon
runs with its defaults, checkpoints too, and publishes to a subscriber. The loop publishes nothing.
"""

import asyncio
import multiprocessing
import signal
import time
from collections import defaultdict
from tempfile import TemporaryDirectory

import msgpack
import numpy as np
import zmq
import zmq.asyncio

from fitd_client import Sensor
from harness import Comparison, cpu_seconds, duration, running_daemon

WINDOWS = {"forgetting": "forgetting = 0.999", "sliding": "window = 100"}
FIT = """
[fit.bench]
model = "polynomial"
degree = 2
x = "x"
y = "y"
{window}
"""
SLOW = """
[input.slow]
bind = "ipc://slow"
socket = "pull"

[fit.slow]
input = "slow"
model = "polynomial"
x = "x"
y = "y"
loss = "l1"
window = 20000
"""
MESSAGES = 2_000_000


def check(coefs):
    """The two sides get different amounts of data, so each is held to the truth."""
    np.testing.assert_allclose(np.median(coefs, axis=0), [1, 1, -1], atol=0.25)


def send(endpoint, keys, count, rng):
    """Flat out. `t` is the clock at sending, so that a subscriber can tell a result's age."""
    x = rng.uniform(-1, 1, count)
    y = 1 + x - x**2 + rng.normal(0, 0.1, count)
    topics = [b"sensor/%d" % key for key in range(keys)]
    payloads = [
        msgpack.packb({"x": a, "y": b, "t": 0.0})[:-8] for a, b in zip(x.tolist(), y.tolist(), strict=True)
    ]
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.connect(endpoint)
        put = zmq.backend.Socket.send
        for i, payload in enumerate(payloads):
            if i % 256 == 0:
                now = msgpack.packb(time.time())[1:]
            put(socket, topics[i % keys], 2)
            put(socket, payload + now)
        signal.pause()  # libzmq drops what is still unread when an ipc sender hangs up


def start_sender(*arguments):
    sender = multiprocessing.get_context("spawn").Process(target=send, args=arguments, daemon=True)
    sender.start()
    return sender


async def users_loop(folder, keys, count, rng):
    import padasip

    filters = defaultdict(lambda: padasip.filters.FilterRLS(3, mu=0.999))
    sender = start_sender(f"ipc://{folder}/loop", keys, count + keys, rng)
    with zmq.asyncio.Context() as context, context.socket(zmq.PULL) as socket:
        socket.bind(f"ipc://{folder}/loop")
        for i in range(-keys, count):
            if i == 0:  # every key has its filter by now
                start = time.process_time()
            topic, payload = await socket.recv_multipart()
            sample = msgpack.unpackb(payload)
            x = sample["x"]
            filters[topic].adapt(sample["y"], np.array([1.0, x, x * x]))
        seconds = time.process_time() - start
    sender.kill()
    check([each.w for each in filters.values()])
    return seconds / count


def daemon_cost(window, keys, count, rng):
    """CPU seconds a message, and the age of each result's newest sample when it reaches the subscriber."""
    with running_daemon(FIT.format(window=window)) as (folder, process, control), zmq.Context() as context:
        subscriber = context.socket(zmq.SUB)
        subscriber.linger = subscriber.rcvhwm = 0
        subscriber.subscribe("")
        subscriber.connect(f"ipc://{folder}/out")
        sender = start_sender(f"ipc://{folder}/in", keys, count, rng)
        subscriber.poll()
        start, received = cpu_seconds(process), []
        while subscriber.poll(200) or control.status()["counters"]["messages"] < count:
            time.sleep(0.002)
            while subscriber.poll(0):
                received.append((subscriber.recv_multipart()[1], time.time()))
        seconds, counters = cpu_seconds(process) - start, control.status()["counters"]
        check([result.coef for result in control.get()])
        subscriber.close()
        sender.kill()
    assert counters["samples"] == count, counters
    assert counters["results"] == len(received), "the subscriber missed results"
    # A key's result is at its oldest just before the next one comes.
    newest, ages = {}, []
    for payload, when in received:
        result = msgpack.unpackb(payload)
        if result["key"] in newest:
            ages.append(when - newest[result["key"]])
        newest[result["key"]] = result["t"]
    return seconds / count, np.median(ages)


def fast_fit_cost(rng, is_beside_slow):
    """Wall time a message."""
    with (
        running_daemon(FIT.format(window='input = "bench"') + SLOW) as (folder, _, control),
        Sensor(f"ipc://{folder}/slow", socket="push") as sensor,
    ):
        sender, counts = start_sender(f"ipc://{folder}/in", 1, MESSAGES, rng), []
        while not counts or counts[-1][0] < MESSAGES:
            if is_beside_slow:
                size = 100 if counts else 20_000
                sensor.send("a", {"x": rng.normal(size=size), "y": rng.normal(size=size)})
            time.sleep(0.01)
            counts.append((control.status()["fits"]["bench"]["counters"]["samples"], time.perf_counter()))
        sender.kill()
        check([control.get("bench")[0].coef])
    first, start = next(pair for pair in counts if pair[0])
    return (counts[-1][1] - start) / (MESSAGES - first)


def compare(rng):
    for keys in (1, 10_000):
        with TemporaryDirectory() as folder:
            peer = asyncio.run(users_loop(folder, keys, 100_000, rng))
        for name, window in WINDOWS.items():
            ours, age = daemon_cost(window, keys, MESSAGES, rng)
            case = f"a message: {name}, {keys:,} key{'s' * (keys > 1)}; results get {duration(age)} old"
            yield Comparison(case, "socket", ours, "asyncio and padasip", peer, 10)
    alone, beside = fast_fit_cost(rng, False), fast_fit_cost(rng, True)
    yield Comparison(
        "a message, beside a saturated slow fit", "socket", beside, "fitd without it", alone, 0.8
    )
