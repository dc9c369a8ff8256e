import argparse
import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitd.cli.fit.flags import add_fit_flags, attach_negatives, given_flags, to_options
from fitd.files.recording import Message, Recorder
from fitd.models import MODELS

X = np.arange(20.0)
NOISE = np.random.default_rng(0).normal(0, 0.1, 20)
Y = 1 + 2 * X + NOISE
LINE = np.polyfit(X, Y, 1)[::-1]


def options(kind, *arguments):
    add_fit_flags(parser := argparse.ArgumentParser(), with_help=False)
    return to_options(given_flags(parser.parse_args(attach_negatives(list(arguments)))), kind)


@pytest.mark.parametrize(
    ("kind", "flag", "text", "value"),
    [
        ("polynomial", "half-life", "30s", "30s"),
        ("polynomial", "window", "500", 500),
        ("polynomial", "degree", "auto", "auto"),
        ("polynomial", "x", "1", "1"),
        ("polynomial", "missing", "-2e2", [-200]),
        ("polynomial", "domain", "-1,1", [-1, 1]),
        ("polynomial", "alert", "above=100,within=1h", {"above": 100, "within": "1h"}),
        ("polynomial", "when", 'max(a, b) > 1 and c == "p,q"', 'max(a, b) > 1 and c == "p,q"'),
        ("linear", "x", "lag(y, 1),`a,b`,p[:,0]", ["lag(y, 1)", "`a,b`", "p[:,0]"]),
        ("linear", "tikhonov", "[[1,0],[0,1]]", [[1, 0], [0, 1]]),
        ("linear", "join", "ref.topic=7,ref.within=5s", {"ref": {"topic": "7", "within": "5s"}}),
        ("formula", "start", "{a = 1, b = 0.5}", {"a": 1, "b": 0.5}),
        ("line", "sigma", "0.1,sy", [0.1, "sy"]),
        ("harmonic", "period", "1d,7d", ["1d", "7d"]),
    ],
)
def test_a_flag_gives_what_toml_would(kind, flag, text, value):
    assert options(kind, f"--{flag}", text) == {flag.replace("-", "_"): value}


def test_every_option_has_a_flag(fit, capsys):
    with pytest.raises(SystemExit):
        fit("--help")
    text = capsys.readouterr().out
    assert all(
        f"--{name.replace('_', '-')}" in text for model in MODELS.values() for name in model.model_fields
    )


def test_two_columns_need_no_flags(fit):
    done = fit("a.csv --json", a={"volts": X, "temp": Y})
    assert "--y temp --x volts" in done.err
    assert_allclose(done.last["coef"], LINE)
    assert f"{LINE[1]:.10g}" in fit("a.csv").out


@pytest.mark.parametrize(
    "time",
    [
        {"Time (ms)": 1000 * X},
        {"Stichtag": np.datetime64("2024-01-01T00:00:00") + np.arange(20)},
        {"date": ["2024-01-31"] * 20, "time": [f"10:00:{i:02}" for i in range(20)]},
        {"Datum": ["31.01.2024"] * 20, "Uhrzeit": [f"10:00:{i:02}" for i in range(20)]},
        {"date": ["2024-01-31"] * 20, "clock": [f"10:00:{i:02}" for i in range(20)]},
        {"Zeit": [f"23:59:{i}" for i in range(50, 60)] + [f"0:00:0{i}" for i in range(10)]},
    ],
)
def test_the_time_is_found(fit, time):
    assert_allclose(fit("a.csv --y T --json", a={**time, "T": Y}).last["coef"], [LINE @ [1, 19], LINE[1]])


def test_names_in_another_case_and_columns_named_like_arithmetic(fit):
    table = {"U": X**0.5, "a-b": Y, "Mode": "on", "p, q": X}
    assert_allclose(fit("a.csv --x u**2 --y A-B --when 'mode==\"on\"' --json", a=table).last["coef"], LINE)
    assert_allclose(fit("a.csv --x 'p, q' --y a-b --json").last["coef"], LINE)


