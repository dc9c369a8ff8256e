"""How long a checkpoint of a large state holds up the event loop."""

import asyncio
import gc
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from fitd.samples.batch import Batch
from fitd.service.keeper import Keeper

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from live import toml
from saving import open_engine

CASES = [
    (10_000, 100, {"window": 100}),
    (100_000, 5, {"half_life": 50}),
    (10_000, 15, {"window": 10, "tumbling": True}),
]


async def longest_stall(keeper):
    """By the clock, and in the loop's own processor time, which a busy machine doesn't inflate."""
    saving, by_clock, own = asyncio.ensure_future(keeper.save()), 0.0, 0.0
    while not saving.done():
        start, own_start = time.perf_counter(), time.thread_time()
        await asyncio.sleep(0.001)
        by_clock, own = max(by_clock, time.perf_counter() - start), max(own, time.thread_time() - own_start)
    await saving
    return by_clock, own


async def measure(folder, keys, rows, window):
    fit = {"model": "polynomial", "degree": 2, "y": "y", **window}
    sections = {"input.a": {"bind": "ipc://a"}, "state": {"dir": "state"}, "fit.f": fit}
    (folder / "fitd.toml").write_text(toml(sections))
    keeper = Keeper(engine := open_engine(folder / "fitd.toml"))
    keeper.restore()
    fitting, record = engine.feeds["f"].fitting, {"t": list(range(rows)), "y": list(range(rows))}
    fitting.ingest(Batch([record] * keys, [b"%d" % key for key in range(keys)]))
    gc.freeze()
    stalls = []
    for _ in range(5):
        fitting.changes += 1
        stalls.append(await longest_stall(keeper))
    by_clock, own = (1000 * sorted(column)[2] for column in zip(*stalls, strict=True))
    size = (folder / "state" / "checkpoint").stat().st_size / 1e6
    print(f"| {keys:,} keys × {rows} rows, {window} | {size:.0f} MB | {by_clock:.0f} ms | {own:.0f} ms |")


if __name__ == "__main__":
    print("| State | File | Longest stall, median of 5 saves | Longest step on the loop |\n|---|---|---|---|")
    for case in CASES:
        with TemporaryDirectory() as name:
            asyncio.run(measure(Path(name), *case))
