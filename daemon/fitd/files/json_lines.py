"""JSON Lines: one object a line, parsed by Arrow."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import json

from fitd.files.nested import leaf_paths, with_leaves
from fitd.files.numbers import EXACT_BELOW
from fitd.files.options import ReadOptions
from fitd.files.source import WHOLE, Array, Batch, Reject, Slice, Source, to_numpy
from fitd.files.stream import TextStream

_HEAD_LINES = 2000
_LONG_INTEGER = re.compile(rb":\s*-?\d{16,}\s*[,}]")
_STRING_OR_NOT_FINITE = re.compile(r'("(?:[^"\\\n]++|\\.)*+")|-?(?:NaN|Infinity)')


class JsonLines(Source):
    place = "line"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._stream = TextStream(path, options.encoding)
        self.rereadable, self.most_slices = self._stream.rereadable, self._stream.most_slices
        head = self._stream.head(_HEAD_LINES)
        schemas = [table.schema for table, _ in _tables(*_lines(head, 1), lambda *_: None)]
        self.names = list(dict.fromkeys(name for schema in schemas for name in schema.names))
        self._paths = list(dict.fromkeys(path for schema in schemas for path in leaf_paths(schema)))
        if not head.strip():
            raise ValueError("is empty")
        if head.lstrip().startswith("[") and not self.names:
            raise ValueError("is a JSON array, not JSON Lines: convert it, as with `jq -c '.[]'`")
        if not self.names:
            raise ValueError('is not JSON Lines, which has one object such as {"t": 0, "y": 1} on each line')

    def paths(self) -> list[str]:
        return self._paths

    def batches(self, names: Collection[str] | None, reject: Reject, part: Slice = WHOLE) -> Iterator[Batch]:
        line = 1
        for block in self._stream.blocks(part):
            self.fraction = self._stream.fraction
            for table, places in _tables(*_lines(block, line), reject):
                wanted = [*self.names, *table.column_names] if names is None else names
                yield Batch(with_leaves(table, wanted), places)
            line += block.count("\n")


def _lines(block: str, first: int) -> tuple[list[str], Array]:
    """Those that hold anything, with their numbers."""
    if "NaN" in block or "Infinity" in block:  # as Python writes them, though JSON has neither
        block = _STRING_OR_NOT_FINITE.sub(lambda match: match[1] or "null", block)
    lines = list(map(str.strip, block.split("\n")))
    return list(filter(None, lines)), first + np.flatnonzero(list(map(bool, lines)))


def _tables(lines: list[str], places: Array, reject: Reject) -> Iterator[tuple[pa.Table, Array]]:
    """Arrow refuses a bad line, and a field that changes its type. Halving finds the one and parts the other."""
    if not lines:
        return
    # Arrow cannot be trusted with anything but an object at the start.
    if lines[0].startswith("{"):
        data = "\n".join(lines).encode()
        try:
            table = json.read_json(
                pa.BufferReader(data), json.ReadOptions(use_threads=False, block_size=len(data) + 1)
            )
        except pa.ArrowInvalid:
            pass
        else:
            if len(table) == len(lines) and (len(lines) == 1 or not _may_be_rounded(table, data)):
                yield table, places
                return
    if half := len(lines) // 2:
        yield from _tables(lines[:half], places[:half], reject)
        yield from _tables(lines[half:], places[half:], reject)
    else:
        reject(places[0], f": {lines[0][:60]!r} is not one JSON object with one type in each list")


def _may_be_rounded(table: pa.Table, data: bytes) -> bool:
    """One float among a field's integers makes Arrow read them all as floats."""
    fields = with_leaves(table, leaf_paths(table.schema)).values()
    floats = (to_numpy(cells) for cells in fields if pa.types.is_floating(cells.type))
    return any((np.abs(each) >= EXACT_BELOW).any() for each in floats) and bool(_LONG_INTEGER.search(data))
