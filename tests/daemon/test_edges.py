"""Edges through the daemon."""

import numpy as np

import drives
import fitd
from drives import EDGES, POSE
from fitd.engine.frame_feed import FrameFeed
from fitd.engine.outside import Outside
from fitd.engine.vetting import vet
from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.samples.batch import Batch
from fitd.service.checkpoints import read_checkpoint
from saving import write_checkpoint


def scans(count):
    return [{**sent, "ranges": sent["ranges"].tolist()} for _, _, sent in drives.drive(0, count, beams=361)]


def lines_after(messages, **options):
    fit = fitd.Fit(**options, every="message")
    return [result.lines for sent in messages for result in fit.update(sent)]


def test_every_frame_is_tracked_in_order_whatever_is_published(daemon):
    joined = {
        "join": {"odom": {"topic": "pose", "within": "10ms"}},
        "pose": [f"odom.{name}" for name in POSE],
    }
    fits = {"each": {**joined, "every": "message"}, "rare": {"pose": POSE, "max_rate": 0.01}}
    live = daemon({name: {**EDGES, "topic": "scan", **options} for name, options in fits.items()})
    results, messages = live.subscribe("fit/each/"), scans(60)
    for sent in messages:
        live.send("pose", {name: sent[name] for name in ("t", *POSE)})
        live.send("scan", sent)
    wanted = lines_after(messages, **EDGES, pose=POSE)
    assert live.result(fit="rare")["lines"] == wanted[-1]
    assert [results.next()["lines"] for _ in messages] == wanted


def test_restart_pause_reset_and_silence(daemon):
    live, messages = daemon({"f": {**EDGES, "stale_after": "300ms"}}), scans(6)
    for sent in messages[:4]:
        live.send("a", sent)
    live.settle()
    live.stop()
    wanted = lines_after([*messages[:5], {"ranges": []}], **EDGES)
    assert live.start().result()["status"] == "stale"
    live.ask("pause")
    live.send("a", messages[5])
    assert (live.result()["status"], live.result()["lines"]) == ("paused", wanted[3])
    live.ask("resume")
    results = live.subscribe()
    live.send("a", messages[4])
    live.send("a", {"ranges": []})
    assert (
        results.until(lambda result: result["n"] == 0 and result["status"] == "stale")[-1]["lines"]
        == wanted[5]
    )
    assert live.ask("status")["fits"]["f"]["complaint"] is None
    live.ask("reset")
    assert live.result()["lines"] == []
    live.send("a", {"range": [1.0]})
    assert "no field 'ranges'" in live.settle()["fits"]["f"]["complaint"]


def test_a_large_frame_delays_no_other_key_and_keeps_its_turn(daemon):
    live = daemon({"f": {"model": "edges", "points": ["x", "y"], "every": "message"}})
    results, rng = live.subscribe(), np.random.default_rng(0)
    for key, count in [("large", 100_000), ("large", 0), ("small", 200)]:
        x = np.arange(count) % 1000.0
        y = 50 * (np.arange(count) // 1000) + rng.normal(0, 0.3, count)
        live.send(key, {"x": x.tolist(), "y": y.tolist()})
    assert live.result(key="large")["n"] == 0
    seen = [results.next() for _ in range(3)]
    assert [(r["key"], r["n"], len(r["lines"])) for r in seen] == [
        ("small", 200, 1),
        ("large", 100_000, 100),
        ("large", 0, 0),
    ]


def idle_feed():
    """A feed whose workers never answer."""
    outside = Outside(lambda *frames: None, lambda *words: None, run_job=lambda task, finish: None)
    return FrameFeed("f", "run", parse_fit(EDGES), Limits(), outside)


def newest(feed):
    return next(feed.fitting.current(feed.fitting.live_slots()))[1]


def test_a_backlog_is_bounded_and_saved(monkeypatch, folder):
    monkeypatch.setattr("fitd.engine.frame_feed._BACKLOG", 10_000)
    messages, feed, heir = scans(30), idle_feed(), idle_feed()
    feed.fitting.ingest(Batch(messages, [b""] * 30))
    assert 2.0 < newest(feed)["t"] < 2.9
    write_checkpoint(folder / "saved", {"f": feed.fitting.save()})
    saved = read_checkpoint(folder / "saved")[1]["f"]
    vet("f", heir.model, Limits(), saved)
    heir.restore(saved)
    while heir.has_work:
        heir.publish(64)
    assert newest(heir)["lines"] == lines_after(messages, **EDGES)[-1]
