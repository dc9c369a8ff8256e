"""Find the columns of a table that a fit reads."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fitd.files import Table
from fitd.files.fields import Spec, Used
from fitd.models.base import Model
from fitd.models.edges.model import Edges
from fitd.options import suggest
from fitd.samples.derived import variables_of
from fitd.samples.expressions import interpret
from fitd.samples.fields import Field, Wave
from fitd.samples.frames import FRAME

Columns = dict[str, Spec]  # by the name that the fit knows them as

_MOST_LISTED = 24


def find_columns(model: Model, table: Table) -> tuple[Columns, dict[str, list[str]]]:
    """The table's columns but for the time, and the fields that each join must give."""
    own: list[str] = []
    joined: dict[str, list[str]] = {}
    for text in _texts(model):
        for name in [text] if table.resolve(text) else _variables(text):
            join, _, rest = name.partition(".")
            if rest and join in model.join:
                joined.setdefault(join, []).append(rest)
            elif name != model.time:
                own.append(name)
    if isinstance(model, Edges) and model.ranges and model.range_min is None and table.resolve("range_min"):
        own.append("range_min")
    if isinstance(model, Edges) and model.ranges:
        for name in ("angle_min", "angle_increment", "range_max"):
            if name in own and not table.resolve(name):
                raise ValueError(f"{table.label} has no column {name!r}: give its value with {as_flag(name)}")
    columns: Columns = {**require(own, table)}
    if model.by in columns:
        columns[model.by] = Used(str(columns[model.by]), "label")
    return columns, joined


def as_flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def require(names: Iterable[str], table: Table) -> dict[str, str]:
    """A name is a column's, or a path into one that holds nested values."""
    columns = {}
    for name in names:
        root = re.split(r"[.\[]", name)[0]
        if not (found := next(filter(table.resolve, (name, root)), None)):
            raise ValueError(f"{table.label} has no column {name!r}; {list_columns(table, name)}")
        columns[found] = str(table.resolve(found))
    return columns


def time_columns(time: str, names: Sequence[str], table: Table) -> Columns:
    """Several names join into the field `time`."""
    found = require(names, table)
    if len(found) > 1:
        return {time: list(found.values())}
    return {name: Used(column, "time") for name, column in found.items()}


def list_columns(table: Table, wanted: str = "") -> str:
    if wanted and (hint := suggest(wanted, table.names)).startswith("did you"):
        return hint
    hint = "" if table.has_header else " (it has no header: name them with --columns)"
    more = [f"and {len(table.names) - _MOST_LISTED} more"] * (len(table.names) > _MOST_LISTED)
    return f"its columns are {', '.join([*map(repr, table.names[:_MOST_LISTED]), *more])}" + hint


def _texts(model: Model) -> Iterator[str]:
    """Each name or expression among the options."""
    sources = [source for fields in model.design().columns.values() for source in fields]
    for source in [*sources, *(model.shape() if isinstance(model, Edges) else ())]:
        field = source.x if isinstance(source, Wave) else source
        if isinstance(field, Field) and field != FRAME:
            yield field.name
    yield from (text for text in (model.weight, model.sigma, model.when, model.by) if isinstance(text, str))


def _variables(text: str) -> list[str]:
    if isinstance(meaning := interpret(text), str):
        return [meaning]
    return [used if isinstance(used, str) else used.name for used in variables_of(meaning)]