def test_a_range_as_x_is_a_list(fit):
    result = fit("a.csv --x a..b --json", a={"a": X, "b": NOISE, "y": Y}).last
    assert_allclose(result["coef"], [1, 2, 1])


def test_files_are_one_stream_unless_they_have_topics(fit):
    halves = {"a": {"x": X[:9], "y": Y[:9]}, "b": {"Y": Y[9:], "X": X[9:]}}
    assert_allclose(fit("a.csv b.csv --json", **halves).last["coef"], LINE)
    assert [(r["key"], r["n"]) for r in fit("p=a.csv q=b.csv --json").results] == [("p", 9), ("q", 11)]


def test_keys_from_text_and_from_a_list_of_y(fit):
    done = fit("a.csv --x x --y y,z --by rig --json", a={"x": X, "y": Y, "z": -Y, "rig": ["A", "B"] * 10})
    found = {result["key"]: result["coef"] for result in done.results}
    assert set(found) == {"A/y", "A/z", "B/y", "B/z"}
    assert_allclose(found["B/z"], np.polyfit(X[1::2], -Y[1::2], 1)[::-1])


@pytest.mark.parametrize("ids", [["007", "07", "7"], ["1.1", "1.10", "1E1"], ["5", "6", "A7"]])
def test_ids_keep_their_spelling(fit, ids):
    results = fit("a.csv --by id --json", a={"id": np.resize(ids, 20), "x": X, "y": Y}).results
    assert [result["key"] for result in results] == ids
    assert_allclose(results[1]["coef"], np.polyfit(X[1::3], Y[1::3], 1)[::-1])


def test_an_id_is_still_a_number(fit):
    Path("a.csv").write_text(
        "id;x;y\n" + "".join(f"{i};{x};{x}\n" for i in ("1,5", "2,0", "2,5") for x in (1, 2))
    )
    assert [r["key"] for r in fit("a.csv --by id --when id>=2 --json").results] == ["2", "2.5"]
    assert [r["key"] for r in fit("a.csv --by id --when id==2 --json").results] == ["2"]


def test_remarks_an_index_and_totals_are_not_fitted(fit):
    table = {"": range(20), "volts": X, "temp": Y, "note": "fine"}
    assert_allclose(fit("a.csv --json", a=table).last["coef"], LINE)
    table = {"name": [*"a" * 20, "Total"], "volts": [*X, X.sum()], "temp": [*Y, Y.sum()]}
    assert_allclose(fit("a.csv --json", a=table).last["coef"], LINE)


@pytest.mark.parametrize("gap", ["", "ERR"])
def test_a_column_that_starts_late_is_no_remark(fit, gap):
    table = {"volts": [0] * 3000 + [*X], "temp": [gap] * 3000 + [*Y]}
    assert_allclose(fit("a.csv --json", a=table).last["coef"], LINE)
    assert "with --y" in fit("a.csv", a={**table, "amps": 1}).err


def test_one_column_is_fitted_against_its_rows(fit):
    assert_allclose(fit("a.csv --origin 0 --json", a={"temp": Y}).last["coef"], LINE)


@pytest.mark.parametrize(
    "flags", ["", "--window 5s", "--window 4 --tumbling", "--x lag(y,1)", "--by rig --every 3"]
)
def test_a_file_with_its_newest_row_first_fits_as_in_order(fit, monkeypatch, flags):
    monkeypatch.setattr("fitd.files.stream.BLOCK_BYTES", 200)
    table = {"t": X, "y": Y, "rig": np.full(20, 7)}
    ordered = fit(f"a.csv --y y {flags} --json", a=table)
    turned = fit(f"a.csv --y y {flags} --json", a={name: column[::-1] for name, column in table.items()})
    assert "read from its last row up" in turned.err
    for found, wanted in zip(turned.results, ordered.results, strict=True):
        for name in ("t", "n", "origin", "value", "coef"):
            assert found.get(name) == pytest.approx(wanted.get(name), rel=1e-13)


