"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Callable

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 is about one, or over a thousand
_BY_MARK = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_ADDRESS = re.compile(r"[12]\d\d(\.[12]\d\d){3}")  # IPv4, which can look like grouped thousands
_ACCOUNTING = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_WITH_UNIT = re.compile(r"(.*\d)(?: ?([%°]\w?)| ([^\W\d][^\s]{0,7}))")
_WORDS = {"true": True, "false": False} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_INTEGER_RANGE = range(-(2**63), 2**64)


def is_number(cell: str) -> bool:
    text = _tidy(cell)
    return text.lower() in _WORDS or bool(_marks(text))


def split_unit(cell: str) -> tuple[str, str]:
    """`21.5 °C` as the number and its unit. The unit is empty for any other cell."""
    if (match := _WITH_UNIT.fullmatch(cell.replace("\xa0", " "))) and is_number(match[1]):
        return match[1], match[2] or match[3]
    return cell, ""


def decimal_mark(cell: str) -> str | None:
    """The decimal mark that this cell proves its file to use."""
    marks = _marks(_tidy(split_unit(cell)[0]))
    return marks[0] if len(marks) == 1 else None


def parse_number(cell: str, file_mark: Callable[[], str]) -> int | float | str:
    """Asks for the file's decimal mark only if the cell has two readings."""
    text = cell
    if _EITHER_MARK.fullmatch(text) or not _PLAIN.fullmatch(text):
        text = _tidy(cell)
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if not (marks := _marks(text)):
            raise ValueError("is not a number")
        mark = file_mark() if _EITHER_MARK.fullmatch(text) else marks[0]
        text = re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".")
    if not text.lstrip("+-").isdigit():
        return float(text)
    # msgpack has no wider integers, but the daemon reads numeric text.
    return int(text) if int(text) in _INTEGER_RANGE else text


def _marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    if _ADDRESS.fullmatch(text):
        return []
    return [mark for mark, pattern in _BY_MARK.items() if pattern.fullmatch(text)]


def _tidy(cell: str) -> str:
    """Plain digits, spaces and minus signs. Superscripts stay, as 10² is not 102."""
    if not cell.isascii():
        cell = "".join(
            char if unicodedata.category(char) == "No" else unicodedata.normalize("NFKC", char)
            for char in cell
        )
        cell = cell.replace("−", "-").replace("–", "-")
    negative = _ACCOUNTING.fullmatch(cell)
    return f"-{negative[1] or negative[2]}" if negative else cell
