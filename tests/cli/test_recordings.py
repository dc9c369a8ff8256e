import json
import resource
import signal
import subprocess
import sys
import time

import msgpack
import numpy as np
import pytest
import zmq

from fitd.files.recording import Message, Recorder, Recording
from fitd_client import Sensor
from live import LiveDaemon

START = 1_800_000_000 * 10**9
BY_ARRIVAL = {"model": "polynomial", "y": "y", "time": "arrival"}


@pytest.fixture(scope="module")
def live():
    fits = {
        "trend": {**BY_ARRIVAL, "topic": "s/", "input": "test", "window": "10s"},
        "joined": {
            **BY_ARRIVAL,
            "topic": "s/",
            "input": "test",
            "x": "ref.u",
            "join": {"ref": {"topic": "ref", "within": "1s"}},
        },
        "spaced": {**BY_ARRIVAL, "topic": "j/", "input": "text"},
    }
    live = LiveDaemon(fits)
    live.sections["input.text"] = {"connect": live.endpoint("text"), "format": "json", "framing": "space"}
    try:
        yield live.start()
    finally:
        live.close()


def write(path, messages, inputs=None):
    with path.open("wb") as file:
        recorder = Recorder(file, inputs or {name: {} for _, name, _ in messages})
        for milliseconds, name, frames in messages:
            recorder.add(Message(START + milliseconds * 10**6, name, frames))
        recorder.finish()
    return path


def record(*arguments, **keywords):
    command = [sys.executable, "-m", "fitd", "record", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keywords)


@pytest.mark.parametrize("speed", [[], ["--speed", 4]], ids=["flat out", "paced"])
def test_a_replay_gives_the_fits_of_the_recorded_times(fitd, live, folder, speed):
    u, y = np.random.default_rng(0).normal(size=(2, 100))
    messages = []
    for i in range(100):
        row = {"y": y[i], "seq": i}
        sample = msgpack.packb([row] if i % 30 == 0 else row)
        messages += [(20 * i, "text", [b"ref " + json.dumps({"u": u[i]}).encode()])]
        messages += [(20 * i + 1, "test", [b"unread", b"\x80"]), (20 * i + 1, "test", [b"s/a", b"bad"])]
        messages += [(20 * i + 2, "test", [b"s/a", sample, b"ignored"])] * (1 + (i == 50))
        messages += [(20 * i + 3, "text", [b"j/a " + json.dumps({"y": y[i]}).encode()])]
    path = write(folder / "r", [*messages, (2000, "text", [b"other {}"])])
    live.ask("reset")
    before, began = live.counters(), time.monotonic()
    ran = fitd("send", path, "--control", live.endpoint("control"), *speed)
    assert (ran.code, ran.out[:17]) == (0, "sent 501 messages"), ran.err
    assert "left out 1 message" in ran.err
    assert not speed or time.monotonic() - began >= 0.5
    assert live.settle(before["messages"] + 501)["counters"]["duplicates"] == before["duplicates"] + 1
    found = {each["fit"]: each for each in live.ask("get")["results"] if each["key"].endswith("/a")}
    t = np.arange(-99, 1) * 0.02
    for name, x in ("trend", t), ("spaced", t), ("joined", u):
        assert found[name]["n"] == 100
        np.testing.assert_allclose(found[name]["coef"], np.polyfit(x, y, 1)[::-1], atol=1e-6)
    assert found["trend"]["t"] == pytest.approx(1_800_000_001.982, abs=1e-6)


