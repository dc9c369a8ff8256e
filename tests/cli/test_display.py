import io

import pytest
from rich.console import Console

from fitd.cli.board import Board
from fitd.cli.discovery import End, other_end
from fitd.cli.summary import one_line
from fitd.cli.text import estimate
from fitd_client import Result


def result(key="a", status="ok", **fields):
    header = {"fit": "oven", "key": key, "run": "r", "t": 1.5, "n": 9, "status": status, "ok": status == "ok"}
    return Result(header | fields)


def screen(*results):
    board = Board()
    for each in results:
        board.add(each)
    console = Console(file=io.StringIO(), width=80, height=24)
    console.print(board.render(80, 24))
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (20.123456, 0.0123, "20.123 ± 0.012"),
        (1.23456e-9, 2e-12, "1.2346e-09 ± 2e-12"),
        (2.0, 1e-16, "2"),
        (2.5, None, "2.5"),
        (None, None, "-"),
    ],
)
def test_an_estimate_has_the_digits_that_its_error_allows(value, stderr, text):
    assert estimate(value, stderr) == text


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"coef": [1.5, 2.0], "names": ["1", "x"], "stderr": [0.1, None]}, "1: 1.50 ± 0.10  x: 2"),
        ({"angle": 0.5, "d": 2.0, "cov": [[1e-4, 0], [0, 0.04]]}, "angle: 0.500 ± 0.010  d: 2.00 ± 0.20"),
        ({"coef": None, "names": ["1"], "stderr": None, "status": "warming_up"}, "n=9"),
        ({"coef": [[1.0], [2.0]], "value": 3.0, "local": {}}, "coef: 2 items  value: 3"),
        ({"lines": [{"id": 1}], "events": ["change"]}, "[change]  lines: 1 item"),
        ({"coef": None, "names": ["a"], "n_eff": 9.0, "status": "failed"}, "n=9"),
        ({"coef": [1.0, 2.0, 0.0], "degree": 1, "value": 1.0}, "n=9  degree: 1  c0: 1  c1: 2"),
        ({"coef": [1.0, 2.0], "value": 7.0}, "value: 7  c0: 1  c1: 2"),
        ({"coef": [1.0], "alerting": True, "time_to_limit": 600.0}, "[alerting]  limit in 10 min  c0: 1"),
        ({"value": 1.0, "alerting": True, "time_to_limit": 0.0}, "[alerting]  limit reached  value: 1"),
    ],
)
def test_any_model_has_a_line(fields, text):
    assert one_line(result(**fields)).endswith(text)


def test_ten_thousand_keys_fit_the_screen_with_trouble_in_view():
    keys = [result(f"plant/hall-west/line-{i}/temperature/{i}", coef=[1.23456] * 9) for i in range(10_000)]
    lines = screen(*keys, result("zz", "stale")).splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert lines[0].startswith("10,001 keys: 10,000 ok, 1 stale")
    assert "zz" in lines[-2]
    assert "9,981 more" in lines[-1]


def test_a_few_keys_show_every_coefficient():
    assert "c8: 1.23456" in screen(result(coef=[1.23456] * 9))


def test_removed_keys_and_earlier_runs_leave_the_screen():
    assert screen(result("a"), result("b"), result("a", "removed")).startswith("1 key:")
    assert screen(result("a"), result("b", run="next")).startswith("1 key:")


def test_names_stay_text():
    odd = result("[red]\x1b[2J\n", coef=[1.0], names=["[/b]:smile:"])
    for text in (screen(odd), one_line(odd)):
        assert r"[red]\x1b[2J\n" in text
        assert "[/b]:smile:" in text


@pytest.mark.parametrize(
    ("bind", "connect", "control", "end"),
    [
        (["tcp://*:7"], [], "ipc://c", End(connect="tcp://127.0.0.1:7")),
        (["ipc://out", "tcp://0.0.0.0:7"], [], "tcp://plant:8", End(connect="tcp://plant:7")),
        (["tcp://*:7", "ipc://out"], [], "ipc://c", End(connect="ipc://out")),
        ([], ["ipc://out"], "ipc://c", End(bind="ipc://out")),
    ],
)
def test_the_other_end_of_a_daemons_socket(bind, connect, control, end):
    assert other_end({"bind": bind, "connect": connect}, control) == end


def test_an_alerting_key_stays_in_view():
    assert "zz" in screen(*(result(f"k{i}") for i in range(50)), result("zz", alerting=True))
