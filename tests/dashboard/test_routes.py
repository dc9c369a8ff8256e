import socket
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm

from dashboards import FITS, OTHER_SITE, strict_json
from fitd.cli import dashboard, main


def next_event(stream):
    lines = iter(stream.readline, b"")
    kind = next(line for line in lines if line.startswith(b"event: "))
    return kind.split()[1].decode(), strict_json(next(lines).removeprefix(b"data: "))


def test_results_are_the_daemons(rig, board):
    shown = board.get("results", key="rig")
    assert shown["total"] == len(FITS)
    for result in shown["results"]:
        true = rig.result(fit=result["fit"])
        assert (result["status"], result["n"]) == ("ok", true["n"])
        for field in {"coef", "centroid"} & true.keys():
            np.testing.assert_allclose(result[field], true[field], rtol=1e-6)
    (fit,) = board.get("fits", fit="plane")["fits"]
    assert (fit["model"], fit["keys"]) == ("plane", 1)


def test_filters_and_pages(rig, board):
    for number in (10, 9, 2):
        rig.send(f"any/Sorted {number}", {"x": [1, 2, 3], "y": [1, 2, number]})
    rig.send("any/Sorted 1", {"x": 1, "y": 1})
    board.until(lambda answer: answer["total"] == 4, "results", search="sorted ANY")
    answer = board.get("results", search="sorted", status="ok", offset=1, limit=5, fields="n,nothing")
    assert answer["total"] == 3
    assert answer["results"] == [{"fit": "any", "key": f"any/Sorted {number}", "n": 3} for number in (9, 10)]


def test_the_curve_and_bands_agree_with_statsmodels(board):
    view = board.get("view", fit="polynomial")
    samples, curve = board.get("samples", fit="polynomial", key="rig"), view["curve"]

    def terms(t):
        return np.vander(np.subtract(t, samples["t"][-1]), 3)

    fit = sm.OLS(samples["y"], terms(samples["x"])).fit()
    true = fit.get_prediction(terms(curve["x"]))
    np.testing.assert_allclose(curve["y"], true.predicted_mean)
    np.testing.assert_allclose(curve["confidence"], true.conf_int().T)
    np.testing.assert_allclose(curve["prediction"], true.conf_int(obs=True).T)
    np.testing.assert_allclose(view["residuals"], fit.resid, atol=1e-9)


@pytest.mark.parametrize(("fit", "across"), [("line", 1), ("line3", 2), ("plane", 1)])
def test_distances_agree_with_the_singular_values(board, fit, across):
    view = board.get("view", fit=fit)
    points = np.array(view["samples"]["points"])
    least = np.linalg.svd(points - points.mean(axis=0))[1][-across:]
    assert np.linalg.norm(view["residuals"]) == pytest.approx(np.linalg.norm(least))


def test_samples_that_have_faded_are_not_drawn(rig, board):
    rig.send("fading", {"x": list(range(3000)), "y": [0, 1] * 1500})
    view = board.until(lambda view: "curve" in view, "view", fit="fading")
    assert view["samples"]["x"] == list(range(3000 - 58, 3000))  # until the weight is e⁻⁴
    assert view["curve"]["x"][0] == 3000 - 58


def test_the_stream_gives_a_snapshot_then_updates(rig, board):
    rig.send("any/streamed", {"x": 1, "y": 1})
    board.until(lambda answer: answer["total"], "results", key="any/streamed")
    with board.open("stream", search="streamed", status="warming_up", fields="n") as stream:
        kind, event = next_event(stream)
        assert (kind, event["results"]) == ("snapshot", [{"fit": "any", "key": "any/streamed", "n": 1}])
        rig.send("any/streamed", {"x": 2, "y": 1})
        kind, event = next_event(stream)
        assert (kind, event["results"][0]["n"]) == ("update", 2)
        rig.send("any/streamed", {"x": 3, "y": 2})
        assert next_event(stream)[1]["removed"] == [{"fit": "any", "key": "any/streamed"}]


@pytest.mark.parametrize(
    ("path", "parameters", "status", "cause"),
    [
        ("results", {"fti": "a"}, 400, "not 'fti'"),
        ("results", {"limit": "-1"}, 400, "limit is a whole number"),
        ("stream", {"status": "fine"}, 400, "status is one of"),
        ("samples", {"key": "rig"}, 400, "name one fit and key"),
        ("samples", {"fit": "line", "limit": 10**9}, 400, "limit"),
        ("samples", {"fit": "nothing"}, 404, "no such fit"),
        ("results", {"method": "POST"}, 405, "Not Allowed"),
        (
            "results",
            {"headers": {"Origin": "http://other.example"}},
            403,
            "--allow-origin http://other.example",
        ),
        ("results", {"headers": {"Origin": "null"}}, 403, "--allow-origin"),
        ("", {"headers": {"Host": "rebound.example"}}, 403, "--allow-origin http://rebound.example"),
    ],
)
def test_refusals_name_their_cause(board, path, parameters, status, cause):
    with board.open(path, **parameters) as response:
        assert response.status == status
        assert cause in strict_json(response.read())["error"]
        assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize("path", ["results", "stream"])
def test_an_allowed_site_may_read(board, path):
    with board.open(path, {"Origin": OTHER_SITE, "Host": "localhost:1234"}) as response:
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (200, OTHER_SITE)


def test_it_listens_beyond_loopback_only_if_told(capsys):
    assert main(["dashboard", "--host", "0.0.0.0"]) == 1
    assert "--insecure" in capsys.readouterr().err


def test_a_busy_port_that_was_asked_for_is_an_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["dashboard", "--port", str(busy.getsockname()[1])]) == 1
    assert "is in use" in capsys.readouterr().err


def test_a_busy_default_port_gives_way(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        monkeypatch.setattr(dashboard, "_PORT", busy.getsockname()[1])
        with dashboard._listen("127.0.0.1", None, insecure=False) as listener:
            assert listener.getsockname() != busy.getsockname()


def test_it_is_a_client_like_any_other():
    code = "import sys, fitd_dashboard.server; sys.exit('fitd' in sys.modules or 'numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
