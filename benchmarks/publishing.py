"""The way out: how soon a lone sample's result comes, and what a result for every sample costs."""

import asyncio
import multiprocessing
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from tempfile import TemporaryDirectory

import msgpack
import numpy as np
import psutil
import zmq
import zmq.asyncio

from harness import Comparison, cpu_seconds, running_daemon
from throughput import FIT, WINDOWS

SPACING = 1e-3  # seconds between a sensor's samples
SPAWN = multiprocessing.get_context("spawn")


@contextmanager
def running(function, *arguments):
    process = SPAWN.Process(target=function, args=arguments, daemon=True)
    process.start()
    try:
        yield psutil.Process(process.pid)
    finally:
        process.kill()


@contextmanager
def running_peer(function):
    """Yields the folder of its sockets, and its process."""
    with TemporaryDirectory() as folder, running(function, folder) as process:
        yield folder, process


def bound(context, folder):
    inlet, outlet = context.socket(zmq.PULL), context.socket(zmq.PUB)
    outlet.sndhwm = 20_000
    inlet.bind(f"ipc://{folder}/in")
    outlet.bind(f"ipc://{folder}/out")
    return inlet, outlet


def forward(folder):
    inlet, outlet = bound(zmq.Context(), folder)
    while True:
        outlet.send_multipart(inlet.recv_multipart())


def fit_each(folder):
    """The loop that users write today. It publishes the coefficients, and no statistics."""
    import padasip

    async def loop():
        inlet, outlet = bound(zmq.asyncio.Context(), folder)
        filters = defaultdict(lambda: padasip.filters.FilterRLS(3, mu=0.999))
        while True:
            topic, payload = await inlet.recv_multipart()
            sample, fit = msgpack.unpackb(payload), filters[topic]
            fit.adapt(sample["y"], np.array([1.0, sample["x"], sample["x"] ** 2]))
            await outlet.send_multipart([topic, msgpack.packb({"t": sample["t"], "coef": fit.w.tolist()})])

    asyncio.run(loop())


def samples(rng, count):
    """Payloads of a noisy quadratic, numbered by `t`."""
    x = rng.uniform(-1, 1, count)
    y = 1 + x - x * x + rng.normal(0, 1e-3, count)
    return [msgpack.packb({"x": float(x[i]), "y": float(y[i]), "t": i + 1.0}) for i in range(count)]


def check(answer, payload):
    answer = msgpack.unpackb(answer)
    assert answer["t"] == msgpack.unpackb(payload)["t"]
    np.testing.assert_allclose(answer.get("coef", [1, 1, -1]), [1, 1, -1], 0.01)


@contextmanager
def connected(folder, rng):
    """A sender, and a subscriber to the key `one`, once that has warmed up."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender, context.socket(zmq.SUB) as subscriber:
        sender.linger = sender.sndhwm = subscriber.rcvhwm = 0
        subscriber.rcvtimeo = 10_000
        for prefix in ("one", "fit/bench/one/"):
            subscriber.subscribe(prefix)
        subscriber.connect(f"ipc://{folder}/out")
        sender.connect(f"ipc://{folder}/in")
        while not subscriber.poll(100):
            for payload in samples(rng, 100):
                sender.send_multipart([b"one", payload])
        while subscriber.poll(100):
            subscriber.recv_multipart()
        yield sender, subscriber


def delays(sender, subscriber, payloads):
    found, answers = [], []
    for payload in payloads:
        time.sleep(SPACING)
        start = time.perf_counter()
        sender.send_multipart([b"one", payload])
        answers.append(subscriber.recv_multipart()[1])
        found.append(time.perf_counter() - start)
    check(answers[-1], payloads[-1])
    return found


def seconds_a_message(process, sender, subscriber, payloads):
    """Of CPU time, when they come all at once and each has its answer."""
    start, put = cpu_seconds(process), zmq.backend.Socket.send
    for payload in payloads:
        put(sender, b"one", 2)
        put(sender, payload)
    answers = [subscriber.recv() for _ in range(2 * len(payloads))]
    check(answers[-1], payloads[-1])
    return (cpu_seconds(process) - start) / len(payloads)


def load(folders, chosen, rate):
    """Other keys' samples at a steady rate, into the chosen folder's input."""
    senders = [zmq.Context.instance().socket(zmq.PUSH) for _ in folders]
    for sender, folder in zip(senders, folders, strict=True):
        sender.connect(f"ipc://{folder}/in")
    put, then = zmq.backend.Socket.send, time.perf_counter()
    payloads = cycle(samples(np.random.default_rng(), 1000))
    while True:
        time.sleep(SPACING / 4)
        count = int((time.perf_counter() - then) * rate)
        sender, then = senders[chosen.value], then + count / rate
        for payload in islice(payloads, count):
            put(sender, b"other", 2)
            put(sender, payload)


def lone_samples(rng):
    """Half load is half of what the forwarder can pass on, and the same for both."""
    with ExitStack() as stack:
        daemon = stack.enter_context(running_daemon(FIT.format(window=WINDOWS["sliding"])))[0]
        forwarder, process = stack.enter_context(running_peer(forward))
        ends = [stack.enter_context(connected(folder, rng)) for folder in (daemon, forwarder)]
        chosen = SPAWN.RawValue("i")

        def race(case, targets):
            rounds = [], []
            for side in [0, 1] * 11:
                chosen.value = side
                rounds[side].append(delays(*ends[side], samples(rng, 150)))
            for name, share, target in zip(("median", "99th percentile"), (50, 99), targets, strict=True):
                ours, peer = (np.percentile(each[3:], share) for each in rounds)
                yield Comparison(f"{case}, {name}", "socket", ours, "a bare forwarder", peer, target)

        yield from race("A lone sample to its result", (1 / 1.5, 1 / 2))
        rate = 0.5 / np.mean([seconds_a_message(process, *ends[1], samples(rng, 15_000)) for _ in range(2)])
        with running(load, [daemon, forwarder], chosen, rate):
            yield from race(f"The same beside {round(rate, -3):,.0f} messages a second", (None, None))


def every_sample(rng):
    payloads = samples(rng, 15_000)  # fewer than a subscriber's queue holds

    def measure(folder, process, rounds):
        with connected(folder, rng) as ends:
            return np.mean([seconds_a_message(process, *ends, payloads) for _ in range(rounds)])

    with running_peer(fit_each) as (folder, process):
        peer = measure(folder, process, 2)
    for name, window in WINDOWS.items():
        with running_daemon(FIT.format(window=f"{window}\nevery = 1")) as (folder, process, _):
            ours = measure(folder, process, 8)
        yield Comparison(
            f"A message with `every = 1`, {name}", "socket", ours, "asyncio and padasip", peer, 3
        )


def compare(rng):
    yield from lone_samples(rng)
    yield from every_sample(rng)
