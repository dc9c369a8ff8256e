"""Run `fitd fit`: plan the fits, read the files, show the results."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitd.cli.cluster_flags import add_cluster_flags
from fitd.cli.fit.flags import add_fit_flags, attach_negatives
from fitd.cli.fit.output import CsvOutput, JsonOutput, Output, TextOutput
from fitd.cli.fit.plans import as_flags, plan_fits
from fitd.cli.read_flags import add_read_flags
from fitd.cli.text import warn
from fitd.cluster.connection import open_cluster
from fitd.numerics.compiler import before_compiling
from fitd.offline import report
from fitd.offline.run import Progress, Run
from fitd.offline.setup import Setup, load_setup

_LONG_FILE = 2**24  # bytes
_EXAMPLES = """examples:
  fitd fit data.csv --x volts --y temp --degree 2 --plot fit.png
  fitd fit log.csv --y temp --window 1h --tumbling --csv
  fitd fit decay.csv --y v --formula "a*exp(-b*t)" --start a=1,b=0.5
  fitd fit archive/*.csv --y temp --degree 3 --workers 8
  fitd fit plant.fitd --config plant.toml --json

A list is written a,b,c or by repeating its flag."""


def _parser(with_help: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fitd fit",
        usage="%(prog)s FILE... [--y COLUMN] [--x COLUMN] [--model MODEL] [options]",
        description="Run the daemon's fits on tables or recordings, read in turn as one stream.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="- is standard input; TOPIC=FILE gives a table its topic")
    add("--config", type=Path, metavar="TOML", help="run this file's fits; flags override their options")
    add("--fit", action="append", default=[], metavar="NAME", help="only this fit of the config")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--json", action="store_true", help="print each result as a line of JSON")
    form("--csv", action="store_true", help="print each result as a row of CSV")
    add("--plot", type=Path, metavar="OUT.png", help="draw the fits; also .svg or .pdf")
    add_fit_flags(parser, with_help)
    add_read_flags(parser)
    add_cluster_flags(parser)
    return parser


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = _parser(with_help="-h" in arguments or "--help" in arguments)
    args = parser.parse_intermixed_args(attach_negatives(arguments))
    if args.fit and not args.config:
        parser.error("--fit chooses among the fits of a --config")
    return args


def run(arguments: list[str]) -> int:
    args = parse(arguments)
    setup = load_setup(args.config, args.fit) if args.config else Setup()
    plans, files = plan_fits(args, setup)
    for plan in plans.values():
        if plan.chosen:
            warn(f"chose {as_flags(plan.chosen)}")
    output: Output = JsonOutput() if args.json else CsvOutput() if args.csv else TextOutput()
    job, picture = Run(plans, files, setup, output.add), None
    if args.plot:
        from fitd.cli.fit.plots import Picture

        picture = Picture(args.plot, job.feeds)
    is_long = sum(file.size for file in files) > _LONG_FILE or not all(file.size for file in files)
    is_shown = is_long and sys.stderr.isatty() and not (args.json and sys.stdout.isatty())
    with before_compiling(_announce_compiling), _progress_bar(is_shown) as progress:
        if args.workers or args.scheduler:
            with open_cluster(args.workers, args.scheduler) as client:
                from fitd.offline.parallel import ClusterRun

                shared = ClusterRun(client, plans, files, setup, job, picture.book if picture else None)
                for line in shared.explain():
                    warn(line)
                shared.fit(output.add, progress)
        else:
            job.read(progress)
            job.finish()
    output.close()
    sys.stdout.flush()
    is_fitted = _report(job)
    for note in picture.save() if picture else ():
        warn(note)
    return 0 if is_fitted else 1


def _report(job: Run) -> bool:
    """Returns whether each fit has a fitted result."""
    for note in job.notes:
        warn(note)
    failures = [report.failure(feed) for feed in job.feeds]
    for feed, failure in zip(job.feeds, failures, strict=True):
        for remark in [*report.remarks(feed), *([f"nothing was fitted: {failure}"] if failure else [])]:
            warn(f"[{feed.name}] {remark}" if len(job.feeds) > 1 else remark)
    return not any(failures)


def _announce_compiling() -> None:
    if sys.stderr.isatty():
        warn("compiling kernels, which takes some seconds at a first start")


@contextmanager
def _progress_bar(is_shown: bool) -> Iterator[Progress]:
    if not is_shown:
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("fitting", total=None)
        yield lambda share: None if share is None else bar.update(task, total=1, completed=share)
