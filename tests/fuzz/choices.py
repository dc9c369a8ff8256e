"""Turn a fuzzer's bytes into values that get past a parser. Zeros give the most ordinary of each."""

import json
import math
import struct

import msgpack
import numpy as np

NUMBERS = [
    *(
        1.0,
        0,
        -0.0,
        -1,
        0.5,
        True,
        math.nan,
        math.inf,
        -math.inf,
        5e-324,
        1e-300,
        1e-160,
        1e-140,
        1e-70,
        1e-17,
    ),
    *(1e10, 9e10, -9e10, 1.8e9, 1e17, 1e46, 1e70, 9e139, -9e139, 1e154, 1e300, 1.7e308, -1.7e308),
    *(2**31, 2**53 + 1, 2**63 - 1, -(2**63), 2**64 - 1),
]
TEXTS = [
    "run",
    "",
    "1.5",
    "nan",
    "1e999",
    "9" * 400,
    "٣",
    "\0",
    "a/b",
    "2027-01-02T03:04:05Z",
    "0001-01-01T00:00+23:59",
]
DTYPES = [
    "<f8",
    "<f4",
    "<f2",
    ">f8",
    "<i8",
    ">i2",
    "<u8",
    "u1",
    "?",
    "g",
    "c16",
    "O",
    "U1",
    "M8[s]",
    "2f8",
    "f8,f8",
]
NAMES = [
    "x",
    "y",
    "t",
    "u",
    "w",
    "g",
    "p",
    "a",
    "b",
    "mode",
    "stamp",
    "pose",
    "seq",
    "header",
    "sec",
    "nanosec",
]
PATHS = [
    "x",
    "y",
    "t",
    "u",
    "a.b",
    "p[:,0]",
    "p[0][1]",
    "p[-1,1]",
    "pose[2]",
    "`x`",
    "ref.u",
    "ref.t",
    "mode",
]
_STEPS = [".b", ".a", "[0]", "[-1]", "[:]", "[:,1]", "[:,:,0]", f"[{2**63}]", f"[{2**70}]", ".`b`", "[", "`"]
# Signalling NaNs of each width, the largest long double, and all ones.
_BITS = [b"\1\x7c", b"\1\0\x80\x7f", b"\1\0\0\0\0\0\xf0\x7f", b"\xff" * 8 + b"\xfe\x7f" + bytes(6), b"\xff"]
_OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<", ">=", "==", "!=", " and ", " or "]
_CALLS = [
    "-#",
    "not #",
    "log(#)",
    "exp(#)",
    "sqrt(#)",
    "round(#)",
    "sign(#)",
    "lag(#)",
    "lag(#, 3)",
    "lag(#, #)",
]
_CALLS += [
    "where(#, #, #)",
    "min(#, #)",
    "atan2(#, #)",
    "hypot(#, #)",
    '(# == "run")',
    '(p[:] == "run")',
    "(# < # < #)",
]
_DEPTHS = [1, 70, 190, 1010, 5000]


def nest(depth):
    """Stands for arrays within arrays, which `pack` and `dump` write: the encoders refuse to go so deep."""
    return f"nest {depth}"


def pack(value):
    data = msgpack.packb(value)
    for depth in _DEPTHS:
        data = data.replace(msgpack.packb(nest(depth)), b"\x91" * depth + b"\1")
    return data


def dump(value):
    text = json.dumps(value, default=repr, skipkeys=True)
    for depth in _DEPTHS:
        text = text.replace(json.dumps(nest(depth)), "[" * depth + "1" + "]" * depth)
    return text.encode()


