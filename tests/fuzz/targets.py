"""Each target takes any bytes, and raises if they lead to a crash or to damaged state."""

import zlib
from contextlib import suppress
from copy import copy

import msgpack
import numpy as np

from fitd.engine.control import OPERATIONS
from fitd.engine.vetting import Unsound
from fitd.options import OptionError
from fitd.service.checkpoints import Damaged
from fuzz.choices import NAMES, Choices, pack
from fuzz.rig import (
    CLEAN,
    FITS,
    INPUTS,
    JOIN,
    JOINED,
    OTHER,
    ROUNDS,
    ROWS,
    Rig,
    check_beside,
    checkpoint_path,
    played,
    record,
)
from saving import write_checkpoint

INPUT_BYTES = 600  # about as many as a target reads
_NUMERIC = [*"xxxyyyttuuwwpprg", "pose", "stamp", "angle_increment", "range_max"]


def _value(choose, turn):
    value = record(turn)
    for _ in range(choose.below(4)):
        name = choose.pick(_NUMERIC)
        value[name] = choose.distort(value[name])
    if choose.one_in(4):
        return {
            **value,
            **{
                name: choose.array(value[name])
                for name in sorted(set(choose.some(lambda: choose.pick(_NUMERIC), 4)))
            },
        }
    if choose.one_in(2):
        return value
    if choose.one_in(4):
        value = [_row(value, i) for i in range(choose.below(ROWS))]
    if choose.one_in(3) and isinstance(value, dict):
        value = _row(value, choose.below(ROWS))
    for _ in range(choose.below(6)):
        value = choose.bend(value)
    return value


def _row(value, i):
    if isinstance(value, dict):
        return {name: _row(item, i) for name, item in value.items()}
    return value[i] if isinstance(value, list) and len(value) == ROWS else value


def _message(choose, rig, turn):
    topic = choose.pick([OTHER, OTHER, OTHER, JOINED, b"", None])
    payload = rig.encode(_value(choose, turn))
    if choose.one_in(8):
        payload = choose.bytes() if choose.one_in(3) else choose.scramble(payload)
    return OTHER + choose.bytes() if topic is None else topic, payload


def _disturb(choose, rig):
    rounds, apart = [], choose.one_in(2)
    for turn in range(ROUNDS):
        if not turn or choose.one_in(2):
            habit = copy(choose)
        else:
            choose = copy(habit)  # the same faults again, so that they fill a window
        rounds.append([_message(choose, rig, turn) for _ in range(1 + choose.below(3))])
    check_beside(rig, rounds, apart)


def payloads(data):
    choose = Choices(data)
    _disturb(choose, Rig(choose.pick(FITS.values()), choose.pick(INPUTS)))


def _try_options(choose, fit):
    try:
        rig = Rig(fit, choose.pick(["msgpack", "bytes"]))
    except OptionError:
        return
    _disturb(choose, rig)


def _garbled(choose, text):
    return choose.scramble(text.encode()).decode(errors="ignore") if choose.one_in(4) else text


def paths(data):
    choose = Choices(data)
    fit = FITS[choose.pick(["polynomial", "sliding", "by", "line", "edges"])]
    option = choose.pick(["points" if "points" in fit else "y", "time", "by"])
    _try_options(choose, {**fit, option: _garbled(choose, choose.path())})


def expressions(data):
    choose = Choices(data)
    if choose.one_in(4):
        fit = {
            **FITS["formula"],
            "formula": _garbled(choose, f"a*x + b*{choose.expression(['x', 'a', 'b'])}"),
        }
    else:
        text = _garbled(choose, choose.expression())
        fit = {**FITS["polynomial"], choose.pick(["y", "x", "weight", "when"]): text}
        if "ref." in text:
            fit["join"] = JOIN
    _try_options(choose, fit)


def _request(choose, op):
    request = {"fit": "f", "key": choose.pick([CLEAN, OTHER]).decode()}
    if op == "predict":
        x = choose.pick([[1.0, 2.0], [[1.0, 2.0]], 1.0, [], [[]]])
        request |= {
            "x": x,
            "level": choose.pick([0.9, 1e-300, 1 - 1e-16]),
            "derivative": choose.pick([0, 0, 1, 2, 100]),
        }
    for _ in range(choose.below(3)):
        request = choose.bend(request)
    with suppress(ValueError):
        request = msgpack.unpackb(pack(request))
        if isinstance(request, dict):
            return request
    return {choose.pick(NAMES): None}


def control(data):
    """Only a request that is granted, and is meant to, changes a fit."""
    choose = Choices(data)
    rig = played(choose.pick(FITS.values()))
    for turn in range(ROUNDS + 1, ROUNDS + 2 + choose.below(3)):
        rig.play(turn, [(OTHER, rig.encode(_value(choose, turn)))])
        op, before = choose.pick([*OPERATIONS, "predict", "predict"]), rig.clean_results()
        request = _request(choose, op)
        with suppress(ValueError):
            rig.ask(op, request)
            if op not in ("get", "predict") and request.get("key") != OTHER.decode():
                continue
        assert rig.clean_results() == before
    rig.check_state()


def _forge(choose, part):
    """Saved state with one change, deep inside it."""
    if isinstance(part, dict | list) and part and not choose.one_in(16):
        place = (
            choose.pick([*part, "windows"] if "windows" in part else part)
            if isinstance(part, dict)
            else choose.below(len(part))
        )
        part = copy(part)
        part[place] = _forge(choose, part[place])
        return part
    if isinstance(part, np.ndarray) and part.size and not choose.one_in(8):
        part = part.copy()
        with np.errstate(all="ignore"):
            part.flat[choose.below(part.size)] = np.array(choose.number()).astype(part.dtype)
        return part
    return part[1:] if isinstance(part, np.ndarray | list) and choose.one_in(2) else choose.bend(None)


def checkpoints(data):
    """A file with a right checksum is refused, or gives fits that go on."""
    choose, path = Choices(data), checkpoint_path()
    rig = played(choose.pick(FITS.values()))
    if choose.one_in(3):
        write_checkpoint(path, rig.state())
        body = choose.scramble(path.read_bytes()[:-4])
        path.write_bytes(body + zlib.crc32(body).to_bytes(4))
    else:
        write_checkpoint(path, {"f": _forge(choose, rig.state()["f"])})
    try:
        rig = rig.restarted()
    except (Damaged, Unsound):
        return
    except ValueError as error:
        if "from a later fitd" in str(error):
            return
        raise
    with np.errstate(all="ignore"):
        for turn in range(ROUNDS + 1, 2 * ROUNDS):
            rig.play(turn)
        rig.check_state()


TARGETS = {target.__name__: target for target in (payloads, paths, expressions, control, checkpoints)}
