"""The certified linear regressions of NIST's Statistical Reference Datasets."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitd import Fit

DEGREES = {"Norris": 1, "Pontius": 2, "Filip": 10, **{f"Wampler{i}": 5 for i in range(1, 6)}}
SETS = {
    **{name: {"model": "polynomial", "x": "x1", "degree": degree} for name, degree in DEGREES.items()},
    "NoInt1": {"model": "linear", "x": "x1", "intercept": False},
    "NoInt2": {"model": "linear", "x": "x1", "intercept": False},
    "Longley": {"model": "linear", "x": [f"x{i}" for i in range(1, 7)]},
}


@pytest.mark.parametrize("feed", ["rows", "batch", "sliding"])
@pytest.mark.parametrize("name", SETS)
def test_thirteen_digits_in_every_coefficient(data_dir, name, feed):
    text = (data_dir / "nist" / f"{name}.dat").read_text()
    coef, stderr = np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+)", text, re.MULTILINE), float).T
    table = np.loadtxt(text.splitlines()[60:])
    names = ["y", *(f"x{i}" for i in range(1, table.shape[1]))]
    fit = Fit(y="y", **SETS[name], **({"window": len(table)} if feed == "sliding" else {}))
    if feed == "sliding":
        fit.update(dict(zip(names, 1000 * table.T + 7, strict=True)))
    for message in [table.T] if feed == "batch" else table.tolist():
        fit.update(dict(zip(names, message, strict=True)))
        result = fit.result()
    assert result.status == "ok"
    assert_allclose(result.coef, coef, rtol=1e-13)
    if stderr.any():  # two sets have no noise
        assert_allclose(result.stderr, stderr, rtol=1e-12)
    assert_allclose(result.r2, float(re.search(r"R-Squared +(\S+)", text)[1]), rtol=1e-12)
