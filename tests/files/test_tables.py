import gzip
import os
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from fitd.files import ReadOptions, open_table

CLEAN = "time,temp (C)\n2024-01-31 08:00:00,20.5\n2024-02-01 13:30:00,-1234.25\n"
ROWS = [
    {"time": np.datetime64("2024-01-31T08:00:00"), "temp (C)": 20.5},
    {"time": np.datetime64("2024-02-01T13:30:00"), "temp (C)": -1234.25},
]


def plain(values):
    cells = values if values.dtype.kind == "M" else values.tolist()
    return [None if cell != cell else cell for cell in cells]


def rows_of(table):
    chunks = ({name: plain(values) for name, values in chunk.items()} for chunk in table.chunks())
    return [
        dict(zip(chunk, row, strict=True)) for chunk in chunks for row in zip(*chunk.values(), strict=True)
    ]


def count(table):
    return sum(len(chunk[table.names[0]]) for chunk in table.chunks())


@pytest.fixture
def table(tmp_path):
    def table(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, ReadOptions(**options))

    return table


@pytest.fixture
def read(table):
    def read(content, **options):
        opened = table(content, **options)
        return rows_of(opened)

    return read


@pytest.fixture
def column(read):
    """The values of cells in a semicolon-separated column."""

    def column(*cells, **options):
        return [row["v"] for row in read("i;v\n" + "".join(f"1;{cell}\n" for cell in cells), **options)]

    return column


