"""Single-sample messages a CPU second: the daemon, beside the loop that users write today.

Both take two-frame msgpack messages from a PULL socket on ipc and fit a quadratic for each topic. The daemon
runs with its defaults, checkpoints too, and publishes to a subscriber. The loop publishes nothing.
"""

import argparse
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

from harness import cpu_seconds, duration, print_head, print_row, running_daemon

WINDOWS = {"forgetting": "forgetting = 0.999", "sliding": "window = 100"}
FIT = """
[fit.bench]
model = "polynomial"
degree = 2
x = "x"
y = "y"
{window}
"""


def send(endpoint, keys, count, seed):
    """Flat out. `t` is the clock at sending, so that a subscriber can tell a result's age."""
    rng = np.random.default_rng(seed)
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


async def users_loop(folder, keys, count, seed):
    import padasip

    filters = defaultdict(lambda: padasip.filters.FilterRLS(3, mu=0.999))
    sender = start_sender(f"ipc://{folder}/loop", keys, count + keys, seed)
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
    return count / seconds


def daemon_rate(window, keys, count, seed):
    """Messages a CPU second, and the age of each result's newest sample when it reaches the subscriber."""
    with running_daemon(FIT.format(window=window)) as (folder, process, control), zmq.Context() as context:
        subscriber = context.socket(zmq.SUB)
        subscriber.linger = subscriber.rcvhwm = 0
        subscriber.subscribe("")
        subscriber.connect(f"ipc://{folder}/out")
        sender = start_sender(f"ipc://{folder}/in", keys, count, seed)
        subscriber.poll()
        start, received = cpu_seconds(process), []
        while subscriber.poll(200) or control.status()["counters"]["messages"] < count:
            time.sleep(0.002)
            while subscriber.poll(0):
                received.append((subscriber.recv_multipart()[1], time.time()))
        seconds, counters = cpu_seconds(process) - start, control.status()["counters"]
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
    return count / seconds, np.percentile(ages, [50, 99])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=5_000_000)
    count, seed = parser.parse_args().messages, time.time_ns()
    print_head("Keys", "Window", "Loop", "fitd", "Ratio", "Result age, median", "99th percentile")
    for keys in (1, 10_000):
        for name, window in WINDOWS.items():
            with TemporaryDirectory() as folder:
                peer = asyncio.run(users_loop(folder, keys, count // 20, seed))
            rate, (median, worst) = daemon_rate(window, keys, count, seed)
            rates = f"{round(peer, -3):,.0f}", f"{round(rate, -3):,.0f}", f"{rate / peer:.1f}x"
            print_row(f"{keys:,}", name, *rates, duration(median), duration(worst))


if __name__ == "__main__":
    main()
