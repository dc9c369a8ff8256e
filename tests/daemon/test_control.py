import msgpack
import numpy as np
import statsmodels.api as sm

LINE = {"model": "polynomial", "degree": 1, "x": "x", "y": "y"}


def test_predict_agrees_with_statsmodels(daemon):
    live = daemon({"f": {"model": "linear", "x": ["a", "b"], "y": "y"}})
    a, b, y = np.random.default_rng(1).normal(size=(3, 12))
    live.send("k", {"a": a.tolist(), "b": b.tolist(), "y": y.tolist()})
    live.settle()
    reply = live.ask("predict", fit="f", key="k", x=[[1, 2], [0, -3]], level=0.9)
    wanted = sm.OLS(y, np.c_[np.ones(12), a, b]).fit().get_prediction([[1, 1, 2], [1, 0, -3]])
    np.testing.assert_allclose(reply["y"], wanted.predicted_mean, 1e-12)
    np.testing.assert_allclose(reply["confidence"], wanted.conf_int(alpha=0.1), 1e-10)
    np.testing.assert_allclose(reply["prediction"], wanted.conf_int(obs=True, alpha=0.1), 1e-10)


def test_reset_pause_and_resume_touch_only_what_they_name(daemon):
    live = daemon({"f": LINE})

    def state_after_samples(*keys):
        for key in keys:
            live.send(key, {"x": [0, 1, 2], "y": [1, 3, 5]})
        return {r["key"]: (r["status"], r["n"]) for r in live.results()}

    state_after_samples("a", "b")
    assert live.ask("pause", key="a") == {"ok": True, "keys": 1}
    assert state_after_samples("a", "b") == {"a": ("paused", 3), "b": ("ok", 6)}
    live.ask("pause", fit="f")
    assert state_after_samples("b", "c") == {"a": ("paused", 3), "b": ("paused", 6), "c": ("paused", 0)}
    assert live.counters()["ignored"] == 9
    live.ask("resume")
    results = live.subscribe("fit/f/b/")
    live.ask("reset", fit="f", key="b")
    assert results.until(lambda result: result["n"] == 0)[-1]["events"] == ["reset"]
    assert state_after_samples("a", "c") == {"a": ("ok", 6), "b": ("warming_up", 0), "c": ("ok", 3)}


def test_bad_requests_get_an_error_that_names_the_cause(daemon):
    live = daemon({"oven": LINE})
    live.send("a", {"x": 0, "y": 1})
    live.send("b", {"x": [0, 1, 2], "y": 1})
    live.settle()
    for op, arguments, cause in [
        ([[1]], {}, "needs an op as text"),
        ("stats", {}, "did you mean status?"),
        ("get", {"fit": "ovne"}, "did you mean oven?"),
        ("get", {"fit": 3}, "fit: should be a string, not 3"),
        ("reset", {"keys": "a"}, "did you mean key?"),
        ("reset", {"key": "z"}, "the keys include 'a', 'b'"),
        ("predict", {"fit": "oven", "x": [1]}, "name one fit and key"),
        ("predict", {"key": "a", "x": [1]}, "the fit is warming_up"),
        ("predict", {"key": "b"}, "x: missing"),
    ]:
        reply = live.ask(op, **arguments)
        assert not reply["ok"]
        assert cause in reply["error"]
    live.control.send(b"status")
    assert "one msgpack map" in msgpack.unpackb(live.control.recv())["error"]
    assert len(live.results()) == 2
