"""Numbers as people and spreadsheets write them, rewritten for Arrow, which rounds them correctly."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitd.files.source import Array, to_mask, to_numpy, to_objects

_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?([eE][+-]?\d+)?$"
_ADDRESS = r"^[12]\d\d(,[12]\d\d){3}$"  # IPv4, which under a decimal comma looks like grouped thousands
_WITH_UNIT = r"^(?P<number>.*\d)(?P<unit>\p{Zs}?[%°][\pL\pN]?|\p{Zs}\pL\S{0,7})$"
_RESPELLINGS = (
    ("[−–]", "-"),
    (r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$", r"-\1\2"),  # as in accounts
    ("(?i)^true$", "1"),
    ("(?i)^false$", "0"),
)
_SWAPPED_MARKS = bytes.maketrans(b",.", b".,")
EXACT_BELOW = 2**53


def has_marks(cells: pa.Array) -> bool:
    data = cells.buffers()[2].to_pybytes()
    return b"." in data or b"," in data


def with_point(cells: pa.Array, mark: str | None) -> pa.Array:
    """`1.234,5` as `1,234.5`, where the mark is a comma."""
    if mark != ",":
        return cells
    validity, offsets, data = cells.buffers()
    swapped = pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)


def respell(cells: pa.Array) -> pa.Array:
    """Numbers with a decimal point, in the form that Arrow reads. Anything else becomes null."""
    if pc.string_is_ascii(cells).false_count:
        has_superscript = pc.match_substring_regex(cells, r"\p{No}")  # which stays, as 10² is not 102
        cells = pc.if_else(has_superscript, cells, pc.utf8_normalize(cells, "NFKC"))
    for pattern, replacement in _RESPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    grouped = pc.and_not(pc.match_substring_regex(cells, _GROUPED), pc.match_substring_regex(cells, _ADDRESS))
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, "[, '’]", ""), cells)
    return pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None)


def readable(cells: pa.Array) -> tuple[Array, Array]:
    """Which cells are numbers under a decimal point, and which under a decimal comma."""
    point, comma = (to_mask(respell(with_point(cells, mark)).is_valid()) for mark in ".,")
    return point, comma


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """`21.5 °C` as the number and its unit. The unit is empty for any other cell."""
    if not pc.match_substring_regex(cells, r"[\p{Zs}%°]").true_count:  # the full pattern is slow to compile
        return cells, pc.utf8_slice_codeunits(cells, 0, 0).fill_null("")
    number, unit = pc.extract_regex(cells, _WITH_UNIT).flatten()
    return pc.coalesce(number, cells), pc.utf8_trim_whitespace(unit).fill_null("")


def without_unit(cells: pa.Array, unit: str) -> pa.Array:
    bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(cells, 0, -len(unit)))
    return pc.if_else(pc.ends_with(cells, unit), bare, cells)


def to_numbers(cells: pa.Array) -> Array:
    """Floats, unless whole numbers would lose digits. Raises ArrowInvalid for text that is not plain."""
    floats = to_numpy(pc.cast(cells, pa.float64(), safe=False))
    large = np.abs(floats) >= EXACT_BELOW
    if not large.any() or pa.types.is_floating(cells.type):
        return floats
    if pa.types.is_integer(cells.type):
        whole = to_mask(cells.is_valid())
    else:
        cells = pc.ascii_ltrim(cells, "+")
        whole = to_mask(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-")))
    if not (large & whole).any():
        return floats
    fits = whole & (np.abs(floats) < 2**63)
    integers = to_numpy(pc.cast(cells if fits.all() else cells.filter(fits), pa.int64()))
    if fits.all():
        return integers
    mixed = np.where(np.isnan(floats), np.array(None), floats)
    mixed[fits] = integers
    # msgpack has no wider integers, but the daemon reads numeric text.
    wide = to_objects(cells.filter(whole & ~fits))
    mixed[whole & ~fits] = [int(n) if len(str(n)) <= 20 and -(2**63) <= int(n) < 2**64 else n for n in wide]
    return mixed