SAME_TABLE = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("20.5", '"20,5"').replace("-1234.25", '"-1.234,25"'),
    "thousands": CLEAN.replace("-1234.25", '"-1,234.25"'),
    "typographic minus": CLEAN.replace("-1234", "−1\u202f234"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": CLEAN.replace("5\n", "5,\n"),
    "trailing separator in header only": CLEAN.replace(")\n", "),\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Oven log\n" + CLEAN,
    "padded title": "Oven log,\n,\n" + CLEAN,
    "export details": "Device,Oven\nRate,100\nExported,2024-02-02\n\n" + CLEAN,
    "comments": '# a "log, of an oven\n' + CLEAN.replace("20.5\n", "20.5\n#2024-01-31 09:00:00,99\n"),
    "commented header": "# " + CLEAN,
    "units row": CLEAN.replace(")\n", ")\nUTC,°C\n"),
    "units in cells": CLEAN.replace("5\n", "5 °C\n"),
    "total": CLEAN + "Total,-1213.75",
    "statistics": CLEAN + "\nSumme:,-1213.75\nMittelwert,-606.9\nMax,20.5\n",
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table_saved_another_way(read, content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("t   y\n 0\t1.5\n10  2.5\n", {}, [{"t": 0, "y": 1.5}, {"t": 10, "y": 2.5}]),
        ("Oven temp\n1,5\n2,5\n", {}, [{"Oven temp": 1.5}, {"Oven temp": 2.5}]),
        (",y\n0,5\n", {}, [{"column1": 0, "y": 5}]),
        ("t,400,410\n0,1,2\n", {}, [{"t": 0, "400": 1, "410": 2}]),
        ("s,m\n0,1\n", {}, [{"s": 0, "m": 1}]),
        ('y,note\n1,"a;b\nc"\n2,NA\n', {}, [{"y": 1, "note": "a;b\nc"}, {"y": 2, "note": "NA"}]),
        ("y,host\n1,192.168.100.200\n", {}, [{"y": 1, "host": "192.168.100.200"}]),
        ("y,id\n1,007\n", {"text": ["id"]}, [{"y": 1, "id": "007"}]),
        ("0,1\n2,3\n", {"columns": ["t", "y"]}, [{"t": 0, "y": 1}, {"t": 2, "y": 3}]),
        ("y,y\n2,3\n", {"columns": ["a", "b"]}, [{"a": 2, "b": 3}]),
        ("Clock,Oven\nt,y\n2,3\n", {"header_line": 2}, [{"t": 2, "y": 3}]),
        ("t:y\n2:3\n", {"separator": ":"}, [{"t": 2, "y": 3}]),
        ("t,°C\n2,3\n".encode("utf-16"), {"encoding": "utf-16"}, [{"t": 2, "°C": 3}]),
    ],
)
def test_other_layouts(read, content, options, rows):
    assert read(content, **options) == rows


@pytest.mark.parametrize(
    ("content", "options", "complaint"),
    [
        ("", {}, "is empty"),
        ("t,y\n", {}, "only one line"),
        ('{"t": 0, "y": 1}\n', {}, "--format jsonl"),
        ('[\n{"t": 0},\n{"t": 1},\n]', {"format": "jsonl"}, "a JSON array"),
        ("0,1\n2,3\n", {"columns": ["t"], "separator": ","}, "--columns names 1 columns, but line 1 has 2"),
        ("t,y\n0,1,5\n1,2,5\n", {}, "Decimal commas between commas need quotes"),
        ("t,y\n0,1\n1,2,5\n2,3\n3,4\n", {}, "line 3 has 3 cell(s), but the header has 2"),
        ("t,x,y\n0,1\n1,2,5\n2,3,4\n", {}, "line 2 has 2 cell(s), but the header has 3"),
        ("t,y\n0,about 1\n1,2\n2,3\n", {}, "line 2, column 'y': 'about 1' is not a number"),
        ("t,y\n0,1\n1,2\nTotal,3\n2,3\n", {}, "--skip-bad-rows"),
        ("t,y\n0,1 V\n1,2 V\n2,3 mV\n", {}, "'3 mV' is not a number"),
        ("t,y\n0,1\n1,10²\n2,3\n", {}, "'10²' is not a number"),
        ("Clock,Oven\nt,y\n2,3\n", {}, "--header-line"),
        ("y,y\n2,3\n", {}, "2 columns are named 'y'"),
        ('t,note\n0,a\n1,a\n2,"b\n3,c\n', {}, "line 4 is not valid CSV"),
        ("t,°C\n2,3\n".encode("cp1252"), {}, "--encoding"),
        ("t,y\n2,3\n", {"encoding": "klingon"}, "not a known text encoding"),
        ("t,y\n2,3\n", {"text": ["id"]}, "no column 'id'"),
    ],
)
def test_errors_name_the_cause(read, content, options, complaint):
    with pytest.raises(ValueError, match=re.escape(complaint)):
        read(content, **options)


def test_integers_keep_every_digit(column):
    assert column("1700000000123456789", str(2**64)) == [1700000000123456789, str(2**64)]


def test_cells_without_a_value(column):
    assert column("1", "", "NaN", "n/a", "#DIV/0!", "ERR", empty=["ERR"]) == [1, *[None] * 5]


def test_a_column_that_starts_late_is_still_numbers(column):
    assert column(*[""] * 3000, "2.5")[-1] == 2.5


@pytest.mark.parametrize("count", [400, 300_000])
def test_errors_before_the_first_number_are_empty(table, count):
    chunks = table("i;v\n" + "1;ERR\n" * count + "1;1.234\n1;ERR\n1;2,5\n").chunks()
    assert plain(list(chunks)[-1]["v"][-3:]) == [1234, None, 2.5]


def test_a_word_before_the_numbers_does_not_make_them_text(column):
    cells = ["warming"] * 400 + [f"{i},5" for i in range(9)]
    with pytest.raises(ValueError, match=r"line 2.*'warming'.*--empty"):
        column(*cells)
    assert column(*cells, empty=["warming"])[-1] == 8.5
    assert column("ERROR", "ERROR") == ["ERROR", "ERROR"]


SQUARES = "".join(f"a,{i},{i * i}\n" for i in range(10))


@pytest.mark.parametrize("block", [3, 2**20])
@pytest.mark.parametrize(
    ("rows", "kept", "is_noted"),
    [
        (SQUARES + "Total,,285\n", 10, True),
        (SQUARES + "\n,45,285\n", 10, True),
        (SQUARES + ",45,285\nMean,4.5,28.5\n", 10, True),
        (SQUARES + ",45,285\na,1,1\n", 12, False),
        (SQUARES + "a,45,285\n", 11, False),
        (SQUARES + ",45,286\n", 11, False),
        (SQUARES + "max,9,81\n", 11, False),
        (("a,1,1\n" * 3 + "Total,3,3\n") * 2, 8, False),
        ("min,1,1\nmean,2,3\nmax,3,4\n", 3, False),
    ],
)
def test_totals_are_left_out_and_data_are_not(table, monkeypatch, block, rows, kept, is_noted):
    opened = table("name,x,y\n" + rows)
    monkeypatch.setattr("fitd.files.stream.BLOCK_BYTES", block)
    assert count(opened) == kept
    assert ("totals" in "".join(opened.notes())) == is_noted


def test_other_numbers_settle_the_decimal_mark(column):
    assert column("1.234", "0.5") == [1.234, 0.5]
    assert column(*["1,234"] * 500, "0,5")[0] == 1.234
    assert column("1.234", "0,5") == [1234, 0.5]


def test_an_unsettled_decimal_mark_needs_the_flag(column):
    with pytest.raises(ValueError, match=r"line 2.*'1\.234'.*--decimal"):
        column("1.234", skip_bad_rows=True)
    assert column("1.234", decimal=".") == [1.234]
    assert column("1.234", decimal=",") == [1234]


@pytest.mark.parametrize(
    ("cell", "iso"),
    [
        ("2024-01-31", "2024-01-31"),
        ("2024/1/31 8:05", "2024-01-31T08:05:00"),
        ("31/01/2024 08:05:09", "2024-01-31T08:05:09"),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05:00"),
        ("1/31/24 1:05:09 pm", "2024-01-31T13:05:09"),
        ("01.02.2024 08:05:09,5", "2024-02-01T08:05:09.5"),
        ("2024-02", "2024-02-01"),
        ("Feb 2024", "2024-02-01"),
        ("31-Jan-24", "2024-01-31"),
        ("January 31, 2024", "2024-01-31"),
        ("Wed Jan 31 08:05:09 2024", "2024-01-31T08:05:09"),
        ("Wed, 31 Jan 2024 08:05:09 GMT", "2024-01-31T08:05:09"),
        ("2024-01-31T08:05:09.123456789Z", "2024-01-31T08:05:09.123456789"),
        ("2024-01-31 08:05:09 -0330", "2024-01-31T11:35:09"),
        ("2024-01-31 08:05 UTC+2", "2024-01-31T06:05:00"),
    ],
)
def test_date_spellings(column, cell, iso):
    assert column(cell) == [np.datetime64(iso)]


def test_a_later_row_settles_the_date_order(column):
    assert column(*["01/02/2024"] * 500, "13/02/2024")[0] == np.datetime64("2024-02-01")
    assert column("01/02/2024", "01/13/2024")[0] == np.datetime64("2024-01-02")


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        (["01/02/2024"], "--date-order dmy or --date-order mdy"),
        (["13/02/2024", "02/13/2024"], "not a date in the column's order"),
        (["2024-02-30"], "not a date"),
        (["2024-01-31 25:00"], "no valid time of day"),
        (["2024-01-31 08:00 EST"], "--date-format"),
    ],
)
def test_dates_are_never_guessed(column, cells, complaint):
    with pytest.raises(ValueError, match=complaint):
        column(*cells)


