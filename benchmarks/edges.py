"""Edges, extracted and tracked through `Fit`, against repeated RANSAC; and how the time grows."""

import sys
from itertools import cycle
from pathlib import Path

import numpy as np
from skimage.measure import LineModelND, ransac

import fitd
from fitd.models import parse_fit
from harness import best_seconds, duration, print_head, print_row

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from drives import EDGES, POSE, drive


def repeated_ransac(points, rng):
    """Take out the best line of 100 trials, until none has 20 points within 3 cm."""
    lines = []
    while len(points) >= 20:
        line, inliers = ransac(points, LineModelND, 2, 0.03, max_trials=100, rng=rng)
        if inliers.sum() < 20:
            break
        lines.append(line)
        points = points[~inliers]
    return lines


def seconds_a_frame(fit, messages):
    """The messages go back and forth, so that the motion has no jump."""
    turns = cycle(messages + messages[-2:0:-1])
    return best_seconds(lambda: (fit.update(next(turns)), fit.result()))


def scans():
    frames = list(drive(0, 40))
    rng = np.random.default_rng(0)
    theirs = np.mean([best_seconds(lambda s=s: repeated_ransac(s.points, rng)) for s, _, _ in frames[::10]])
    print_head("A 1,081-beam scan", "fitd", "scikit-image RANSAC", "Ratio")
    for name, options in [("with a pose", {"pose": POSE}), ("without", {})]:
        ours = seconds_a_frame(fitd.Fit(**EDGES, **options), [sent for _, _, sent in frames])
        print_row(name, duration(ours), duration(theirs), f"{theirs / ours:.0f}x")


def image(count, shift, rng):
    """Edges of 100 pixels on a grid, with half a pixel of noise, in no order."""
    edges = np.arange(count // 100)
    side = np.ceil(np.sqrt(len(edges)))
    centres = 150 * (edges % side + 1j * (edges // side)) + shift
    points = (centres[:, None] + np.exp(2.4j * edges)[:, None] * np.arange(-50, 50)).ravel()
    return rng.permutation(np.column_stack([points.real, points.imag]) + rng.normal(0, 0.5, (count, 2)))


def clouds():
    rng = np.random.default_rng(0)
    print_head("Edge points", "Lines", "A frame", "A point", "Tracking alone")
    for count in (1_000, 10_000, 100_000):
        frames = [image(count, (2 + 1j) * i, rng) for i in range(4)]
        fit = fitd.Fit(model="edges", points="p")
        whole = seconds_a_frame(fit, [{"p": points} for points in frames])
        row = duration(whole), duration(whole / count), duration(tracking_alone(frames))
        print_row(f"{count:,}", sum(line["n"] > 0 for line in fit.result().lines), *row)


def tracking_alone(frames):
    model = parse_fit({"model": "edges", "points": "p"})
    found, tracker = list(map(model.finder(), frames)), model.tracker()
    turns = cycle(found + found[-2:0:-1])
    return best_seconds(lambda: tracker.step(next(turns), 0.0, [], 0))


if __name__ == "__main__":
    scans()
    clouds()
