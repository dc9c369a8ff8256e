"""A state with every model and kind of window. `python -m checkpoints.specimen FOLDER`, in tests/, saves it.

Every later fitd must open each format-N folder, so leave those and `messages` as they are.
"""

import json
import math
import sys
from pathlib import Path

from fitd.engine.state import capture
from saving import open_engine, receive, results, write_checkpoint

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))
_FIELDS = ("n", "t", "value", "coef", "normal", "d", "lines")


def _noise(i):
    return (i * i * 7919 % 101 - 50) / 500


def _scan(step):
    along = [i / 10 for i in range(30)]
    wall = [3 + step / 100 + _noise(i + step) / 20 for i in range(30)]
    return {"t": step, "x": along + wall, "y": wall + along}


def messages(start, stop):
    for i in range(start, stop):
        t, x, u = 1_800_000_000 + i, i * 7 % 11, i * 5 % 13
        row = {"t": t, "x": x, "u": u, "w": 1 + i % 3, "y": 1 + 2 * x - u / 4 + _noise(i)}
        yield "reference", {"t": t, "level": x + _noise(i + 1)}
        yield "rows/a", row | {"tone": math.sin(0.7 * i) + _noise(i)}
        if i % 8 == 0:
            yield "scan", _scan(i // 8)


def fill(engine):
    """Leaves jobs in flight, a frame waiting, a paused key, and a clock that has jumped each way."""
    early = list(messages(0, 32))
    receive(engine, early)
    for key, jump in [("rows/ahead", 9000), ("rows/behind", -9000)]:
        rows = [row for topic, row in early if topic == "rows/a"][:3]
        receive(engine, [(key, row) for row in [*rows, rows[0] | {"t": rows[0]["t"] + jump}]])
    results(engine)
    counting, edges = engine.feeds["count"], engine.feeds["edges"].fitting
    counting.set_paused(counting.fitting.live_slots()[-1:], True, False)
    catch_up, edges.after_ingest = edges.after_ingest, lambda: None
    receive(engine, messages(32, 35))
    edges.after_ingest = catch_up
    engine.feeds["spline"].publish(64)
    assert engine.jobs
    assert edges.waiting
    return engine


def outcome(engine):
    """The results as they stand, and after more samples."""
    stages = [results(engine)]
    receive(engine, messages(35, 45))
    stages.append(results(engine))
    return [
        {
            name: {field: r[field] for field in _FIELDS if r.get(field) is not None}
            for name, r in stage.items()
        }
        for stage in stages
    ]


def captured(engine):
    return {name: capture(feed) for name, feed in engine.feeds.items()}


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    engine = fill(open_engine(folder / "fitd.toml"))
    write_checkpoint(folder / "checkpoint", captured(engine))
    (folder / "results.json").write_text(json.dumps(outcome(engine)) + "\n")
