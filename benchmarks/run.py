"""Times fitd beside its peers, and prints one table. The ratio is the peer's time over fitd's.

A group is a module here with `compare(rng)`, which checks that both sides agree and yields `Comparison`s.
"""

import argparse
import importlib
import os
import platform
import secrets
from pathlib import Path

import numpy as np
import psutil

from harness import duration, print_head, print_row

GROUPS = [
    "models",
    "windows",
    "traces",
    "edges",
    "throughput",
    "ingest",
    "publishing",
    "shards",
    "dashboard",
    "files",
    "archive",
    "clients",
    "starting",
]


def hardware():
    described = Path("/proc/cpuinfo").read_text().splitlines() if psutil.LINUX else []
    names = (line.partition(": ")[2] for line in described if line.startswith("model name"))
    return (
        f"{next(names, platform.machine())}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, Python {platform.python_version()}"
    )


def times(ratio):
    return f"{float(f'{ratio:.2g}' if ratio > 10 else f'{ratio:.2f}'):,g}x"


def margin(row):
    """With no target, a row is measured against a draw."""
    return row.ratio / (row.target or 1)


def print_comparison(row):
    target = times(row.target) + (" **missed**" if margin(row) < 1 else "") if row.target else ""
    ours, peer = duration(row.ours), duration(row.peer)
    print_row(row.case, row.interface, ours, row.peer_name, peer, times(row.ratio), target)


def print_worst(title, rows):
    if rows:
        print(f"\n{title}:\n")
    for row in sorted(rows, key=margin)[:5]:
        target = f" against {times(row.target)}" if row.target else ""
        print(f"- {row.case}, {row.interface}: {times(row.ratio)}{target}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"by default all: {', '.join(GROUPS)}")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="by default a fresh one")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"no group {', '.join(unknown)}; there are {', '.join(GROUPS)}")
    os.environ["POLARS_MAX_THREADS"] = "1"
    print(f"{hardware()}. Seed {args.seed}.")
    print_head("Case", "Interface", "fitd", "Peer", "Its time", "Ratio", "Target")
    rows = []
    for group in args.groups or GROUPS:
        for row in importlib.import_module(group).compare(np.random.default_rng(args.seed)):
            print_comparison(row)
            rows.append(row)
    targeted = [row for row in rows if row.target]
    print(f"\n{sum(margin(row) >= 1 for row in targeted)} of {len(targeted)} targets are met.")
    print_worst("The worst against their targets", targeted)
    print_worst("The worst with no target", [row for row in rows if not row.target])


if __name__ == "__main__":
    main()
