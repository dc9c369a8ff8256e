"""`fitd fit` on a long CSV file, against only reading it with pyarrow: python benchmarks/files.py [ROWS]

Start-up is left out: the command runs in this process, after a first run on a short file. Each figure is the
best of three. The target is 1.5 times pyarrow's time. Of its two readers, `read_csv` uses all cores and holds
the whole file, while `open_csv` is in bounded memory, as `fitd fit` is.
"""

import io
import json
import sys
import time
from collections import deque
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fitd.cli import main
from fitd.files import ReadOptions, open_table
from harness import duration, print_head, print_row

FITS = [
    "--x x --y y",
    "--y y --degree 3",
    "--x t,x --y y",
    "--y y --window 60s",
    "--y y --half-life 60s",
]
BLOCK = 10**6


def write(path, rows):
    random = np.random.default_rng(0)
    with csv.CSVWriter(path, pa.schema(dict.fromkeys("txy", pa.float64()))) as writer:
        for start in range(0, rows, BLOCK):
            t = np.arange(start, min(start + BLOCK, rows)) / 1000 + 1.7e9
            x = random.uniform(0, 100, len(t)).round(5)
            writer.write(pa.table({"t": t, "x": x, "y": (1 + 2 * x + random.normal(size=len(t))).round(5)}))


def fit(path, flags):
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        assert main(["fit", str(path), "--json", *flags.split()]) == 0
    return json.loads(printed.getvalue())


def measure(action):
    """The least wall time of three, and that run's CPU time."""
    runs = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        action()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(runs)


def compare(rows, long, short):
    write(long, rows)
    write(short, 1000)
    result = fit(long, FITS[0])
    assert result["n"] == rows
    np.testing.assert_allclose(result["coef"], [1, 2], atol=20 / rows**0.5)
    readers = {
        "pyarrow `read_csv`, all in memory": lambda: csv.read_csv(long),
        "pyarrow `open_csv`, streaming": lambda: deque(csv.open_csv(long), maxlen=0),
        "fitd's reader alone": lambda: deque(open_table(long, ReadOptions()).chunks(), maxlen=0),
    }
    times = {name: measure(read) for name, read in readers.items()}
    peers = list(times.values())[:2]
    for flags in FITS:
        fit(short, flags)
        times[f"`fitd fit {flags}`"] = measure(lambda flags=flags: fit(long, flags))
    ratios = "÷ `read_csv`", "÷ `open_csv`"
    print_head(f"{rows:,} rows, {long.stat().st_size / 1e6:.0f} MB", "Time", *ratios, "CPU time", *ratios)
    for name, pair in times.items():
        cells = [[duration(own), *(f"{own / peer[i]:.2f}" for peer in peers)] for i, own in enumerate(pair)]
        print_row(name, *cells[0], *cells[1])


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        compare(
            int(sys.argv[1]) if sys.argv[1:] else 10**7, Path(folder, "long.csv"), Path(folder, "short.csv")
        )
