"""Edges, extracted and tracked, against extraction alone by repeated RANSAC; and how the time grows."""

import sys
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from skimage.measure import LineModelND, ransac

from cases import Case
from drivers import over_sockets, replaced
from fitd import Fit
from harness import Comparison, race

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from drives import EDGES, POSE, drive

RANSAC = "scikit-image `ransac`"


def repeated_ransac(points):
    """Take out the best line of 100 trials, until none has 20 points within 3 cm. Gives their points."""
    lines = []
    while len(points) >= 20:
        _, inliers = ransac(points, LineModelND, 2, 0.03, max_trials=100, rng=0)
        if inliers.sum() < 20:
            break
        lines.append(points[inliers])
        points = points[~inliers]
    return lines


def follower(messages, **options):
    """Each call takes a frame. They go back and forth, so that the motion has no jump."""
    fit, turns = Fit(**options), cycle(messages + messages[-2:0:-1])
    return lambda: (fit.update(next(turns)), fit.result())[1]


def scans(rng, name, options):
    def check(results, found):
        """The peer's longest wall lies on one of fitd's."""
        result, points = results[0], found[0][0]
        assert min(np.median(abs(points @ line["normal"] - line["d"])) for line in result.lines) < 0.05

    frames = list(drive(int(rng.integers(2**31)), 40))
    ours = follower([sent for _, _, sent in frames], **EDGES, **options)
    peers = [partial(repeated_ransac, scan.points) for scan, _, _ in frames[::10]]
    lap = 2 * len(frames) - 2
    mine, peer = race(lambda: [ours() for _ in range(lap)], lambda: [each() for each in peers], check)
    return Comparison(
        f"edges: a 1,081-beam scan, {name}", "`Fit.update`", mine / lap, RANSAC, peer / len(peers), 20
    )


def room(rng, count):
    """Four walls that stop short of the corners, 2 to 5 m from the origin."""
    walls = rng.integers(4, size=count)
    points = (2 + walls + rng.normal(0, 0.005, count) + 1j * rng.uniform(-1.5, 1.5, count)) * 1j**walls
    return {"x": points.real.copy(), "y": points.imag.copy()}


ROOM = Case(
    "edges of a room",
    {"model": "edges", "points": ["x", "y"]},
    room,
    RANSAC,
    lambda x, y: [points.mean(axis=0) for points in repeated_ransac(np.column_stack([x, y]))],
    tolerance=0.01,
    read=lambda result: sorted(line["d"] for line in result.lines),
    read_peer=lambda centres: np.sort(np.abs(centres[:4]).max(axis=1)),
    window=lambda count: {},
)


def image(count, shift, rng):
    """Edges of 100 pixels on a grid, with half a pixel of noise, in no order."""
    edges = np.arange(count // 100)
    side = np.ceil(np.sqrt(len(edges)))
    centres = 150 * (edges % side + 1j * (edges // side)) + shift
    points = (centres[:, None] + np.exp(2.4j * edges)[:, None] * np.arange(-50, 50)).ravel()
    return rng.permutation(np.column_stack([points.real, points.imag]) + rng.normal(0, 0.5, (count, 2)))


def growth(rng, few, many):
    def check(*results):
        for result, count in zip(results, (many, few), strict=True):
            np.testing.assert_allclose(len(result.lines), count / 100, 0.05)

    sides = (
        follower([{"p": image(count, (2 + 1j) * i, rng)} for i in range(4)], model="edges", points="p")
        for count in (many, few)
    )
    large, small = race(*sides, check)
    case = f"edges: a point of {many:,}, on {many // 100:,} lines"
    return Comparison(case, "`Fit.update`", large / many, f"fitd, {few:,} points", small / few)


def compare(rng):
    yield scans(rng, "with a pose", {"pose": POSE, "frame": "sensor"})
    yield scans(rng, "with no pose", {})
    yield from (replaced(ROOM, rng, size) for size in ROOM.sizes)
    yield growth(rng, 10_000, 100_000)
    yield from over_sockets([(ROOM, 1000)], rng)
