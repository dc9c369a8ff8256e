"""Settle cells with two readings, such as 1.234 or 01/02/2024, from the rest of the file."""

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from fitd.files import dates, days, numbers
from fitd.files.source import AmbiguousError, Array, Batch, Source, to_mask


class Clues:
    """A file is searched to its end if need be. A pipe has only the rows at hand."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._marks: set[str] = set()

    def decimal_mark(self, cells: pa.Array, batch: Batch) -> str | None:
        """From these cells of a column, else from other columns. None while it makes no difference."""
        marked = to_mask(pc.match_substring_regex(cells, "[.,]"))
        if not marked.any():
            return None
        point, comma = numbers.readable(cells)
        if (proof := point != comma).any():
            return "." if point[proof.argmax()] else ","
        if not (either := marked & point).any():
            return None
        # Spreadsheets that group thousands with points separate with semicolons or tabs.
        surely_point = (
            self._source.separator not in (";", "\t") and not pc.match_substring(cells, ",").true_count
        )
        for rows in chain([batch], () if surely_point else self._whole_file(None)):
            self._marks = self._marks or _proven_marks(rows)
            if self._marks:
                break
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if surely_point:
            return "."
        raise AmbiguousError(
            either, "could have decimals or thousands: give --decimal point or --decimal comma"
        )

    def date_order(self, name: str, batch: Batch, unsettled: Array) -> str:
        orders = {"dmy", "mdy", "ymd"}
        for rows in chain([batch], self._whole_file([name])):
            if pa.types.is_string(rows.columns[name].type):
                for day in dates.distinct_days(pc.utf8_trim_whitespace(rows.columns[name])):
                    orders = orders & days.possible_orders(day) or orders
                    if len(orders) == 1:
                        return orders.pop()
        choices = " or ".join(f"--date-order {order}" for order in sorted(orders))
        raise AmbiguousError(
            unsettled, f"could be more than one date, and no other row settles it: give {choices}"
        )

    def _whole_file(self, names: list[str] | None) -> Iterator[Batch]:
        if self._source.rereadable:
            yield from self._source.batches(names, lambda *_: None)


def _proven_marks(batch: Batch) -> set[str]:
    texts = [cells for cells in batch.columns.values() if pa.types.is_string(cells.type)]
    cells = pc.utf8_trim_whitespace(pa.chunked_array(texts, pa.string()).unique())
    point, comma = numbers.readable(numbers.split_units(cells)[0])
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}