def test_rows_of_a_turned_file_keep_their_numbers(fit):
    assert "row 4 of a.csv" in fit("a.csv", a={"t": -X, "y": np.where(X == 3, np.nan, Y)}).err


def test_a_file_that_only_starts_backwards_keeps_its_order(fit, monkeypatch):
    monkeypatch.setattr("fitd.files.stream.BLOCK_BYTES", 100)
    done = fit("a.csv --json", a={"t": abs(X - 6), "y": Y})
    assert (done.last["t"], done.last["n"], "backwards" in done.err) == (13, 20, False)


def test_an_empty_label_is_named_with_its_row(fit):
    done = fit("a.csv --x x --y y --by rig", a={"x": X, "y": Y, "rig": np.where(X == 4, "", "left")})
    assert "row 5 of a.csv: the field 'rig' can't name a key: it is empty\n" in done.err


def test_times_that_mislead_are_named(fit):
    assert "--time-unit" in fit("a.csv", a={"t": X + 1.7e12, "y": Y}).err
    minutes = {"time": [f"10:{i:02}" for i in range(20)], "y": Y}
    assert "--date-format %H:%M" in fit("a.csv", a=minutes).err
    assert_allclose(fit("a.csv --date-format %H:%M --json").last["rate"], LINE[1] / 60)


def test_a_plane_has_its_standard_errors(fit):
    result = fit("a.csv --model plane --json", a={"x": X, "y": X % 3, "z": Y}).last
    (row,) = csv.DictReader(io.StringIO(fit("a.csv --model plane --csv").out))
    assert_allclose(float(row["stderr[d]"]) ** 2, result["cov"][3][3])


def test_a_whole_file_needs_no_spare_sample_and_no_window(fit):
    assert fit("a.csv --json", a={"x": [0, 1], "y": [1, 3]}).last["coef"] == [1, 2]
    assert fit("a.csv --every 1 --json").last["coef"] == [1, 2]
    decay = {"t": X, "y": 3 * np.exp(-0.2 * X)}
    assert_allclose(
        fit("a.csv --formula a*exp(-b*t) --start a=1,b=0.1 --json", a=decay).last["coef"], [3, 0.2]
    )


def test_each_row_is_a_message(fit):
    table = {"t": X, "y": Y}
    assert [r["n"] for r in fit("a.csv --window 8s --tumbling --json", a=table).results] == [8, 8, 4]
    assert [r["n"] for r in fit("a.csv --window '3 messages' --every message --json").results] == [1, 2] + [
        3
    ] * 18
    assert len(fit("a.csv --every 6").out.splitlines()) == 3 + 3
    assert "after the last result" in fit("a.csv --every 6").err


def test_rows_that_are_left_out_are_reported(fit):
    done = fit("a.csv --x x --y y", a={"x": X, "y": np.where(X == 6, np.nan, Y)})
    assert "skipped: 1\n" in done.err
    assert "row 7 of a.csv: the field 'y' has no usable number\n" in done.err
    done = fit("a.csv --window 10s --json", a={"t": [*(X + 100), *X[:5]], "y": [*Y, *Y[:5]]})
    assert done.last["n"] == 5
    assert "clock stepped back" in done.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--x y", "say which column to fit with --y"),
        ("--y x", "say what to fit against"),
        ("--y tmep", "did you mean temp?"),
        ("--formula a*x", "start: missing"),
        ("--y x --time ''", "time: should be text that is not empty, not ''"),
        ("--ranges x..y", "--angle-min"),
        ("--x x --y tmep", "did you mean temp?"),
        ("--x x --y word", "'word' has no usable number"),
        ("--x x --y y --degree 20", "needs 21 samples"),
        ("--x x --y y --window 5s", "no time column"),
        ("--x x --y y --when x<0", "passed over by `when`: 20"),
        ("--x x --y y --model lineer", "did you mean linear?"),
        ("--model spline --period 2", "--period is no option of the model spline"),
        ("--x x --y y --plot out.txt", "--plot"),
        ("--x x --y ref.y --time x --join ref.topic=lab,ref.within=1s", "lab=FILE"),
    ],
)
def test_no_fit_exits_1_with_the_cause(fit, flags, cause):
    done = fit(f"a.csv {flags}", a={"x": X, "y": Y, "temp": Y, "word": "abc"})
    assert done.code == 1
    assert cause in done.err


