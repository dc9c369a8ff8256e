"""The page in headless Chromium, against a live daemon."""

import os
import shutil
import signal
from contextlib import closing
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from dashboards import FITS, MARKUP, LiveDashboard, feed_rig
from live import LiveDaemon

THREE = {"x": [1, 2, 3], "y": [1, 2, 4]}
CURVE = {"95% of samples", "95% confidence", "samples", "fit", "residual"}


@pytest.fixture(scope="module")
def browser():
    """Its event loop must end before another module's tests start theirs."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--enable-unsafe-swiftshader"]  # WebGL with no graphics card
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def tab(browser):
    """Shared, as loading plotly.js takes a while."""
    return browser.new_page(timezone_id="Asia/Tokyo")


@pytest.fixture
def page(tab):
    """A script's error, a dialog or a breach of the page's policy fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "console": lambda message: "Content Security Policy" in message.text and faults.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def show(page, board, **selection):
    page.goto(f"{board.url}#{urlencode(selection)}")
    expect(page.locator("h1")).to_have_text(f"{selection['fit']} / {selection.get('key', 'rig')}")


def says(page, selector, text):
    """For the long waits, in which `expect` would look only once a second."""
    holds = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
    page.wait_for_function(holds, arg=[selector, text], polling=20)


def traces(page):
    """The main plot's, by name, once it shows the selected key."""
    drawn = """() => {
        const {data, layout} = document.getElementById("fit-plot");
        const wanted = JSON.stringify([...new URLSearchParams(location.hash.slice(1)).values()]);
        return layout?.uirevision === wanted && data.filter(({name}) => name).map(({name, x, y}) => [name, {x, y}]);
    }"""
    return dict(page.wait_for_function(drawn).json_value())


@pytest.mark.parametrize("fit", FITS)
def test_each_model_is_drawn(page, board, fit):
    show(page, board, fit=fit, key="rig")
    drawn, samples = traces(page), board.get("samples", fit=fit)
    if "y" in samples:
        assert drawn.keys() == CURVE
        assert drawn["samples"]["y"] == samples["y"]
    else:
        assert drawn.keys() == ({"points", "tracking"} if fit == "edges" else {"points", "fit"})
        assert drawn["points"]["y"] == [point[1] for point in samples["points"]]
    expect(page.locator("#estimates")).to_contain_text("value" if fit == "spline" else "±")
    expect(page.locator("nav [aria-current]")).to_have_attribute("href", f"#fit={fit}&key=rig")


def test_geometry_has_equal_aspect_and_time_has_local_dates(page, board):
    show(page, board, fit="edges", key="rig")
    traces(page)
    scales = page.evaluate(
        "['xaxis', 'yaxis'].map((name) => document.getElementById('fit-plot')._fullLayout[name]._m)"
    )
    assert scales[0] == pytest.approx(-scales[1], rel=1e-3)
    show(page, board, fit="polynomial", key="rig")
    assert traces(page)["samples"]["x"][0] == "2027-01-15 17:00:00.000"


def test_a_key_is_found_and_followed(page, rig, board):
    rig.send("any/kiln", {"t": 0, "x": 0, "y": 0})
    show(page, board, fit="line", key="rig")
    page.get_by_role("searchbox").fill("KILN")
    expect(page.locator("nav a")).to_have_count(1)
    page.locator("nav a").click()
    expect(page.locator("#state")).to_have_text("warming up")
    assert page.url.endswith("#fit=any&key=any%2Fkiln")
    for t, slope in ((1, "1.30"), (2, "1.35")):
        rig.send("any/kiln", {"t": t, **THREE})
        expect(page.locator("#estimates")).to_contain_text(f"x{slope}")
        board.until(lambda view, t=t: t in view["history"]["t"], "view", fit="any", key="any/kiln")
    expect(page.locator("#history .gtitle")).to_have_text(["constant", "x"])
    page.get_by_role("searchbox").fill("")