def test_what_cannot_be_replayed_sends_nothing(fitd, live, folder):
    control, before = ["--control", live.endpoint("control")], live.counters()["messages"]
    path = write(folder / "r", [(0, "test", [b"s/a", b"{}"])], {"test": {"format": "json"}})
    assert "recorded with format = 'json'" in fitd("send", path, *control).err
    assert "--topic: is for tables" in fitd("send", path, "--topic", "x", *control).err
    path = write(folder / "r", [(0, "input", [b"s/a", b"\x80"])] * 9)
    assert "choose test or text with --input" in fitd("send", path, *control).err
    path.write_bytes(path.read_bytes()[:-20] + b"?" + path.read_bytes()[-19:])
    assert "after message 8" in fitd("send", path, "--input", "test", *control).err
    assert live.counters()["messages"] == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_it_records_beside_the_daemon(live, folder, how):
    before, began, path = live.counters()["messages"], time.time_ns(), folder / "r"
    sent = [[b'j/b {"y": %d}' % i] for i in range(50)]
    with Sensor(bind=live.endpoint("text"), lossless=True, timeout=30) as sensor:
        sensor.wait_for_subscriber("j/", 30)
        with record(path, "--control", live.endpoint("control")) as recorder:
            try:
                sensor.wait_for_subscriber("a topic that only the recorder takes", 30)
                for frames in sent:
                    sensor.send_frames(frames)
                live.until(lambda _: path.exists() and len(list(Recording(path))) == 50)
            finally:
                recorder.send_signal(how)
            out, err = recorder.communicate(timeout=30)
        assert live.settle(before + 50)["counters"]["messages"] == before + 50
    recording = Recording(path)
    assert [message.frames for message in recording] == sent
    assert all(began < message.arrival_ns < time.time_ns() for message in recording)
    assert recording.inputs == {"text": {"format": "json", "framing": "space", "sequence": "seq"}}
    assert "can't record input 'test': a push socket" in err
    if how == signal.SIGKILL:
        assert "cut short" in recording.notes()[0]
    else:
        assert (recorder.returncode, out, recording.notes()) == (0, f"recorded 50 messages in {path}\n", [])


def test_a_recording_of_a_replay_is_the_same(fitd, folder):
    messages = [(i, "input", [b"ab"[i % 2 :][:1], b"%d" % i]) for i in range(30_000)]
    path, where = write(folder / "r", messages), f"ipc://{folder}/s"
    with record(
        folder / "again", "--bind", where, "--topic", "a", "--count", 15_000, "--seconds", 30
    ) as recorder:
        assert fitd("send", path, "--connect", where, "--timeout", 10).out.startswith("sent 15,000")
        recorder.communicate(timeout=30)
    again, first = (
        [(each.arrival_ns, each.topic_and_payload()) for each in Recording(file)]
        for file in (folder / "again", path)
    )
    assert again == first[::2]


def test_a_full_disk_leaves_a_file_that_reads(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    where = f"ipc://{folder}/s"
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.linger = 0
        push.connect(where)
        for _ in range(100):
            push.send(bytes(range(1, 201)))
        with record(
            folder / "r", "--bind", where, "--socket", "pull", "--seconds", 20, preexec_fn=limit
        ) as ran:
            assert f"can't write {folder}/r: File too large" in ran.communicate(timeout=30)[1]
    assert (ran.returncode, len(list(Recording(folder / "r")))) == (1, 21)


def test_refusals_touch_no_file(fitd, live, folder):
    path, where = folder / "r", f"ipc://{folder}/s"
    assert "give --connect or --bind" in fitd("record", path, "--timeout", 0.05).err
    assert (
        "--socket pull --bind"
        in fitd("record", path, "--control", live.endpoint("control"), "--input", "test").err
    )
    assert "the path is in use" in fitd("record", path, "--bind", live.endpoint("in")).err
    assert not path.exists()
    path.write_text("precious")
    assert "--force" in fitd("record", path, "--connect", where).err
    assert path.read_text() == "precious"
    assert "nothing came" in fitd("record", path, "--connect", where, "--force", "--seconds", 0.01).err
    assert list(Recording(path)) == []


def test_a_sender_that_needs_keys_is_named(fitd, folder):
    public, secret = zmq.curve_keypair()
    where, path = f"ipc://{folder}/s", folder / "r"
    with zmq.Context() as context, context.socket(zmq.PUB) as sender:
        sender.curve_publickey, sender.curve_secretkey, sender.curve_server = public, secret, True
        sender.bind(where)
        ran = fitd("record", path, "--connect", where, "--seconds", 1)
    assert ran.code == 1
    assert "needs keys" in ran.err


def test_listening_beyond_this_machine_needs_a_flag(fitd, folder, monkeypatch):
    monkeypatch.setattr("fitd.cli.listening.open_link", None)  # so that a failure here binds nothing
    assert "--insecure" in fitd("record", folder / "r", "--bind", "tcp://*:*").err
