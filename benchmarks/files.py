"""`fitd fit` on a long CSV file, against only reading it with pyarrow.

Start-up is left out: the command runs in this process. Of pyarrow's two readers, `open_csv` is in bounded memory,
as `fitd fit` is, while `read_csv` uses all cores and holds the whole file.
"""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from harness import Comparison, race, run_command

ROWS, BLOCK = 10**7, 10**6
FITS = {  # and the last coefficient of each
    "--x x --y y": 2,
    "--y y --degree 3": 0,
    "--x t,x --y y": 2,
    "--y y --window 60s": 0,
    "--y y --half-life 60s": 0,
}


def write(path, rng):
    with csv.CSVWriter(path, pa.schema(dict.fromkeys("txy", pa.float64()))) as writer:
        for start in range(0, ROWS, BLOCK):
            t = np.arange(start, start + BLOCK) / 1000 + 1.7e9
            x = rng.uniform(0, 100, BLOCK).round(5)
            writer.write(pa.table({"t": t, "x": x, "y": (1 + 2 * x + rng.normal(size=BLOCK)).round(5)}))


def check(truth, printed, rows):
    result = json.loads(printed)
    assert rows == ROWS
    assert abs(result["coef"][-1] - truth) < 6 * result["stderr"][-1]


def compare(rng):
    with TemporaryDirectory() as folder:
        write(path := Path(folder, "long.csv"), rng)
        readers = {
            "open_csv": lambda: sum(map(len, csv.open_csv(path))),
            "read_csv": lambda: len(csv.read_csv(path)),
        }
        for flags, reader in [*((flags, "open_csv") for flags in FITS), (next(iter(FITS)), "read_csv")]:
            fit = partial(run_command, "fit", path, "--json", *flags.split())
            ours, peer = race(fit, readers[reader], partial(check, FITS[flags]))
            name = f"only reading, by pyarrow `{reader}`"
            yield Comparison(f"{ROWS:,} rows, `{flags}`", "`fitd fit`", ours, name, peer, 1 / 1.5)