def test_markup_stays_text(page, rig, board):
    key = f"markup/{MARKUP}"
    for t in (1, 2):
        rig.send(key, {"t": t, f"{MARKUP}x": THREE["x"], f"{MARKUP}y": THREE["y"]})
        board.until(lambda view, t=t: "history" in view and t in view["history"]["t"], "view", fit="markup")
    show(page, board, fit="markup", key=key)
    expect(page.locator("nav [aria-current]")).to_have_text(key)
    for place, name in ((".xtitle", "x"), (".ytitle", "y")):
        expect(page.locator(f"#fit-plot {place}")).to_contain_text(MARKUP + name)
    expect(page.locator("#history .gtitle").last).to_contain_text(MARKUP)
    expect(page.locator("#estimates")).to_contain_text(MARKUP)
    expect(page.locator("main img, nav img, svg text a")).to_have_count(0)


def test_a_stale_key_looks_stale(page, rig, board):
    rig.send("brief/a", THREE)
    show(page, board, fit="brief", key="brief/a")
    expect(page.locator("#note")).to_contain_text("Stale")
    expect(page.locator("#cards")).to_have_css("filter", "grayscale(1)")
    page.locator("#states [data-state=stale]").click()
    expect(page.locator("nav a")).to_have_text(["brief/astale"])
    page.locator("#states [data-state=stale]").click()


def test_only_an_allowed_site_can_read(browser, rig, board):
    """Each dashboard's JSON page stands for a site, and has the page's own policy lifted."""
    read = "(url) => fetch(url + 'fits').then((answer) => answer.status, () => 'refused')"
    site = board.url.replace("127.0.0.1", "localhost")
    with (
        LiveDashboard(rig.endpoint("control"), "--allow-origin", site) as other,
        browser.new_page(bypass_csp=True) as visitor,
    ):
        visitor.goto(site + "fits")
        assert visitor.evaluate(read, other.url) == 200
        visitor.goto(board.url + "fits")
        assert visitor.evaluate(read, other.url) == "refused"


def test_it_outlasts_either_end_and_a_flood_of_keys(page):
    many = {"model": "polynomial", "topic": "many/", "x": "x", "y": "y", "window": 10}
    daemon = LiveDaemon(
        {"spline": FITS["spline"], "many": many}
    )  # with a spline, its output queues few results
    link, cards = page.locator("#link"), page.locator("#cards")
    with closing(daemon), LiveDashboard(daemon.endpoint("control"), "--timeout", "0.5") as board:
        page.goto(board.url)
        expect(page.locator("#banner")).to_contain_text("Not connected")
        feed_rig(daemon.start(), [0])
        says(page, "h1", "spline / rig")
        expect(link).to_have_text("live")

        board.process.send_signal(signal.SIGSTOP)  # so that it misses results
        try:
            for number in range(10_000):
                daemon.send(f"many/{number}", THREE)
            daemon.until(lambda status: status["counters"]["results"] > 10_000 and status["output"]["stalls"])
        finally:
            board.process.send_signal(signal.SIGCONT)
        says(page, "#states", "10,001 ok")
        expect(page.locator("#states > *")).to_have_count(1)
        expect(page.locator("nav a")).to_have_count(51)
        page.get_by_role("button", name="9,950 more").click()
        expect(page.locator("nav a")).to_have_count(251)
        page.get_by_role("searchbox").fill("9999")
        page.get_by_role("link", name="many/9999").click()
        expect(page.locator("h1")).to_have_text("many / many/9999")

        daemon.stop()
        says(page, "#banner", "out of date")
        expect(cards).to_have_css("filter", "grayscale(1)")
        assert traces(page)["samples"]["y"] == THREE["y"]
        daemon.start().send("many/9999", {"x": 4, "y": 8})
        says(page, "#statistics", "samples4")
        expect(link).to_have_text("live")
        expect(cards).to_have_css("filter", "none")

        assert board.stop() == 0
        says(page, "#banner", "server doesn't answer")
        expect(cards).to_have_css("filter", "grayscale(1)")
        board.start()
        says(page, "#link", "live")
        page.goto("about:blank")
