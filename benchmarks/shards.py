"""CPU time on workers, beside one process: a shard's for a message, and the front's for a result.

All messages wait before the first is read. A daemon that is ahead of its sender spends the time on more results.
"""

import time

import msgpack
import psutil
import zmq

from harness import Comparison, cpu_seconds, running_daemon
from throughput import FIT, WINDOWS, check

ON_A_WORKER = ("--workers", "1")
SECOND_INPUT = '[input.idle]\nbind = "ipc://idle"\n'  # so the shard must claim each key of the fit
ROUNDS = 3


def make_messages(keys, count, rng):
    x = rng.uniform(-1, 1, count)
    y = 1 + x - x**2 + rng.normal(0, 0.1, count)
    rows = enumerate(zip(x.tolist(), y.tolist(), strict=True))
    return [(b"sensor/%d" % (i % keys), msgpack.packb({"x": a, "y": b, "t": 1.0})) for i, (a, b) in rows]


def costs(fits, flags, messages):
    """CPU seconds: of the process that fits for a message, and of the one that publishes for a result."""
    with (
        running_daemon(fits, flags=flags) as (folder, front, control),
        zmq.Context() as context,
        context.socket(zmq.SUB) as subscriber,
        context.socket(zmq.PUSH) as sender,
    ):
        fitter = psutil.Process(control.status()["shards"][0]["pid"]) if flags else front
        subscriber.linger = subscriber.rcvhwm = sender.linger = sender.sndhwm = 0
        subscriber.subscribe("")
        subscriber.connect(f"ipc://{folder}/out")
        sender.connect(f"ipc://{folder}/in")
        fitter.suspend()
        put = zmq.backend.Socket.send
        for topic, payload in messages:
            put(sender, topic, 2)
            put(sender, payload)
        before = [cpu_seconds(process) for process in (fitter, front)]
        fitter.resume()
        while (counters := control.status()["counters"])["messages"] < len(messages):
            time.sleep(0.1)
        after = [cpu_seconds(process) for process in (fitter, front)]
        check([result.coef for result in control.get()])
        assert counters["samples"] == len(messages), counters
        assert subscriber.poll(0)
    return (after[0] - before[0]) / len(messages), (after[1] - before[1]) / counters["results"]


def least_costs(fits, messages):
    """On a worker and in one process, in turn."""
    rounds = [[costs(fits, flags, messages) for flags in (ON_A_WORKER, ())] for _ in range(ROUNDS)]
    return map(min, zip(*rounds, strict=True))


def compare(rng):
    fit = FIT.format(window=WINDOWS["sliding"])
    for case, fits, keys in [("1 key", fit, 1), ("10,000 keys, two endpoints", fit + SECOND_INPUT, 10_000)]:
        (shard, _), (plain, _) = least_costs(fits, make_messages(keys, 1_500_000, rng))
        yield Comparison(f"a message: {case}", "shard", shard, "one process", plain, 1 / 1.2)
    (shard, front), (plain, _) = least_costs(fit + "every = 1", make_messages(100, 200_000, rng))
    yield Comparison("a message and its result", "shard", shard, "one process", plain, 1 / 1.2)
    yield Comparison("passing a result on", "front", front, "making it, in one process", plain)
