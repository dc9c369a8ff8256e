import json
import time

import msgpack
import pytest
import zmq

FITS = {"oven": {"topic": "oven", "model": "polynomial", "degree": 1, "x": "x", "y": "y"}}


@pytest.fixture
def send(fitd, folder):
    """Sends a file's text to a bare socket, and adds the messages to the command's outcome."""
    with zmq.Context() as context, context.socket(zmq.PULL) as receiver:
        receiver.bind(endpoint := f"ipc://{folder}/in")

        def send(text, *flags):
            (path := folder / "oven.csv").write_text(text)
            done = fitd("send", path, "--connect", endpoint, "--socket", "push", *flags)
            done.messages = []
            while receiver.poll(50):
                topic, payload = receiver.recv_multipart()
                done.messages.append((topic.decode(), msgpack.unpackb(payload)))
            return done

        yield send


def test_a_message_a_row(send):
    done = send("Time,Gyro X (deg/s),ns\n31.01.2024 08:00,,1700000000123456789\n")
    assert done.messages == [
        ("oven", {"Time": "2024-01-31T08:00:00", "Gyro X (deg/s)": None, "ns": 1700000000123456789})
    ]
    assert "sent 1 row " in done.out


def test_it_reads_what_fit_reads(send):
    assert send("0,1\n").messages == [("oven", {"column1": 0, "column2": 1})]
    ids = [fields["id"] for _, fields in send("id,y\n007,1\n7,1\n,1\nTotal,3\n").messages]
    assert list(map(repr, ids)) == ["'007'", "7", "None"]
    done = send("at,y\n23:59:59,1\n00:00:00,2\n", "--time", "at", "--speed", 100)
    assert [fields["at"] for _, fields in done.messages] == [86399, 86400]


def test_batches_are_columns(send):
    done = send("x,y\n0,1\n2,3\n4,5\n", "--batch", 2, "--topic", "a")
    assert done.messages == [("a", {"x": [0, 2], "y": [1, 3]}), ("a", {"x": [4], "y": [5]})]


def test_a_bad_row_stops_it_before_anything_is_sent(send):
    text = "x,y\n0,1\n2,3\n4,oops\n"
    done = send(text)
    assert (done.code, done.messages) == (1, [])
    assert "line 4" in done.err
    done = send(text, "--skip-bad-rows")
    assert len(done.messages) == 2
    assert "skipped 1 bad row" in done.err


@pytest.mark.parametrize(
    ("times", "flags"),
    [
        (["100", "50", "", "120"], []),
        (["2024-01-31 08:00:00", "2024-01-31 08:00:20"], []),
        (["1700000000000", "1700000020000"], ["--time-unit", "ms"]),
    ],
)
def test_keeps_the_files_pace(send, times, flags):
    began = time.monotonic()
    done = send("at,y\n" + "".join(f"{t},1\n" for t in times), "--time", "at", "--speed", 100, *flags)
    assert 0.2 <= time.monotonic() - began < 5
    assert len(done.messages) == len(times)


def test_pacing_needs_a_usable_time(send):
    assert "--time: " in send("x,y\n0,1\n", "--speed", 2).err
    assert "--time-unit" in send("t,y\n1700000000000,1\n", "--speed", 2).err


def test_gives_up_when_nobody_subscribes(fitd, folder):
    (path := folder / "oven.csv").write_text("x,y\n0,1\n")
    done = fitd("send", path, "--bind", f"ipc://{folder}/in", "--timeout", 0.05)
    assert done.code == 1
    assert "no subscriber came" in done.err


def test_finds_the_daemons_input_and_loses_nothing(fitd, daemon, folder, monkeypatch):
    live = daemon(FITS, sections={"input.second": {"connect": f"ipc://{folder}/second", "socket": "sub"}})
    monkeypatch.setenv("FITD_CONTROL", live.endpoint("control"))
    (path := folder / "oven.csv").write_text("x,y\n" + "".join(f"{i},{1 + 2 * i}\n" for i in range(10_000)))
    assert "choose test or second with --input" in fitd("send", path).err
    assert "starts with 'oven'" in fitd("send", path, "--input", "test", "--topic", "fridge").err

    assert fitd("send", path, "--input", "second").code == 0
    assert fitd("send", path, "--socket", "push", "--batch", 100).code == 0
    live.settle(10_100)
    result = json.loads(fitd("get", "--json").out)
    assert result["n"] == 20_000
    assert result["coef"] == pytest.approx([1, 2])


def test_gathers_columns_joins_times_and_sets_fields(send):
    flags = ["--gather", "ranges=r0..r1", "--set", "a=-1.5", "--time", "y", "--time", "m"]
    done = send("y,m,r0,r1\n2024,2,0.5,\n", *flags)
    fields = {"y": 2024, "m": 2, "t": "2024-02-01T00:00:00", "ranges": [0.5, None], "a": -1.5}
    assert done.messages == [("oven", fields)]
