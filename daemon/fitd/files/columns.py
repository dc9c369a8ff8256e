"""Turn a column's cells into a numpy array. Its first values settle what it holds."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitd.files import dates, numbers
from fitd.files.cells import FAULTS, Kind, Survey, trimmed
from fitd.files.clues import Clues
from fitd.files.options import ReadOptions
from fitd.files.source import Array, Batch, refuse, to_mask, to_numpy, to_objects

_SAMPLE_CELLS = 200  # enough of a column to tell its kind
_FEW_CODES = 5  # so many numbers may be codes among words


class Column:
    def __init__(self, name: str, options: ReadOptions, survey: Survey, clues: Clues, *, typed: bool) -> None:
        """In a `typed` format, digits in quotes are meant as text."""
        self.name = name
        self._options = options
        self._survey = survey
        self._clues = clues
        self._typed = typed
        self._serial = name in options.serial_dates
        self._kind: Kind = "text" if name in options.text else "empty"
        self._sample: list[str] = []
        self._has_faults = False
        self._unit = ""
        self._mark = options.decimal
        self._date_order = options.date_order
        self._untidy = bool(options.empty)  # whether cells have needed trimming

    @property
    def settled(self) -> tuple[object, ...]:
        """All that earlier cells have decided about later ones."""
        return (
            self._kind,
            self._kind == "empty" and self._has_faults,
            self._unit,
            self._mark,
            self._date_order,
        )

    def read(self, batch: Batch) -> Array:
        cells = _simplified(batch.columns[self.name])
        if self._kind == "empty":
            self._settle(cells)
        if self._kind == "text" or (self._kind == "empty" and self._has_faults):  # "NA" can be a name
            is_text = pa.types.is_string(cells.type)
            return to_numpy(trimmed(cells, ["", *self._options.empty])) if is_text else to_objects(cells)
        if self._kind == "empty":
            return np.full(len(cells), np.nan)
        values = self._parse(cells, batch) if pa.types.is_string(cells.type) else self._convert(cells)
        return dates.from_serial(values) if self._serial and self._kind == "number" else values

    def read_labels(self, batch: Batch) -> Array:
        """Numbers keep their spelling, since the ids 007 and 7, or 1.1 and 1.10, are not the same."""
        cells = _simplified(batch.columns[self.name])
        if self._kind == "empty":
            self._settle(cells)
        if self._kind != "number" or self._typed or self._serial:
            return self.read(batch)
        cells = trimmed(cells, self._survey.empty)
        cells = numbers.with_point(
            numbers.without_unit(cells, self._unit) if self._unit else cells, self._mark
        )
        return to_numpy(pc.replace_substring_regex(cells, r"^(-?\d+)\.0$", r"\1"))  # as in the daemon

    def read_padded(self, batch: Batch) -> Array:
        """Digits with leading zeros stay text, which the daemon takes as an id or as a number."""
        values = self.read(batch)
        if self._typed or values.dtype.kind not in "fiO" or self._kind != "number":
            return values
        cells = pc.utf8_trim_whitespace(batch.columns[self.name])
        is_padded = to_mask(pc.match_substring_regex(cells, r"^0\d+$"))
        return np.where(is_padded, to_numpy(cells), values) if is_padded.any() else values

    def notes(self, *, first: bool) -> list[str]:
        notes = []
        if self._unit:
            notes.append(f"dropped the unit {self._unit!r} from column {self.name!r} (--text keeps it)")
        # First or named like a date, with numbers that a spreadsheet would show as 1982 to 2064.
        placed = first or any(word in self.name.lower() for word in ("date", "timestamp"))
        days = [cell.replace(",", ".").partition(".")[0] for cell in self._sample]
        in_range = days and all(len(day) == 5 and "30000" <= day < "60000" for day in days)
        if self._kind == "number" and not self._serial and placed and in_range:
            notes.append(f"if {self.name!r} holds a spreadsheet's day numbers, name it in --serial-dates")
        return notes

    def _settle(self, cells: pa.Array) -> None:
        if not pa.types.is_string(cells.type):
            self._kind = _kind_of(cells)
            return
        filled = trimmed(cells, self._survey.empty).drop_null()
        self._has_faults = bool(len(filled))
        filled = trimmed(filled, FAULTS).drop_null()
        self._sample = filled[:_SAMPLE_CELLS].to_pylist()
        self._kind = self._survey.column_kind(self._sample)
        if self._kind == "text":  # a sensor may say one word, such as "warming", until its numbers start
            later = filled.filter(pc.not_equal(filled, filled[0]))[:_SAMPLE_CELLS].to_pylist()
            if len(set(later)) > _FEW_CODES and set(self._survey.kinds(later)) == {"number"}:
                self._sample, self._kind = later, "number"
        if self._kind == "number" and self._typed and not self._serial:
            self._kind = "text"
        if self._kind == "number":
            looks = [look for look in self._survey.looks(self._sample) if look.kind == "number"]
            self._unit = _commonest(look.unit for look in looks)
            self._mark = self._mark or _commonest(look.mark for look in looks if look.mark)

    def _convert(self, cells: pa.Array) -> Array:
        if _kind_of(cells) != self._kind:
            refuse(to_mask(cells.is_valid()), f"is not a {self._kind}")
            return np.full(len(cells), None, float if self._kind == "number" else "datetime64[ns]")
        return numbers.to_numbers(cells) if self._kind == "number" else dates.in_nanoseconds(to_numpy(cells))

    def _parse(self, cells: pa.Array, batch: Batch) -> Array:
        """Rewrites the cells only as far as it takes for Arrow to read them."""
        if not self._untidy and not self._unit:
            with suppress(pa.ArrowInvalid):
                return self._cast(cells, batch)
            self._untidy = True
        cells = trimmed(cells, (*self._survey.empty, *FAULTS))
        if self._unit:
            cells = numbers.without_unit(cells, self._unit)
        with suppress(pa.ArrowInvalid):
            return self._cast(cells, batch)
        if self._kind == "number":
            return self._respelled(cells)
        if self._options.date_format:
            return dates.from_format(cells, self._options.date_format)
        return dates.from_text(cells, lambda rows: self._order(batch, rows))

    def _cast(self, cells: pa.Array, batch: Batch) -> Array:
        if self._kind == "date":
            if self._options.date_format:  # which overrules what looks like ISO 8601
                raise pa.ArrowInvalid
            dates.from_iso(cells[:_SAMPLE_CELLS])  # failing on a whole block is slow
            return dates.from_iso(cells)
        if not self._mark and numbers.has_marks(cells):
            self._mark = self._clues.decimal_mark(trimmed(cells, self._survey.empty), batch)
        return numbers.to_numbers(numbers.with_point(cells, self._mark))

    def _respelled(self, cells: pa.Array) -> Array:
        plain = numbers.respell(numbers.with_point(cells, self._mark))
        if (bad := to_mask(pc.and_(cells.is_valid(), plain.is_null()))).any():
            other_mark = np.logical_or(*numbers.readable(cells.filter(bad)[:1]))[0]
            mark = "comma" if self._mark == "," else "point"
            refuse(
                bad, "is not a number" + (f" with a decimal {mark} (--decimal sets it)" if other_mark else "")
            )
        return numbers.to_numbers(plain)

    def _order(self, batch: Batch, unsettled: Array) -> str:
        self._date_order = self._date_order or self._clues.date_order(self.name, batch, unsettled)
        return self._date_order


def _simplified(cells: pa.Array) -> pa.Array:
    """In the one of Arrow's many types that stands for each kind."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):  # by way of text, which is rounded correctly
        return pa.array(numbers.to_numbers(pc.cast(cells, pa.string())))
    if pa.types.is_duration(cells.type):
        return pa.array(to_numpy(cells) / np.timedelta64(1, "s"))
    if cells.type in (pa.large_string(), pa.string_view()) or pa.types.is_time(cells.type):
        return pc.cast(cells, pa.string())
    return cells


def _kind_of(cells: pa.Array) -> Kind:
    if pa.types.is_null(cells.type):
        return "empty"
    if pa.types.is_temporal(cells.type):
        return "date"
    return "number" if pa.types.is_primitive(cells.type) else "text"


def _commonest(texts: Iterable[str]) -> str:
    return next((text for text, _ in Counter(texts).most_common(1)), "")
