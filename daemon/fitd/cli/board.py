"""The live table of `fitd watch`. Every cell is a Text, so that no topic is read as markup."""

import heapq
import time
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from fitd.cli.summary import describe, label
from fitd.cli.text import counted, number, printable
from fitd_client import Result, Subscriber

_REDRAW_SECONDS = 0.2
_LINES_AROUND_ROWS = 4
_STATUS_STYLES = {"ok": "green", "warming_up": "cyan", "paused": "dim", "failed": "red"}


class Board:
    """The newest result of each key."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], Result] = {}
        self._run: str | None = None

    def add(self, result: Result) -> None:
        if result["run"] != self._run:  # a restarted daemon may not have the old keys
            self._latest.clear()
            self._run = result["run"]
        name = result["fit"], result["key"]
        self._latest[name] = result
        if result.get("status") == "removed":
            del self._latest[name]

    def render(self, width: int, height: int, missed: int = 0) -> Group:
        room = max(1, height - _LINES_AROUND_ROWS)
        # Only what fits is formatted. Keys in trouble get the room first.
        names = heapq.nsmallest(room, self._latest, key=lambda name: (_is_well(self._latest[name]), name))
        shown = [self._latest[name] for name in sorted(names)]
        lines: list[Text | Table] = [
            _line(self._headline(missed), "bold"),
            _table(shown, width, lines_each=room // max(1, len(shown))),
        ]
        if hidden := len(self._latest) - len(shown):
            lines.append(_line(f"and {hidden:,} more, which `fitd watch FIT KEY` can show", "dim"))
        return Group(*lines)

    def _headline(self, missed: int) -> str:
        if not self._latest:
            return "No results yet. `fitd status` may tell why."
        statuses = Counter(result.get("status") for result in self._latest.values())
        tally = ", ".join(f"{count:,} {printable(status)}" for status, count in statuses.most_common())
        return f"{counted(len(self._latest), 'key')}: {tally}" + (f"; missed {missed:,}" if missed else "")


def show_board(results: Iterator[Result | None], subscriber: Subscriber) -> None:
    board, console = Board(), Console()
    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:

        def redraw() -> None:
            live.update(board.render(console.width, console.height, subscriber.missed), refresh=True)

        due = 0.0
        for result in results:
            if result is not None:
                board.add(result)
            if time.monotonic() >= due:
                redraw()
                due = time.monotonic() + _REDRAW_SECONDS
        redraw()


def status_text(result: Result) -> Text:
    status = printable(result.get("status"))
    return _line(status, _STATUS_STYLES.get(status, "yellow"))


def _is_well(result: Result) -> bool:
    return bool(result.get("ok")) and not result.get("alerting")


def _table(results: list[Result], width: int, lines_each: int) -> Table:
    table = Table(
        box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim", show_header=bool(results)
    )
    rows = [
        (_line(_shortened(label(result), width // 3)), status_text(result), _line(number(result.get("n"))))
        for result in results
    ]
    for index, heading in enumerate(("fit and key", "status", "n")):
        needed = max([len(heading), *(row[index].cell_len for row in rows)])
        table.add_column(heading, width=needed, justify="right" if heading == "n" else "left")
        width -= needed + 1
    width = max(width - 1, 10)
    table.add_column(" fitted", width=width + 1)
    for row, result in zip(rows, results, strict=True):
        table.add_row(*row, _line(_folded(describe(result), width, lines_each)))
    return table


def _folded(description: str, width: int, most_lines: int) -> str:
    """Break between parameters. The last line takes the rest, to be cut at the edge."""
    first, *parts = description.split("  ")
    lines = [first]
    for part in parts:
        if len(lines) < most_lines and len(lines[-1]) + 2 + len(part) > width:
            lines.append(part)
        else:
            lines[-1] += f"  {part}"
    return "\n".join(f" {line}" for line in lines)


def _shortened(name: str, width: int) -> str:
    """Keys mostly differ at their ends, so cut the middle."""
    head = width // 3
    return name if len(name) <= width else f"{name[:head]}…{name[head + 1 - width :]}"


def _line(text: str, style: str = "") -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")
