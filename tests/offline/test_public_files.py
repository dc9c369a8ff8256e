"""Every public file fits as it is, with the answer that the daemon gives."""

import re
import shlex
import wave
from contextlib import closing
from math import pi
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from live import LiveDaemon

ROOT = Path(__file__).parents[2]
DEGREES = {"Norris": 1, "Pontius": 2, "Filip": 10, **{f"Wampler{i}": 5 for i in range(1, 6)}}
NIST = {
    **{name: {"model": "polynomial", "x": "x", "degree": degree} for name, degree in DEGREES.items()},
    "NoInt1": {"model": "linear", "x": "x", "intercept": False},
    "NoInt2": {"model": "linear", "x": "x", "intercept": False},
    "Longley": {"model": "linear", "x": [f"x{i}" for i in range(1, 7)]},
}
CO2_COLUMNS = ["yr", "mon", "day", "decimal", "ppm", "days", "year_ago", "decade_ago", "rise"]
SCAN = {"angle_min": -pi / 2, "angle_increment": pi / 360, "range_max": 81, "pose": ["x", "y", "theta"]}
SEASONS = {"period": 1, "harmonics": 2, "degree": 2, "origin": "latest", "missing": [-999.99]}
FITS = {
    **{f"nist/{name}.dat": {"y": "y", **options} for name, options in NIST.items()},
    "co2_weekly_mlo.txt": {"model": "harmonic", "x": "decimal", "y": "ppm", "window": 520, **SEASONS},
    "gas_furnace.csv": {"model": "linear", "x": ["lag(CO2, 1)", "lag(InputGasRate, 3)"], "y": "CO2"},
    "imu.csv": {"model": "polynomial", "time": "Time (s)", "y": "Accelerometer Y (g)", "half_life": "5s"},
    "lidar_freiburg079.csv": {"model": "edges", "ranges": "r0..r359", **SCAN},
    "machine_temperature.csv": {"model": "polynomial", "time": "timestamp", "y": "value", "window": "60d"},
    "mains.wav": {"model": "sinusoid", "y": "v", "window": 400},
    "pearson_york.csv": {
        "model": "line",
        "points": ["x", "y"],
        "sigma": ["wx**-0.5", "wy**-0.5"],
        "window": 10,
    },
}


def as_flags(options):
    return shlex.join(
        f"--no-{name}" if item is False else f"--{name.replace('_', '-')}={item}"
        for name, value in options.items()
        for item in (value if isinstance(value, list) else [value])
    )


def messages(path):
    """Read without fitd."""
    if path.suffix == ".wav":
        with wave.open(str(path)) as file:
            volts = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
        return [{"t": (np.arange(len(volts)) / 400).tolist(), "v": volts.tolist()}]
    if path.suffix == ".dat":
        columns = np.loadtxt(path, skiprows=60).T.tolist()
        return [dict(zip(["y", *np.atleast_1d(NIST[path.stem]["x"]).tolist()], columns, strict=True))]
    if path.suffix == ".txt":
        return [dict(zip(CO2_COLUMNS, np.loadtxt(path).T.tolist(), strict=True))]
    table = pd.read_csv(path, dtype=str)
    table = table.astype({name: float for name in table if name != "timestamp"})
    if "r0" in table:
        rows = table.to_numpy().tolist()
        return [{**dict(zip(table.columns[:4], row, strict=False)), "r0..r359": row[4:]} for row in rows]
    return [table.to_dict("list")]


@pytest.fixture(scope="module")
def live(data_dir):
    fits = {Path(name).stem: {"topic": name, **options} for name, options in FITS.items()}
    with closing(LiveDaemon(fits)) as daemon:
        yield daemon.start()


def test_no_file_is_left_out(data_dir):
    found = {str(path.relative_to(data_dir)) for path in data_dir.rglob("*.*") if path.suffix != ".md"}
    assert found == set(FITS)


@pytest.mark.parametrize("name", FITS)
def test_the_same_answer_as_the_daemon(fit, live, data_dir, name):
    for message in messages(data_dir / name):
        live.send(name, message)
    columns = f"--columns {','.join(CO2_COLUMNS)}" * name.startswith("co2")
    (ours,) = fit(f"{data_dir / name} {as_flags(FITS[name])} {columns} --json").results
    theirs = live.result(fit=Path(name).stem)
    assert (ours["status"], ours["n"]) == ("ok", theirs["n"])
    assert ours.keys() == theirs.keys()
    if "lines" in ours:
        assert ours["lines"] == theirs["lines"] != []
    for field in {"coef", "stderr", "value", "normal", "d", "rms"} & ours.keys():
        assert_allclose(ours[field], theirs[field], rtol=1e-9 if name == "mains.wav" else 1e-12, atol=1e-15)


@pytest.mark.parametrize("name", NIST)
def test_certified_values(fit, data_dir, name):
    path = data_dir / "nist" / f"{name}.dat"
    coef, stderr = np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+)", path.read_text(), re.MULTILINE), float).T
    result = fit(f"{path} {as_flags(NIST[name])} --json").last
    assert_allclose(result["coef"], coef, rtol=1e-13)
    if stderr.any():  # two sets have no noise
        assert_allclose(result["stderr"], stderr, rtol=1e-12)


@pytest.mark.parametrize(
    ("page", "shown"),
    [("arx", "8.86"), ("co2", "417.88"), ("imu", "value"), ("lidar", "tracking"), ("mains", "50.0")],
)
def test_the_command_of_a_recipe(fit, data_dir, folder, page, shown):
    for path in (ROOT / "config", *data_dir.iterdir()):
        (folder / path.name).symlink_to(path)
    (command,) = re.findall(r"^fitd fit (.*)", (ROOT / f"docs/recipes/{page}.md").read_text(), re.MULTILINE)
    done = fit(re.sub(r"--plot \S+", "", command))
    assert done.code == 0
    assert shown in done.out