def test_a_join_finds_the_nearest_row_however_few_it_keeps(fit):
    times = np.arange(0, 19, 0.1)
    tables = {"a": {"t": X + 0.07, "raw": X}, "lab": {"T": times, "CO": times**2}}
    done = fit(
        "a.csv lab.csv --x raw --y ref.co --join ref.topic=lab,ref.within=0.1s,ref.keep=4 --json", **tables
    )
    assert_allclose(done.last["coef"], np.polyfit(X[:19], (X[:19] + 0.1) ** 2, 1)[::-1])
    assert "no joined row near enough in time: 1" in done.err


def test_a_config(fit):
    Path("c.toml").write_text(
        'fit.p = {topic = "p/", model = "polynomial", x = "x", y = "y"}\n'
        'fit.q = {topic = "q/", model = "spline", x = "x", y = "y"}\n'
    )
    assert "--topic" in fit("a.csv --config c.toml", a={"x": X, "y": Y}).err
    assert [r["fit"] for r in fit("a.csv --config c.toml --topic q/1 --json").results] == ["q"]
    assert len(fit("a.csv --config c.toml --fit p --degree 2 --json").last["coef"]) == 3


def test_batches_and_paths_in_json_lines(fit):
    rows = [{"t": 5 * i, "Adc": {"v": Y[5 * i : 5 * i + 5].tolist()}} for i in range(4)]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert_allclose(fit("a.jsonl --y adc.v --sample-rate 1 --origin 0 --json").last["coef"], LINE)
    assert fit("a.jsonl --y adc.v[0] --json").last["n"] == 4


def test_edge_points_of_one_time_are_a_frame(fit):
    x = np.tile(np.linspace(0, 5, 100), 3)
    table = {"t": np.repeat([0, 1, 2], 100), "x": x, "y": 2 + np.resize(NOISE, 300) / 50}
    done = fit("a.csv --model edges --every message --json", a=table)
    assert [(r["t"], r["n"], len(r["lines"])) for r in done.results] == [(i, 100, 1) for i in range(3)]


def test_a_recording_keeps_its_own_clock(fit):
    with Path("a.fitd").open("wb") as file:
        recorder = Recorder(file, {"plant": {"format": "msgpack"}})
        for x, y in zip(X.tolist(), Y.tolist(), strict=True):
            recorder.add(Message(int(x) * 10**9, "plant", [b"oven", msgpack.packb({"y": y})]))
        recorder.add(Message(20 * 10**9, "plant", [b"oven", b"\xc1"]))
    done = fit("a.fitd --y y --time arrival --origin 0 --json")
    assert (done.last["key"], done.last["t"]) == ("oven", 19)
    assert_allclose(done.last["coef"], LINE)
    assert "cut short" in done.err
    assert "could not be used: 1" in done.err


def test_text_stays_text(fit):
    table = {"x": X, "y": -Y, "rig": ["=1+1", "a;@b\x1b"] * 10}
    rows = list(csv.DictReader(io.StringIO(fit("a.csv --by rig --csv", a=table).out)))
    assert [row["key"] for row in rows] == ["'=1+1", r"a;'@b\x1b"]
    assert_allclose(float(rows[0]["coef[x]"]), np.polyfit(X[::2], -Y[::2], 1)[0])
    assert "\x1b" not in fit("a.csv --by rig").out


def test_standard_input():
    command = [sys.executable, "-m", "fitd", "fit", "-", "--json"]
    printed = subprocess.check_output(command, input=b"x,y\n0,1\n1,3\n", timeout=120)
    assert json.loads(printed)["coef"] == [1, 2]
