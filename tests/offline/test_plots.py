import re
from pathlib import Path

import numpy as np
import pytest

from fitd.cli.fit.plots.sketch import Thinned

T = np.linspace(0, 10, 200)
NOISE = np.random.default_rng(0).normal(0, 0.02, (2, 200))
TABLE = {"t": T, "$a_$": np.sin(T) + NOISE[0], "u": np.cos(T), "w": 2 + NOISE[1]}


@pytest.mark.parametrize(
    ("flags", "texts"),
    [
        ("--y $a_$ --window 50 --every 10", {"$a_$", "95% confidence", "50 samples", "constant", "residual"}),
        ("--y w --x t,u --fields coef", {"fitted w", "200 samples"}),
        ("--points t,w", {"along the line", "200 points"}),
        ("--model plane --points t,u,w", {"along the plane", "w"}),
        ("--model edges --points t,w --time arrival", {"1 in the last frame"}),
    ],
)
def test_a_plot_has_its_parts(fit, flags, texts):
    assert fit(f"a.csv {flags} --plot out.svg", a=TABLE).code == 0
    assert texts <= set(re.findall("<!-- (.*) -->", Path("out.svg").read_text()))


def test_thinning_is_even_over_any_last_rows_and_bounded():
    thinned = Thinned(1000)
    for start in range(0, 10**6, 50_000):
        thinned.add(np.arange(start, start + 50_000.0)[:, None])
    assert thinned.last(500)[:, 0].tolist() == list(range(10**6 - 500, 10**6))
    for count in (10**4, 10**6):
        quarters, _ = np.histogram(thinned.last(count), 4, (10**6 - count, 10**6))
        assert (abs(quarters - 250) < 60).all()
    assert sum(map(len, thinned._parts)) < 10_000


def test_when_chooses_the_keys_that_are_drawn(fit):
    rows = np.arange(100)
    table = {"id": [f"rig{i % 10}" for i in rows], "x": rows, "y": rows % 7}
    done = fit("""a.csv --by id --when 'id=="rig9"' --plot a.svg --json""", a=table)
    assert [result["key"] for result in done.results] == ["rig9"]
    assert "--plot" not in done.err
    assert "rig9: polynomial" in Path("a.svg").read_text()
