"""`fitd get`, `predict`, `reset`, `pause`, `resume` and `checkpoint`."""

import argparse
from collections.abc import Mapping
from typing import Any

from fitd.cli.arguments import Subparsers, add_command, add_control, add_selection, open_control, selection
from fitd.cli.text import counted, json_line, number, warn

_KEY_OPERATIONS = {
    "reset": ("forget the samples so far", "reset"),
    "pause": ("ignore samples until `fitd resume`", "paused"),
    "resume": ("take samples again", "resumed"),
}


def add_parser(subparsers: Subparsers) -> None:
    _add_get(subparsers)
    _add_predict(subparsers)
    for op, (summary, done) in _KEY_OPERATIONS.items():
        parser = add_command(subparsers, op, summary)
        add_selection(parser)
        add_control(parser)
        parser.set_defaults(run=_change_keys, op=op, done=done)
    parser = add_command(subparsers, "checkpoint", "save the fits' state now")
    add_control(parser)
    parser.set_defaults(run=_checkpoint)


def _add_get(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "get", "print the current results")
    add_selection(parser)
    parser.add_argument("--json", action="store_true", help="print each whole result as a JSON line")
    add_control(parser)
    parser.set_defaults(run=_get)


def _add_predict(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "predict", "evaluate a fit, with intervals")
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument(
        "x",
        nargs="+",
        type=_point,
        metavar="X",
        help="a number, an ISO 8601 time, or `1.5,20` for several inputs; put `--` before one like -1,2",
    )
    parser.add_argument("--key", help="needed if the fit has more than one")
    parser.add_argument("--level", type=float, default=0.95, help="the intervals' coverage (default: 0.95)")
    parser.add_argument("--derivative", type=int, default=0, metavar="N", help="of a spline or polynomial")
    parser.add_argument("--json", action="store_true", help="print the daemon's answer as JSON")
    add_control(parser)
    parser.set_defaults(run=_predict)


def _point(text: str) -> float | list[float]:
    from fitd.files.days import epoch_seconds

    values = []
    for part in text.split(","):
        try:
            values.append(float(part))
        except ValueError:
            try:
                values.append(epoch_seconds(part))
            except ValueError:
                raise argparse.ArgumentTypeError(f"{part!r} is not a number or an ISO 8601 time") from None
    return values if len(values) > 1 else values[0]


def _get(args: argparse.Namespace) -> int:
    from fitd.cli.summary import one_line  # which loads numpy

    fit, key = selection(args)
    with open_control(args) as control:
        results = control.get(fit, key)
    if not results:
        warn(f"no results yet{'' if key is None else f' for the key {key!r}'}. `fitd status` may tell why")
    for result in results:
        print(json_line(result) if args.json else one_line(result))
    return 0


def _predict(args: argparse.Namespace) -> int:
    with open_control(args) as control:
        reply = control.request(
            "predict", fit=args.fit, key=args.key, x=args.x, level=args.level, derivative=args.derivative
        )
    print(json_line(reply) if args.json else _prediction_table(args.x, reply))
    if reply["status"] != "ok":
        warn(f"the fit is {reply['status']}")
    return 0


def _prediction_table(x: list[Any], reply: Mapping[str, Any]) -> str:
    columns = [["x", *(number(point, 13) for point in x)], ["y", *(number(y, 10) for y in reply["y"])]]
    if reply["stderr"] is not None:
        columns.append(["stderr", *(number(error, 3) for error in reply["stderr"])])
    for name in ("confidence", "prediction"):
        if reply[name] is not None:
            columns.append([f"{reply['level'] * 100:g}% {name}", *(number(pair, 7) for pair in reply[name])])
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _checkpoint(args: argparse.Namespace) -> int:
    with open_control(args) as control:
        control.request("checkpoint")
    print("saved")
    return 0


def _change_keys(args: argparse.Namespace) -> int:
    fit, key = selection(args)
    with open_control(args) as control:
        reply = control.request(args.op, fit=fit, key=key)
    print(args.done, counted(reply["keys"], "key"))
    return 0
