"""What a kernel packs is, byte for byte, what msgpack makes of the ordinary result."""

import msgpack
import numpy as np
import pytest

from fitd.engine.feed import Feed
from fitd.engine.outside import Outside
from fitd.limits import Limits
from fitd.models import parse_fit
from fitd.samples.batch import Batch

POLYNOMIAL = {"model": "polynomial", "degree": 2, "x": "x"}
LINEAR = {"model": "linear", "x": ["x", "z"]}
OPTIONS = [
    POLYNOMIAL,
    POLYNOMIAL | {"window": 3},
    POLYNOMIAL | {"window": 20, "every": 1},
    POLYNOMIAL | {"half_life": 2, "every": 3, "detect_change": "report"},
    POLYNOMIAL | {"degree": "auto", "max_degree": 2},
    POLYNOMIAL | {"x": "t", "window": "9s", "sigma": 0.1, "basis": "legendre"},
    POLYNOMIAL | {"fields": []},
    POLYNOMIAL | {"fields": ["cov", "r2"], "window": 5, "every": 1},
    POLYNOMIAL | {"window": 1000, "min_samples": 10},
    LINEAR | {"method": "tls", "window": 8},
    LINEAR | {"intercept": False, "window": 8},
    LINEAR | {"ridge": 0.1, "every": 1},
]


def stretches(rng):
    """Noisy, exact, flat, at one x, and so large that the statistics overflow."""
    x, z, noise = rng.normal(size=(3, 30))
    yield x, z, 1 + x - x * x + 0.01 * noise
    yield x.round(), z.round(), 2 * x.round()
    yield x, z, 0 * x
    yield 0 * x, 0 * x, noise
    yield 1e-100 * x, z, 1e130 * noise


def published(options, by_kernel):
    sent, clock = [], iter(range(1000))
    outside = Outside(lambda topic, payload: sent.append(payload), lambda *_: None)
    feed = Feed("né", "run", parse_fit({"y": "y", **options}), Limits(max_window_samples=100), outside)
    reader, read = feed.fitting.reporter.reader, []
    reader.fields = lambda *parts, fields=reader.fields: read.append(1) or fields(*parts)
    if not by_kernel:
        feed.fitting.reporter.stencil = None
    for number, columns in enumerate(stretches(np.random.default_rng(8))):
        for x, z, y in np.transpose(columns).tolist():
            record = {"t": next(clock), "x": x, "z": z, "y": y}
            topics = [b"", "ü".encode() * 40, b"%d" % number]
            feed.fitting.ingest(Batch([record] * 3, topics))
            feed.publish(64)
        feed.reset(np.array([1]))
    feed.set_paused(np.array([0]), True, False)
    outside.now += 100
    feed.tick()
    feed.publish(64)
    return sent, len(read)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_same_bytes(options):
    (sent, by_reader), (expected, all_read) = published(options, True), published(options, False)
    results = list(map(msgpack.unpackb, sent))
    assert results == list(map(msgpack.unpackb, expected))
    assert sent == expected == list(map(msgpack.packb, results))
    assert {"warming_up", "paused", "stale"} <= {result["status"] for result in results}
    assert (by_reader < all_read) == (options.get("window") != 3)  # three samples leave no spread
