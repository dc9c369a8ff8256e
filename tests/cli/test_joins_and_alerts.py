"""What the commands make of joins, `when`, alerts and failed fits."""

TREND = {"topic": "s", "model": "polynomial", "y": "y"}
ROWS = {"t": [0, 1, 2, 3], "y": [1, 2, 3, 4]}


def test_send_feeds_a_joined_topic(fitd, daemon, folder):
    live = daemon({"a": {**TREND, "y": "ref.co", "join": {"ref": {"topic": "lab", "within": "1s"}}}})
    control = ("--control", live.endpoint("control"))
    (file := folder / "lab.csv").write_text("t,co\n0,5\n")
    assert "or is 'lab'" in fitd("send", file, "--topic", "lab/2", *control).err
    assert fitd("send", file, *control).code == 0
    live.sent += 1
    live.settle()
    live.send("s", ROWS)
    live.settle()
    status = fitd("status", *control).out
    assert "joined with lab" in status
    assert "2 unmatched" in status
    assert "joined with 'lab'" in fitd("check", live.config).out


def test_status_names_fits_that_need_attention(fitd, daemon):
    curve = {"model": "formula", "formula": "log(-1 - a**2 - t)", "start": {"a": 1}, "window": 9}
    live = daemon(
        {
            "hot": {**TREND, "alert": {"above": 10, "within": "1h"}},
            "never": {**TREND, "when": "y > 100"},
            "lost": {**TREND, **curve},
        }
    )
    live.send("s", ROWS)
    live.until(lambda status: all(status["fits"][name]["troubled_keys"] for name in ("hot", "lost")))
    problems = fitd("status", "--control", live.endpoint("control")).out
    for part in ("hot: 1 of 1 key alerting", "`when` was false for 4 rows", "lost: 1 of 1 key failed"):
        assert part in problems
    live.ask("reset")
    live.until(lambda status: not any(fit["troubled_keys"] for fit in status["fits"].values()))
