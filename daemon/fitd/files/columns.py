"""Turn a column's text into values, looking further down the file where one cell is not enough."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

from fitd.files import dates, numbers
from fitd.files.cells import Kind, cell_kind, column_kind, is_empty
from fitd.files.options import AmbiguousError, Cell, ReadOptions

SAMPLE_CELLS = 200  # enough of a column to tell its kind

Rows = Callable[[], Iterator[list[str]]]  # each call starts at the top


class DecimalMark:
    """The mark that the file's other numbers show, for those like 1.234 that do not."""

    def __init__(self, rows: Rows, separator: str, options: ReadOptions) -> None:
        self._rows = rows
        self._separator = separator
        self._options = options

    @cached_property
    def _shown(self) -> set[str]:
        rows = self._rows()
        while block := list(islice(rows, SAMPLE_CELLS)):
            if marks := {mark for row in block for cell in row if (mark := numbers.decimal_mark(cell))}:
                return marks
        return set()

    def of(self, cell: str) -> str:
        if self._options.decimal:
            return self._options.decimal
        if len(self._shown) == 1:
            return next(iter(self._shown))
        # Spreadsheets that group thousands with points separate with semicolons or tabs.
        if not self._shown and "." in cell and self._separator not in ";\t":
            return "."
        raise AmbiguousError("could have decimals or thousands: give --decimal point or --decimal comma")


class Column:
    def __init__(
        self, name: str, index: int, sample: list[str], rows: Rows, mark: DecimalMark, options: ReadOptions
    ) -> None:
        """`sample` holds the column's first cells that are not empty."""
        self.name = name
        self.index = index
        self.kind: Kind = "text" if name in options.text else column_kind(sample, options)
        units = Counter(numbers.split_unit(cell)[1] for cell in sample if self.kind == "number")
        self.unit = units.most_common(1)[0][0] if units else ""
        self._sample = sample
        self._rows = rows
        self._mark = mark
        self._options = options
        self._serial = name in options.serial_dates

    def read(self, cell: str) -> Cell:
        """Raises a ValueError whose text goes on from the cell's."""
        if self.kind == "text":  # "NA" can be a name
            return None if not cell or cell in self._options.empty else cell
        if is_empty(cell, self._options):
            return None
        if self.kind == "date":
            if self._options.date_format:
                return dates.parse_formatted_date(cell, self._options.date_format)
            return dates.parse_date(cell, lambda: self._date_order)
        text = cell.removesuffix(self.unit).rstrip() if self.unit else cell
        number = numbers.parse_number(text, lambda: self._mark.of(cell))
        return dates.from_serial(float(number)) if self._serial else number

    @property
    def may_be_serial_dates(self) -> bool:
        """First or named like a date, with numbers that a spreadsheet would show as 1982 to 2064."""
        placed = self.index == 0 or any(word in self.name.lower() for word in ("date", "timestamp"))
        days = (cell.replace(",", ".").partition(".")[0] for cell in self._sample)
        in_range = all(len(day) == 5 and "30000" <= day < "60000" for day in days)
        return self.kind == "number" and not self._serial and placed and in_range

    @cached_property
    def _date_order(self) -> str:
        if self._options.date_order:
            return self._options.date_order
        orders = {"dmy", "mdy", "ymd"}
        cells = (row[self.index] for row in self._rows())
        for cell in (cell for cell in cells if cell_kind(cell, self._options) == "date"):
            # With points, nobody puts the month first.
            possible = dates.possible_orders(cell) - ({"mdy"} if "." in cell[:3] else set())
            orders = orders & possible or orders
            if len(orders) == 1:
                return orders.pop()
        choices = " or ".join(f"--date-order {order}" for order in sorted(orders))
        raise AmbiguousError(f"could be more than one date, and no other row settles it: give {choices}")
