"""What to fit, where the options don't say and the table leaves no doubt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from fitd.files import Table
from fitd.files.cells import FAULTS
from fitd.files.joined_time import TIME_OF_DAY
from fitd.models import MODELS, parse_fit
from fitd.models.base import Model
from fitd.offline.columns import list_columns, require
from fitd.options import as_list

_TIME = re.compile(
    r"(?:t|time|time[ _]?stamp|date|date[ _]?time)(?:[ _]*[(\[ _](s|ms|us|ns|utc)[)\]]?)?", re.IGNORECASE
)


@dataclass
class Plan:
    """A fit as it will run."""

    model: Model
    time: list[str] = field(default_factory=list)  # several columns that join into the time
    chosen: dict[str, Any] = field(default_factory=dict)  # the options that were not given


def choose_model(given: Mapping[str, Any], has_many_x: bool) -> str:
    """The first that has all the options."""
    names = (name for name, model in MODELS.items() if given.keys() <= model.model_fields.keys())
    name = next(names, "polynomial")
    return "linear" if name == "polynomial" and has_many_x and "degree" not in given else name


def make_plan(given: Mapping[str, Any], table: Table | None, may_choose: bool) -> Plan:
    """`time` may be a list of columns. A config's fits mean what they do in the daemon, so none is chosen."""
    chosen = _Chooser(given, table).choose() if table and may_choose else {}
    options = {**given, **chosen}
    if isinstance(time := options.get("time"), list):
        return Plan(parse_fit({**options, "time": "t"}), time, chosen)
    return Plan(parse_fit(options), [], chosen)


class _Chooser:
    def __init__(self, given: Mapping[str, Any], table: Table) -> None:
        self._given, self._table = given, table
        self._chosen: dict[str, Any] = {}
        self._takes = MODELS[given["model"]].model_fields

    def choose(self) -> dict[str, Any]:
        given, takes = self._given, self._takes
        if "points" in takes and not given.keys() & {"points", "ranges"}:
            self._choose_points()
        lacks_x = "x" in takes and "x" not in given
        has_time = "time" in given or "sample_rate" in given or "t" in self._table.names
        clock = {} if has_time else self._find_time()
        times = as_list(clock.get("time") or given.get("time", "t"))
        if "y" in takes and "y" not in given:
            self._choose_y(times, lacks_x and not (has_time or clock))
        if lacks_x and (takes["x"].is_required() or not (has_time or clock)):
            self._choose_x()
        if "time" not in given and self._holds_dates(x := self._chosen.get("x", given.get("x"))):
            self._chosen["time"] = x
        elif clock and self._wants_time():
            self._chosen |= {name: value for name, value in clock.items() if name not in given}
        return self._chosen

    def _holds_dates(self, name: object) -> bool:
        if not (isinstance(name, str) and self._table.rereadable and self._table.resolve(name)):
            return False
        return any(chunk["x"].dtype.kind == "M" for chunk in islice(self._table.chunks({"x": name}), 1))

    def _wants_time(self) -> bool:
        """Else a column that is named as x would turn into the time, which moves the origin."""
        options = {**self._given, **self._chosen}
        return bool(parse_fit(options).uses_time or options.get("join") or "ranges" in options)

    def _unused(self, *others: str) -> list[str]:
        options = {**self._given, **self._chosen}
        values = [options.get(name) for name in ("x", "y", "by", "weight", "sigma")]
        texts = [text for value in values if isinstance(value, str | list) for text in as_list(value)]
        texts = [text for text in (*texts, *others) if isinstance(text, str)]
        words = [word for text in texts if not self._table.resolve(text) for word in re.findall(r"\w+", text)]
        used = set(map(self._table.resolve, [*texts, *words]))
        return [name for name in self._table.names if name not in used and not self._is_aside(name)]

    def _is_aside(self, name: str) -> bool:
        """Remarks, or the nameless count of rows that pandas and R write."""
        kind, cells = self._table.glance(name)
        if len(self._table.names) <= 2 or name in ("x", "y", "z"):
            return False
        if name == "column1" and self._table.has_header:
            return cells[:1] in (["0"], ["1"]) and all(map(str.isdigit, cells))
        return kind == "text" and cells[0] not in FAULTS and not re.search(r"\d", "".join(cells))

    def _find_time(self) -> dict[str, Any]:
        ys = set(map(self._table.resolve, as_list(self._given.get("y"))))
        found = [match for name in self._table.names if name not in ys and (match := _TIME.fullmatch(name))]
        found = [match for match in found if match[0] != "T"] or found  # which may be a temperature
        if sorted(match[0].lower() for match in found) == ["date", "time"]:
            return {"time": sorted((match[0] for match in found), key=str.lower)}
        glances = {name: self._table.glance(name) for name in self._table.names if name not in ys}
        dates = [name for name, (kind, _) in glances.items() if kind == "date"]
        clocks = [name for name, (_, cells) in glances.items() if cells and TIME_OF_DAY.fullmatch(cells[0])]
        if len(dates) <= 1 and len(clocks) <= 1 and {match[0] for match in found} <= {*dates, *clocks}:
            if dates and clocks and ":" not in glances[dates[0]][1][0]:
                return {"time": dates + clocks}
            if not found and (dates or clocks):
                return {"time": (dates or clocks)[0]}
        if len(found) != 1:
            return {}
        unit = (found[0][1] or "").lower()
        return {"time": found[0][0]} | ({"time_unit": unit} if unit in ("ms", "us", "ns") else {})

    def _choose_y(self, times: list[str], needs_x: bool) -> None:
        left = self._unused(*times, *re.findall(r"\w+", self._given.get("formula", "")))
        if (named := self._table.resolve("y")) in left:
            self._chosen["y"] = named
        elif 1 <= len(left) <= 1 + needs_x:
            self._chosen["y"] = left[-1]
        else:
            self._refuse("say which column to fit with --y")

    def _choose_x(self) -> None:
        require([y for y in as_list(self._given.get("y")) if y.isidentifier()], self._table)
        left = self._unused()
        if (named := self._table.resolve("x")) in left:
            self._chosen["x"] = named
        elif len(left) == 1:
            self._chosen["x"] = left[0]
        elif len(self._table.names) == 1 and not self._takes["x"].is_required():
            self._chosen["sample_rate"] = 1
        else:
            mend = "" if self._takes["x"].is_required() else ", --time or --sample-rate"
            self._refuse(f"say what to fit against with --x{mend}")

    def _choose_points(self) -> None:
        axes = "xy" if self._given["model"] == "edges" else "xyz"
        named = [name for name in map(self._table.resolve, axes) if name]
        points = named if len(named) > 1 else self._unused("t")
        if not 2 <= len(points) <= len(axes):
            self._refuse("say which columns are the coordinates with --points")
        self._chosen["points"] = points

    def _refuse(self, mend: str) -> None:
        """A fault in the options that were given comes first, as it may be the cause."""
        stand_ins: dict[str, Any] = {
            name: name for name in "xy" if name in self._takes and self._takes[name].is_required()
        }
        stand_ins |= {"x": ["x"]} if self._given["model"] == "linear" else {}
        if "points" not in self._takes:
            parse_fit(
                stand_ins
                | {
                    name: value
                    for name, value in self._given.items()
                    if not (name == "time" and isinstance(value, list))
                }
            )
        raise ValueError(f"{self._table.label}: {mend}; {list_columns(self._table)}")