def test_flags_settle_dates(column):
    assert column("01/02/2024", date_order="mdy") == [np.datetime64("2024-01-02")]
    assert column("20240131_0805", date_format="%Y%m%d_%H%M") == [np.datetime64("2024-01-31T08:05:00")]
    assert column("45322.75", serial_dates=["v"]) == [np.datetime64("2024-01-31T18:00:00")]


def test_notes_tell_what_was_left_out(table):
    opened = table("Log\ndate,y\n45322,1 V\n# off\n45323,oops\n45324,3 V\n45325,4 V\n", skip_bad_rows=True)
    assert count(opened) == 3
    notes = "\n".join(opened.notes())
    for part in ("from line 1", "1 comment", "1 bad row(s). The first: line 5", "'V'", "--serial-dates"):
        assert part in notes


def test_memory_does_not_grow_with_the_file(table):
    content = ("t,y\n" + f"1,{'x' * 200}\n" * 200_000).encode()
    tracemalloc.start()
    try:
        assert count(table(content)) == 200_000
        assert tracemalloc.get_traced_memory()[1] < len(content)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("machine_temperature.csv", 22695, [np.datetime64("2013-12-02T21:15:00"), 73.96732207]),
        ("gas_furnace.csv", 296, [-0.109, 53.8]),
        ("imu.csv", 13514, [0, 0.01644619]),
    ],
)
def test_real_files(data_dir, name, rows, first):
    opened = open_table(data_dir / name, ReadOptions())
    assert [values[0] for values in next(opened.chunks()).values()][:2] == first
    assert count(opened) == rows
    assert opened.notes() == []