class Choices:
    def __init__(self, data):
        self._data, self._at = data, 0

    def take(self, count):
        self._at += count
        return self._data[self._at - count : self._at].ljust(count, b"\0")

    def below(self, limit):
        return self.take(1)[0] % limit

    def one_in(self, count):
        return self.below(count) == count - 1

    def pick(self, options):
        return list(options)[self.below(len(options))]

    def some(self, make, most):
        return [make() for _ in range(self.below(most + 1))]

    def bytes(self):
        return self.take(self.below(40))

    def text(self):
        return self.bytes().decode(errors="ignore") if self.one_in(3) else self.pick(TEXTS)

    def number(self):
        if self.one_in(4):
            return struct.unpack("d", self.take(8))[0]
        return self.below(256) / 8 if self.one_in(3) else self.pick(NUMBERS)

    def value(self, depth=2):
        leaves = [self.number, self.number, self.text, self.bytes, lambda: None, self.array, self._extension]
        branches = [
            lambda: self.some(lambda: self.value(depth - 1), 4),
            lambda: dict(self.some(lambda: (self.pick(NAMES), self.value(depth - 1)), 3)),
            lambda: nest(self.pick(_DEPTHS)),
        ]
        return self.pick(leaves + branches * bool(depth))()

    def _extension(self):
        if self.one_in(2):
            return msgpack.ExtType(self.below(128), self.bytes())
        return msgpack.Timestamp(self.pick([0, 1_800_000_000, 2**63 - 1, -(2**63)]), self.below(256))

    def array(self, numbers=None):
        """As msgpack-numpy sends it, or as bare bytes."""
        dtype = self.pick(DTYPES)
        numbers = np.array(self.some(self.number, 6) if numbers is None else numbers, float)
        with np.errstate(all="ignore"):
            data = numbers.astype(dtype if np.dtype(dtype).kind in "biuf" else float).tobytes()
        if self.one_in(3):
            data = (self.pick(_BITS) * len(data))[: len(data)] if self.one_in(2) else self.take(len(data))
        if self.one_in(6):
            return data
        array = {b"nd": True, b"type": dtype, b"shape": list(numbers.shape), b"data": data}
        if self.one_in(4):
            array[b"shape"] = self.some(lambda: self.pick([-1, 0, 1, 2, 3, 2**40]), 3)
        elif self.one_in(8):
            array |= {
                b"shape": self.pick([[2**50, 0], [0, 2**50], [2**50, 0, 2], [2**50, 2, 0]]),
                b"data": b"",
            }
        if self.one_in(8):
            array[self.pick(array)] = self.value(0)
        return array

    def bend(self, value):
        """Something like the value, or in its place."""
        if self.one_in(5):
            return self.value()
        if isinstance(value, dict) and value:
            name = self.pick(value)
            others = {other: item for other, item in value.items() if other != name}
            return others if self.one_in(8) else {**value, name: self.bend(value[name])}
        if isinstance(value, list) and value and not self.one_in(3):
            return self._bend_numbers(value) if _is_numeric(value) else self._bend_item(value)
        return self._bend_item(value) if isinstance(value, list) and value else self.number()

    def _bend_item(self, items):
        i = self.below(len(items))
        return [*items[:i], self.bend(items[i]), *items[i + 1 :]]

    def distort(self, numbers):
        """Scale, shift or overwrite all of them, or a few."""
        numbers = np.array(numbers, float)
        some = self.pick([..., ..., 0, -1, slice(None, None, 2), slice(2, None)]) if numbers.ndim else ...
        change = self.pick([np.multiply, np.multiply, np.add, lambda _, number: number])
        with np.errstate(all="ignore"):
            numbers[some] = change(numbers[some], float(self.number()))
        return numbers.tolist()

    def _bend_numbers(self, numbers):
        return self.array(numbers) if self.one_in(2) else self.distort(numbers)

    def scramble(self, data):
        at = int.from_bytes(self.take(3)) % (len(data) + 1)
        return data[:at] + self.take(self.below(4)) + data[at + self.pick([1, 0, 2, 8, len(data)]) :]

    def path(self):
        return self.pick(PATHS + NAMES) + "".join(self.some(lambda: self.pick(_STEPS), 3))

    def expression(self, names=PATHS, depth=3):
        kind = self.below(5 if depth else 2)
        if kind < 2:
            return repr(self.number()) if kind and self.one_in(2) else self.pick(names)
        first, *rest = (self.pick(_CALLS) if kind == 2 else f"(#{self.pick(_OPERATORS)}#)").split("#")
        return first + "".join(self.expression(names, depth - 1) + part for part in rest)


def _is_numeric(items):
    rows = items if all(type(item) is list for item in items) else [items]
    return len(set(map(len, rows))) == 1 and all(type(item) is float for row in rows for item in row)
