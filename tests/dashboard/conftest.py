import pytest

from dashboards import FITS, MARKUP, OTHER_SITE, LiveDashboard, feed_rig
from live import LiveDaemon

LINE = {"model": "polynomial", "x": "x", "y": "y", "window": 10}


@pytest.fixture(scope="session")
def rig():
    """A daemon with every model fitted. Tests add keys of their own under `any/` and `brief/`."""
    others = {
        "any": {**LINE, "topic": "any/"},
        "fading": {"model": "polynomial", "topic": "fading", "x": "x", "y": "y", "half_life": 10},
        "brief": {**LINE, "topic": "brief/", "stale_after": "300ms"},
        "markup": {
            "model": "linear",
            "topic": "markup/",
            "x": [f"`{MARKUP}x`"],
            "y": f"`{MARKUP}y`",
            "window": 10,
        },
    }
    daemon = LiveDaemon(FITS | others)
    try:
        feed_rig(daemon.start(), range(6))
        yield daemon
    finally:
        daemon.close()


@pytest.fixture(scope="session")
def board(rig):
    """It starts after the rig's last sample, so what it shows of those came from `get`."""
    with LiveDashboard(rig.endpoint("control"), "--allow-origin", OTHER_SITE, "--timeout", "20") as dashboard:
        dashboard.until(lambda answer: answer["daemon"]["connected"], "fits")
        yield dashboard
