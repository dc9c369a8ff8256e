"""Inputs that once did harm."""

import numpy as np
import pytest

from fuzz.choices import nest
from fuzz.rig import CLEAN, FITS, OTHER, ROWS, Rig, check_beside, played, record

DEEP = nest(1010)
PLAIN = FITS["polynomial"]


def array(dtype, data, shape=(ROWS,)):
    return {b"nd": True, b"type": dtype, b"shape": shape, b"data": data}


def spoilt(**fields):
    return {**record(0), **fields}


SIGNALLING = array("<f4", b"\1\0\x80\x7f" * ROWS)
LONG = array("g", np.full(ROWS, np.finfo("g").max).tobytes())
MESSAGES = {
    "signalling NaN": (PLAIN, spoilt(y=SIGNALLING, t=SIGNALLING)),
    "long double": (PLAIN, spoilt(y=LONG, t=LONG)),
    "vast index": ({**PLAIN, "time": f"u[{2**63}]"}, spoilt(u=SIGNALLING)),
    "vast empty array": ({**PLAIN, "when": 'p[:] == "a"'}, spoilt(p=array("u1", b"", [2**50, 0]))),
    "subnormal formula": ({**FITS["formula"], "formula": "a*b*x + x"}, spoilt(x=[1e-316] * ROWS)),
    "spline whose residuals overflow": (FITS["spline"], spoilt(w=[1e256] + [1.0] * (ROWS - 1))),
    "deep sequence numbers": (PLAIN, [spoilt(seq=DEEP), spoilt(seq=DEEP)]),
    "deep label of a point": ({**FITS["edges"], "by": "g"}, spoilt(p=[1.0, 2.0], g=DEEP)),
    "deep label of a frame": ({**FITS["edges"], "by": "g"}, spoilt(g=[DEEP])),
}


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("name", MESSAGES)
def test_a_message_leaves_another_key_alone(name, apart):
    fit, value = MESSAGES[name]
    rig = Rig(fit)
    check_beside(rig, [[(OTHER, rig.encode(value))]], apart)


@pytest.mark.parametrize("fit", [PLAIN, {**PLAIN, "by": "mode"}])
@pytest.mark.parametrize("value", [spoilt(y=[1.0, 2.0]), spoilt(x=[], y=[], w=[])])
def test_a_message_without_rows_makes_no_key(fit, value):
    rig = Rig(fit)
    rig.play(0, [(OTHER, rig.encode(value))])
    assert [key.startswith(CLEAN.decode()) for key in rig.results()] == [True]


@pytest.mark.parametrize("name", ["fit", "key", "x", "level"])
def test_a_deep_request_is_refused_by_name(name):
    deep = []
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(ValueError, match=f"{name}: should be"):
        played(PLAIN).ask("predict", {"x": 1.0, name: deep})
