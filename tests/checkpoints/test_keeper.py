"""When checkpoints are written, and what becomes of damaged ones."""

import asyncio
import resource
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import pytest

from fitd.cli import main
from fitd.service.checkpoints import Draft, read_checkpoint
from fitd.service.keeper import Keeper
from live import toml
from saving import open_engine, receive, write_checkpoint

TREND = {"model": "polynomial", "y": "y", "window": 50}


@pytest.fixture
def start(folder, monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)  # a lock lasts as long as the process
    sections = {"input.a": {"bind": "ipc://a"}, "state": {"dir": "state"}, "fit.f": TREND, "fit.g": TREND}
    (folder / "fitd.toml").write_text(toml(sections))

    def start():
        keeper = Keeper(engine := open_engine(folder / "fitd.toml"))
        keeper.restore()
        return engine, keeper

    return start


async def add_and_save(engine, keeper, *times):
    for t in times:
        receive(engine, [("a", {"t": t, "y": t})])
        await keeper.save()


def counts(engine):
    return [feed.fitting.windows.store.keys["accepted"].sum() for feed in engine.feeds.values()]


def cut(file):
    file.write_bytes(file.read_bytes()[:-9])


def misplace_rows(file):
    fits = read_checkpoint(file)[1]
    fits["g"]["windows"]["rows_expired"][0] = 10**9
    write_checkpoint(file, fits)


@pytest.mark.parametrize("damage", [cut, misplace_rows, lambda file: file.write_bytes(b"")])
async def test_a_damaged_file_gives_way_to_the_one_before(start, folder, damage):
    await add_and_save(*start(), 0, 1)
    file, damaged = folder / "state" / "checkpoint", []
    for _ in range(2):
        damage(file)
        damaged.append(file.read_bytes())
        engine, keeper = start()
        assert counts(engine) == [1, 1]
        assert "set aside" in keeper.status()["checkpoint_complaint"]
        await add_and_save(engine, keeper, 1)
    assert sorted(path.read_bytes() for path in file.parent.glob("damaged-*")) == sorted(damaged)


async def test_a_death_between_the_renames_leaves_the_one_before(start, folder):
    await add_and_save(*start(), 0, 1)
    (folder / "state" / "checkpoint").rename(folder / "state" / "checkpoint.new")
    engine, keeper = start()
    assert (counts(engine), keeper.status()["checkpoint_complaint"]) == ([1, 1], None)


async def test_a_later_format_stops_the_start(start, folder):
    start()
    body = b"fitd checkpoint 99\n"
    (folder / "state" / "checkpoint").write_bytes(body + zlib.crc32(body).to_bytes(4))
    with pytest.raises(ValueError, match="later fitd"):
        start()


async def test_silence_bad_messages_and_a_restart_are_no_change(start, folder):
    engine, keeper = start()
    await add_and_save(engine, keeper, 0)
    receive(engine, [("a", {"z": 1}), ("a", "text"), ("a", {"t": float("nan"), "y": 1})])
    engine.outside.now += 100
    engine.tick()
    engine.publish(64)
    assert engine.status()["fits"]["f"]["stale_keys"] == 1
    await keeper.save()
    await start()[1].save()
    assert [path.name for path in (folder / "state").iterdir()] == ["checkpoint"]
    del engine.feeds["g"]
    await keeper.save()
    assert list(read_checkpoint(folder / "state" / "checkpoint")[1]) == ["f"]


async def test_samples_and_a_cancelled_request_during_a_write(start, monkeypatch):
    engine, keeper = start()
    writing, go_on, add = threading.Event(), threading.Event(), Draft.add
    monkeypatch.setattr(Draft, "add", lambda *given: (writing.set(), go_on.wait(30), add(*given)))
    first = asyncio.ensure_future(add_and_save(engine, keeper, 0))
    await asyncio.to_thread(writing.wait, 30)
    first.cancel()
    receive(engine, [("a", {"t": 1, "y": 1})])
    go_on.set()
    await keeper.save()
    assert counts(start()[0]) == [2, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_without_room_is_reported_and_recovers(daemon, capsys):
    live = daemon({"f": {**TREND, "window": 5000}})
    command, unlimited = ["checkpoint", "--control", live.endpoint("control")], resource.RLIM_INFINITY
    resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (50_000, unlimited))
    live.send("a", {"t": list(range(5000)), "y": [1] * 5000})
    live.settle()
    assert main(command) == 1
    assert "can't save a checkpoint" in capsys.readouterr().err
    live.send("a", {"t": 5000, "y": 1})
    assert live.result()["t"] == 5000
    assert "can't save" in live.ask("status")["checkpoint_complaint"]
    resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert main(command) == 0
    assert live.ask("status")["checkpoint_complaint"] is None
    assert [path.name for path in (live.folder / "state").iterdir()] == ["checkpoint"]


def test_a_few_kills():
    script = Path(__file__).parents[2] / "benchmarks" / "kills.py"
    run = subprocess.run([sys.executable, script, "4"], capture_output=True, text=True, timeout=300)
    assert "Every restart opened a whole checkpoint" in run.stdout, run.stderr
