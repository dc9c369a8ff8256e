"""How a chunk's field is made from a table's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fitd.files.columns import Column
from fitd.files.source import Array, Batch

Read = Callable[[Column, Batch], Array]


@dataclass(frozen=True)
class Used:
    """A column that is read for a use: as labels, which keep their spelling, or as a time, which may lack a date."""

    column: str
    use: Literal["label", "time"]


Spec = str | Sequence[str] | Used


class Field(NamedTuple):
    columns: Sequence[str]
    combine: Callable[[Sequence[Array]], Array] | None = None
    read: Read = Column.read


def gather(parts: Sequence[Array]) -> Array:
    if len({part.dtype for part in parts}) > 1:  # numpy would round large integers, or refuse
        parts = [part.astype(object) for part in parts]
    return np.column_stack(parts)
