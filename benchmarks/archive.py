"""`fitd fit` on an archive: two one-thread workers against one.

The rows with a target leave out the start of the cluster: the command runs in this process, and connects to one that
is up. The last rows time the whole command with `--workers 2`, from its start to its exit.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import dask.config
import numpy as np
import pyarrow as pa
from pyarrow import csv

from fitd.cluster.connection import open_cluster
from harness import Comparison, race, run_command

FILES, ROWS = 8, 10**6  # a file


def write(folder, rng):
    """The same rows in several files, and in one."""
    paths = [Path(folder, f"{day}.csv") for day in range(FILES)]
    with csv.CSVWriter(
        whole := Path(folder, "whole.csv"), pa.schema(dict.fromkeys("txy", pa.float64()))
    ) as all_days:
        for day, path in enumerate(paths):
            t, x = (day * ROWS + np.arange(ROWS)) / 1000 + 1.7e9, rng.uniform(0, 100, ROWS).round(5)
            table = pa.table({"t": t, "x": x, "y": (1 + 2 * x + rng.normal(size=ROWS)).round(5)})
            csv.write_csv(table, path)
            all_days.write(table)
    return paths, whole


def fit_on(client, arguments):
    key, cert = client.security.tls_client_key, client.security.tls_client_cert
    keys = {"ca-file": cert, "client.key": key, "client.cert": cert}
    with dask.config.set({f"distributed.comm.tls.{name}": text for name, text in keys.items()}):
        return run_command("fit", *arguments, "--scheduler", client.scheduler.address)


def check(ours, theirs):
    for lines in zip(ours.splitlines(), theirs.splitlines(), strict=True):
        found, wanted = map(json.loads, lines)
        assert (found["key"], found["n"], found["t"]) == (wanted["key"], wanted["n"], wanted["t"])
        np.testing.assert_allclose(found["coef"], wanted["coef"], rtol=1e-9)


def whole_command(*arguments):
    start = perf_counter()
    done = subprocess.run([sys.executable, "-m", "fitd", "fit", *arguments], capture_output=True, check=True)
    return perf_counter() - start, done.stdout


def compare(rng):
    with TemporaryDirectory() as folder:
        paths, whole = write(folder, rng)
        cubic, size = ["--x", "x", "--y", "y", "--degree", "3", "--json"], f"{FILES * ROWS:,} rows"
        topics = [f"{path.stem}={path}" for path in paths]
        cases = {
            f"{size} in {FILES} files, merged": [*paths, *cubic],
            f"{size} in one file, merged": [whole, *cubic],
            f"{size} of {FILES} topics, spread": [*topics, *cubic, "--half-life", "60s"],
        }
        with open_cluster(2, None) as two, open_cluster(1, None) as one:
            for case, arguments in cases.items():
                ours, peer = race(partial(fit_on, two, arguments), partial(fit_on, one, arguments), check)
                yield Comparison(case, "two workers, already up", ours, "one worker", peer, 1.6)
        ours, printed = whole_command(*paths, *cubic, "--workers", "2")
        for name, flags in ("`--workers 1`", ["--workers", "1"]), ("no workers", []):
            peer, wanted = whole_command(*paths, *cubic, *flags)
            check(printed, wanted)
            yield Comparison(
                f"{size} in {FILES} files, merged", "`--workers 2`, with start-up", ours, name, peer
            )
