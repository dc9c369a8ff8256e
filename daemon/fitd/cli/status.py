"""`fitd status`: each input and fit, then what is wrong."""

import argparse
from collections.abc import Iterator, Mapping
from typing import Any

from fitd.cli.arguments import Subparsers, add_command, add_control, open_control
from fitd.cli.text import counted, duration, json_line, printable

Section = Mapping[str, Any]

# Counters that stay at zero when all is well, and what it means if they do not.
_FAULTS = {
    "bad_messages": ("message", "could not be read"),
    "unrouted": ("message", "had a topic that no fit takes"),
    "lost": ("message", "never came (gaps in seq)"),
    "duplicates": ("message", "came twice"),
    "restarts": ("sender restart", "(seq went back)"),
    "cuts": ("connection", "had to be dialled again"),
    "bad_samples": ("sample", "had a missing or unusable value"),
    "late": ("sample", "came too late for the window"),
    "strays": ("sample", "had a time far from the rest"),
    "skipped_results": ("result", "fell due faster than a slow fit could be worked out"),
    "refused_keys": ("sample", "had a new key that was refused at [limits]"),
    "evicted_keys": ("key", "evicted at [limits]"),
}
_PASSED_OVER = {"filtered": "`when` was false", "unmatched": "`join` found no row near enough in time"}
_SILENCE_SECONDS = 60  # below this, the fits' own stale keys are the better sign


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "status", "show what the daemon is doing, and what is wrong")
    parser.add_argument("--json", action="store_true", help="print the daemon's whole answer as JSON")
    add_control(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    with open_control(args) as control:
        status = control.status()
    if args.json:
        print(json_line(status))
    else:
        _show(status)
    return 0


def _show(status: Section) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    for style, heading, lines in _blocks(status):
        console.print(Text(printable(heading), style), soft_wrap=True)
        for line in map(printable, lines):
            if console.is_terminal:
                console.print(Padding(Text(line), (0, 0, 0, 2), expand=False))
            else:
                print(f"  {line}")


def _blocks(status: Section) -> Iterator[tuple[str, str, list[str]]]:
    age = status["checkpoint_age"]
    yield (
        "bold",
        f"fitd {status['version']}, pid {status['pid']}, up {duration(status['uptime'])}",
        [
            f"config {status['config']}",
            f"output {_place(status['output'])}",
            "no checkpoint" if age is None else f"checkpoint {duration(age)} ago",
        ],
    )
    for name, source in status["inputs"].items():
        yield "bold", f"input {name}", _input_lines(source)
    for name, fit in status["fits"].items():
        yield "bold", f"fit {name}", _fit_lines(fit)
    for shard in status.get("shards", ()):
        place = f"{shard['state']}, pid {shard['pid']} on {shard['host']}"
        yield "bold", f"shard {shard['shard']}", [place, *shard["parts"].values()]
    yield "", "", []
    # Last, so that it stays on the screen however many fits there are.
    if problems := list(_problems(status)):
        yield "bold yellow", f"{counted(len(problems), 'thing')} to look at", problems
    else:
        yield "bold green", "All is well", []


def _place(socket: Section) -> str:
    ends = (("bound to", socket["bind"]), ("connecting to", socket["connect"]))
    place = ", ".join(f"{verb} {', '.join(endpoints)}" for verb, endpoints in ends if endpoints)
    return f"{place}, CURVE {socket['curve']['role']}" if "curve" in socket else place


def _input_lines(source: Section) -> list[str]:
    traffic = counted(source["counters"]["messages"], "message")
    if source["silent_for"] is not None:
        traffic += f", the last {duration(source['silent_for'])} ago"
    return [f"{source['socket']}, {source['format']}, {_place(source)}", traffic]


def _fit_lines(fit: Section) -> list[str]:
    topics = f"topics {fit['topic']}*" if fit["topic"] else "all topics"
    counters = fit["counters"]
    totals = [(fit["keys"], "key"), (counters["samples"], "sample"), (counters["results"], "result")]
    counts = [counted(*total) for total in totals]
    counts += [f"{counters[name]:,} {name}" for name in _PASSED_OVER if counters[name]]
    joined = "".join(f" joined with {topic}" for topic in fit["joined_topics"])
    return [f"{fit['model']} of {topics}{joined}, {fit['window']}", ", ".join(counts)]


def _problems(status: Section) -> Iterator[str]:
    if status["reload_complaint"]:
        yield f"reload refused, so the old config runs on: {' '.join(status['reload_complaint'].split())}"
    if stalls := status["output"]["stalls"]:
        yield f"output: a subscriber fell behind and missed results, {counted(stalls, 'time')}"
    if status["checkpoint_complaint"]:
        yield f"checkpoint: {status['checkpoint_complaint']}"
    for shard in status.get("shards", ()):
        if shard["state"] != "up":
            yield f"shard {shard['shard']} is {shard['state']}; its figures are the last that it gave"
    if (gaps := status.get("gaps")) and gaps["count"]:
        yield f"{counted(gaps['count'], 'shard restart')} may have lost up to {duration(gaps['seconds'])} of samples"
    for name, source in status["inputs"].items():
        yield from (f"input {name}: {problem}" for problem in (*_silence(source), *_faults(source)))
    for name, fit in status["fits"].items():
        idle = _idle_keys(fit, anything_came=status["counters"]["messages"] > 0)
        yield from (f"fit {name}: {problem}" for problem in (*idle, *_faults(fit)))


def _silence(source: Section) -> Iterator[str]:
    if source["silent_for"] is None:
        sender = "PUSH" if source["socket"] == "pull" else "PUB"
        verb, endpoints = ("connect to", source["bind"]) if source["bind"] else ("bind", source["connect"])
        yield f"no message yet. A {sender} socket must {verb} {' or '.join(endpoints)}"
    elif source["behind_for"] > 1:
        yield f"overloaded: messages have been waiting for {duration(source['behind_for'])}"
    elif source["silent_for"] > _SILENCE_SECONDS:
        yield f"silent for {duration(source['silent_for'])}"


def _idle_keys(fit: Section, anything_came: bool) -> Iterator[str]:
    if anything_came and not fit["keys"] and not fit["complaint"]:
        yield f"no message has reached it. Its topic prefix is {fit['topic']!r}"
    for name, cause in _PASSED_OVER.items():
        if fit["counters"][name] and not fit["counters"]["samples"]:
            yield f"no sample yet: {cause} for {counted(fit['counters'][name], 'row')}"
    for state, count in {**fit["troubled_keys"], "stale": fit["stale_keys"]}.items():
        if count:
            yield f"{count:,} of {counted(fit['keys'], 'key')} {state}"
    if fit["paused_keys"]:
        ignored = counted(fit["counters"]["ignored"], "sample")
        yield f"{fit['paused_keys']:,} of {counted(fit['keys'], 'key')} paused, {ignored} ignored"


def _faults(section: Section) -> Iterator[str]:
    for counter, (noun, meaning) in _FAULTS.items():
        if count := section["counters"].get(counter):
            yield f"{counted(count, noun)} {meaning}"
    if section["complaint"]:
        yield f"{section['complaint']} ({duration(section['complaint_age'] or 0)} ago)"