@pytest.mark.parametrize("late", ["oops", "0,5", "2024-01-31"])
def test_a_late_change_names_its_line(read, late):
    with pytest.raises(ValueError, match=f"line 200004, column 'y': '{late}' is not a number"):
        read("t;y\n# on\n\n" + "1000;0.25\n" * 200_000 + f"1;{late}\n")


def test_ranges_joined_times_and_other_cases(table):
    opened = table("Y,M,D,Day,Clock,r0,r1,junk\n2024,2,29,31.01.2024,08:05:09,1,2,3\n")
    (chunk,) = opened.chunks({"a": ["y", "m", "d"], "b": ["day", "clock"], "r": "R0..r1"})
    assert (chunk["a"][0], chunk["b"][0]) == (
        np.datetime64("2024-02-29"),
        np.datetime64("2024-01-31T08:05:09"),
    )
    assert chunk["r"].tolist() == [[1, 2]]


def test_json_lines_with_types_that_change(read):
    text = '{"t":1700000000123456789,"a":{"x":0.1},"y":NaN}\n\n{"t":2,"y":1}\n{"t":3,"y":"2.5"}\n'
    rows = read(text, format="jsonl")
    assert rows[0] == {"t": 1700000000123456789, "a": {"x": 0.1}, "y": None}
    assert [row["y"] for row in rows] == [None, 1, 2.5]
    with pytest.raises(ValueError, match="line 5"):
        read(text + "{oops\n", format="jsonl")


def test_parquet_and_gzip(tmp_path):
    parquet.write_table(pa.table({"imu": [{"x": 0.5}], "ns": [2**60 + 1]}), tmp_path / "a.parquet")
    (chunk,) = open_table(tmp_path / "a.parquet", ReadOptions()).chunks({"x": "imu.x", "ns": "ns"})
    assert (chunk["x"].tolist(), chunk["ns"].tolist()) == ([0.5], [2**60 + 1])
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert rows_of(open_table(tmp_path / "a.csv.gz", ReadOptions())) == ROWS


def test_a_live_pipe_gives_rows_before_it_ends():
    reader, writer = os.pipe()
    os.write(writer, b"t,y\n0,1\n")
    chunks = open_table(Path(f"/dev/fd/{reader}"), ReadOptions()).chunks()
    assert next(chunks)["y"].tolist() == [1]
    os.write(writer, b"1,2.5\n")
    os.close(writer)
    assert [chunk["y"].tolist() for chunk in chunks] == [[2.5]]
    os.close(reader)


def test_real_files_of_other_shapes(data_dir):
    for path in (data_dir / "nist").glob("*.dat"):
        rows = rows_of(open_table(path, ReadOptions()))
        assert [list(row.values()) for row in rows] == np.loadtxt(path, skiprows=60).tolist()
    rows = rows_of(open_table(path := data_dir / "co2_weekly_mlo.txt", ReadOptions()))
    assert [list(row.values()) for row in rows] == np.loadtxt(path).tolist()
    assert count(open_table(data_dir / "lidar_freiburg079.csv", ReadOptions())) == 800
    chunk = next(open_table(data_dir / "mains.wav", ReadOptions()).chunks())
    assert (list(chunk), chunk["t"][400]) == (["t", "v"], 1)


@pytest.mark.parametrize(
    "content",
    [
        *SAME_TABLE.values(),
        't,note\n0,"a\nb\nc"\n1,""\n2,\n3,"x,""y"""\n',
        "t;y\n0;1,5\n1;\n2;\n3;2\n4;NA\n5;1.234,5\n",
        "t,y\n2024-01-31T08:00Z,1\n,2\n,3\n2024-01-31 09:00,4\n13/02/2024,5\n",
    ],
)
def test_where_blocks_end_makes_no_difference(table, monkeypatch, content):
    expected = rows_of(table(content))
    opened = table(content)
    monkeypatch.setattr("fitd.files.stream.BLOCK_BYTES", 3)
    assert rows_of(opened) == expected


def test_a_float_in_json_does_not_round_the_integers_beside_it(read):
    rows = read('{"t":1700000000123456789}\n{"t":0.5}\n', format="jsonl")
    assert rows == [{"t": 1700000000123456789}, {"t": 0.5}]


def test_floats_are_rounded_correctly(read, column):
    values = (np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)).tolist()
    assert column(*(repr(value).replace(".", ",") for value in values)) == values
    rows = read("".join(f'{{"y":{value!r}}}\n' for value in values), format="jsonl")
    assert [row["y"] for row in rows] == values
