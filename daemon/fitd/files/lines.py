"""Make a block of lines fit for Arrow's CSV parser. Every line keeps its number."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from fitd.files.records import COMMENT

_COMMENT = re.compile(rf"\n{COMMENT}")
_QUOTED_TEXT = r'(?:[^"]++|"")*+'


def after(blocks: Iterable[str], count: int) -> Iterator[str]:
    """Without the first lines."""
    for block in blocks:
        *dropped, rest = block.split("\n", count)
        count -= len(dropped)
        yield rest


def blank_comments(text: str) -> tuple[str, int]:
    """Also says how many there were."""
    if "#" not in text and "`" not in text:
        return text, 0
    text, count = _COMMENT.subn("\n", f"\n{text}")
    return text[1:], count


def whole_rows(text: str, separator: str) -> tuple[str, str]:
    """Cuts before the first row whose quotes are open or misplaced, since Arrow would let either pass."""
    if '"' not in text:
        return text, ""
    if separator != " " and ' "' in text:  # Arrow sees a quote only at the very start of a cell
        text = re.sub(rf'(?<![^{_edges(separator)}]) +"(?!"[^{_edges(separator)}])', '"', text)
    rows = re.match(rf"(?:{_cells(separator)}\n)*+", text)
    end = rows.end() if rows else 0
    return text[:end], text[end:]


def ends_in_quotes(row: str, separator: str) -> bool:
    return bool(re.fullmatch(rf'{_cells(separator)}"{_QUOTED_TEXT}', row))


def single_spaced(text: str) -> bytes:
    """Aligned text with one space between cells, and none around them."""
    data = np.frombuffer(text.replace("\t", " ").encode(), np.uint8)
    space = data == ord(" ")
    if '"' in text:
        space &= ~np.logical_xor.accumulate(data == ord('"'))
    # Of each run the last stays, unless it ends or begins a line.
    kept = ~(space & np.roll(space | (data == ord("\n")), -1))
    data, space = data[kept], space[kept]
    return bytes(data[~(space & np.roll(data == ord("\n"), 1))])


def _edges(separator: str) -> str:
    return re.escape(separator) + (r"\t\n" if separator == " " else r"\n")


def _cells(separator: str) -> str:
    """A pattern for a row's text. A quote within a bare cell, as in `5" pipe`, is a plain character."""
    edges = _edges(separator)
    return rf'(?:[^"\n]++|(?<![^{edges}])"{_QUOTED_TEXT}"(?= *[{edges}])|(?<=[^{edges}])")*+'
