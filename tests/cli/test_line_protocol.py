"""`fitd watch --line-protocol`, read back by the rules of InfluxDB's reference."""

import json
import re
import time
from contextlib import closing
from urllib.parse import unquote

import pytest

from fitd.cli.line_protocol import points
from live import LiveDaemon

EPOCH = 1_800_000_000
KEYS = [
    "a",
    "",
    "a b,c=d",
    'q"',
    "end\\",
    "x\\,y",
    "two\nfitd v=1",
    "\t\r\0",
    "50%",
    "%5C",
    "Öfen/温度\u2028",
]
POINT = re.compile(r"(\w+)((?:,\w+=(?:\\[ ,=]|[^\\ ,=])+)+) (.+) (\d+)")


def parse(line):
    measurement, tags, fields, stamp = POINT.fullmatch(line).groups()
    tags = (tag.split("=", 1) for tag in re.split(r"(?<!\\),", tags)[1:])
    tags = {name: unquote(text.replace("\\", "")) for name, text in tags}
    fields = {name: json.loads(text) for name, text in (field.split("=") for field in fields.split(","))}
    return measurement, tags, fields, int(stamp)


@pytest.fixture(scope="module")
def live():
    fits = {
        "trend": {"model": "polynomial", "y": "y"},
        "edges": {"model": "edges", "topic": "camera", "points": "p"},
    }
    with closing(LiveDaemon(fits)) as live:
        live.start()
        for key in KEYS:
            live.send(key, {"t": [EPOCH, EPOCH + 1, EPOCH + 2.1], "y": [1, 3, 5.2]})
        for frame in range(4):
            live.send("camera", {"t": EPOCH + frame, "p": [[x, 50 + x % 2 / 10] for x in range(100)]})
        live.settle()
        yield live


def watch(fitd, live, fit):
    run = fitd("watch", fit, "--line-protocol", "--seconds", 0.2, "--control", live.endpoint("control"))
    return [parse(line) for line in run.out.splitlines()]


def test_any_key_stays_text_and_lists_are_numbered(fitd, live):
    found = {tags.get("key", ""): rest for _, tags, *rest in watch(fitd, live, "trend")}
    assert set(found) - {"camera"} == set(KEYS)
    fields, stamp = found["a"]
    assert (stamp, fields["status"], fields["ok"]) == (1_800_000_002_100_000_000, "ok", True)
    assert [fields["coef_0"], fields["coef_1"]] == live.result(fit="trend", key="a")["coef"]


def test_each_edge_is_a_point(fitd, live):
    *_, (_, _, frame, _), (measurement, tags, edge, stamp) = watch(fitd, live, "edges")
    assert (measurement, tags["id"], stamp) == ("fitd_lines", "1", (EPOCH + 3) * 10**9)
    assert (frame["n"], edge["state"], edge["d"]) == (100, "tracking", pytest.approx(50.05, abs=0.01))


def point(**fields):
    result = {"fit": "f", "key": "k", "model": "linear", "t": EPOCH, "status": "ok", "ok": True, "events": []}
    (line,) = points(result | fields)
    return parse(line)[2:]


def test_nil_is_left_out():
    fields, _ = point(stderr=[None, 1e-20], value=None, events=["reset", "change"])
    assert fields == {"t": EPOCH, "status": "ok", "ok": True, "events": "reset change", "stderr_1": 1e-20}


def test_a_spline_leaves_out_its_pieces():
    assert set(point(model="spline", breaks=[0, 1], coef=[[1]], value=1)[0]) == {"t", "status", "ok", "value"}


@pytest.mark.parametrize("t", [None, -5.0, 12.5, 1e11])
def test_a_time_that_is_no_date_gives_way_to_the_clock(t):
    before = time.time_ns()
    fields, stamp = point(t=t)
    assert before <= stamp <= time.time_ns()
    assert fields.get("t") == t


def test_a_stale_result_does_not_overwrite_the_last_fresh_one():
    assert point(status="stale", ok=False, value=1) == ({"status": "stale", "ok": False}, EPOCH * 10**9 + 1)
