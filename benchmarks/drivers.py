"""A case through each interface, beside its peer with the least plumbing that does the same job."""

import json
import threading
import time
from contextlib import contextmanager
from functools import partial
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import numpy as np
import pyarrow as pa
import zmq
from pyarrow import csv

from cases import RATE
from fitd import Fit
from fitd_client import Result
from fitd_client.wire import pack
from harness import Comparison, fit_table, race, run_command, running_daemon, unpack_arrays

SLIDE, SPARE_ROWS = 10, 200_000


def options_of(case, size):
    return case.options | case.window(size)


def rows(columns, start, stop):
    return {name: column[start:stop] for name, column in columns.items()}


def messages(case, draws):
    """The draws in turn for ever, on a clock that goes on if the window has one."""
    size = len(draws[0]["y"])
    times = np.arange(size) / RATE if "max_jump" in case.window(size) else None
    for i, columns in enumerate(cycle(draws)):
        yield columns if times is None else columns | {"t": times + i * size / RATE}


def refit(case, columns):
    return case.refit(**{name: column for name, column in columns.items() if name != "t"})


def numbers(answer):
    """What a peer must pass on: of a spline, its coefficients."""
    answer = getattr(answer, "spline", answer)
    return np.asarray(getattr(answer, "c", answer)).tolist()


def slid(case, rng, size):
    columns, fit = case.draw(rng, size + SPARE_ROWS), Fit(**options_of(case, size))
    fit.update(rows(columns, 0, size))
    our_stops, their_stops = count(size + SLIDE, SLIDE), count(size + SLIDE, SLIDE)

    def ours():
        fit.update(rows(columns, (stop := next(our_stops)) - SLIDE, stop))
        return fit.result()

    def theirs():
        return case.refit(**rows(columns, (stop := next(their_stops)) - size, stop))

    mine, peer = race(ours, theirs, case.check)
    name, target = f"{case.name}: {size:,} samples, slid by {SLIDE}", (case.targets or {}).get(size)
    return Comparison(name, "`Fit.update`", mine, case.peer_name, peer, target)


def replaced(case, rng, size):
    draws, fit = [case.draw(rng, size) for _ in range(3)], Fit(**options_of(case, size))
    for_us, for_them = messages(case, draws), cycle(draws)
    mine, peer = race(
        lambda: (fit.update(next(for_us)) or [fit.result()])[0],
        lambda: case.refit(**next(for_them)),
        case.check,
    )
    return Comparison(f"{case.name}: {size:,} new samples", "`Fit.update`", mine, case.peer_name, peer)


def traced(case, rng, size, steps=10):
    """The peer refits after each row."""
    columns, fit = case.draw(rng, size + SPARE_ROWS), Fit(**options_of(case, size))
    fit.update(rows(columns, 0, size))
    our_starts, their_starts = count(size, steps), count(1, steps)

    def ours():
        return fit.trace(rows(columns, start := next(our_starts), start + steps)).coef

    def theirs():
        start = next(their_starts)
        return [case.refit(**rows(columns, i, i + size)) for i in range(start, start + steps)]

    mine, peer = race(ours, theirs, case._replace(read=np.asarray).check)
    return Comparison(
        f"{case.name}: {steps} rows, window {size:,}", "`Fit.trace`", mine, case.peer_name, peer
    )


def from_file(case, rng, size):
    """Start-up is left out: the command runs in this process."""
    with TemporaryDirectory() as folder:
        table, config = Path(folder, "data.csv"), Path(folder, "fit.toml")
        csv.write_csv(pa.table(next(messages(case, [case.draw(rng, size)]))), table)
        config.write_text(fit_table("bench", options_of(case, size)))

        def theirs():
            read = csv.read_csv(table)
            answer = refit(case, {name: read[name].to_numpy() for name in read.column_names})
            return answer, json.dumps(numbers(answer))

        def check(printed, theirs):
            case.check(Result(json.loads(printed)), theirs[0])

        mine, peer = race(lambda: run_command("fit", table, "--config", config, "--json"), theirs, check)
    return Comparison(f"{case.name}: {size:,} rows", "`fitd fit`", mine, f"pyarrow, {case.peer_name}", peer)


def serve_refits(folder, cases):
    with zmq.Context() as context, context.socket(zmq.PULL) as inlet, context.socket(zmq.PUSH) as outlet:
        inlet.bind(f"ipc://{folder}/peer-in")
        outlet.bind(f"ipc://{folder}/peer-out")
        while (frames := inlet.recv_multipart())[0]:
            case = cases[int(frames[0])]
            answer = refit(case, unpack_arrays(frames[1]))
            outlet.send_multipart([frames[0], pack([case.read_peer(answer).tolist(), numbers(answer)])])


@contextmanager
def connected(context, folder, prefix, kind):
    with context.socket(zmq.PUSH) as sender, context.socket(kind) as receiver:
        receiver.rcvtimeo = 60_000
        sender.connect(f"ipc://{folder}/{prefix}in")
        receiver.connect(f"ipc://{folder}/{prefix}out")
        yield sender, receiver


def round_trip(sockets, topic, stream):
    sockets[0].send_multipart([topic, pack(next(stream))])
    return msgpack.unpackb(sockets[1].recv_multipart()[1])


def over_sockets(pairs, rng):
    """From a message to its result. One daemon has a fit for each case and size; the peer is a plain loop."""
    topics = [f"{i:03}" for i in range(len(pairs))]
    fits = "".join(
        fit_table(topic, options_of(*pair) | {"topic": topic, "stale_after": "1h"})
        for topic, pair in zip(topics, pairs, strict=True)
    )
    with (
        running_daemon(fits) as (folder, _, _),
        zmq.Context() as context,
        connected(context, folder, "", zmq.SUB) as daemon,
        connected(context, folder, "peer-", zmq.PULL) as loop,
    ):
        daemon[1].subscribe("")
        server = threading.Thread(
            target=serve_refits, args=(folder, [case for case, _ in pairs]), daemon=True
        )
        server.start()
        time.sleep(0.3)  # for the subscription to arrive
        try:
            for topic, (case, size) in zip(topics, pairs, strict=True):
                draws = [case.draw(rng, size) for _ in range(3)]
                trips = [
                    partial(round_trip, end, topic.encode(), messages(case, draws)) for end in (daemon, loop)
                ]
                mine, peer = race(*trips, partial(check_published, case))
                yield Comparison(f"{case.name}: {size:,} new samples", "socket", mine, case.peer_name, peer)
        finally:
            loop[0].send(b"")
            server.join()


def check_published(case, fields, answer):
    case._replace(read_peer=np.asarray).check(Result(fields), answer[0])
