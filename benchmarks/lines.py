"""A Huber line through points with 1 cm of noise and 10% clutter, against OpenCV's fitLine."""

import cv2
import numpy as np

from fitd import Fit
from harness import best_seconds, duration, print_head, print_row

NORMAL, DIRECTION, D = np.array([0.6, 0.8]), np.array([-0.8, 0.6]), 2.0


def scene(count):
    rng = np.random.default_rng(0)
    points = np.outer(rng.uniform(-5, 5, count), DIRECTION) + np.outer(rng.normal(D, 0.01, count), NORMAL)
    clutter = rng.random(count) < 0.1
    points[clutter] = D * NORMAL + rng.uniform(-5, 5, (clutter.sum(), 2))
    return points


def miss(direction, point):
    """The furthest that a fit is from the true line, over its 10 m."""
    return abs(NORMAL @ point - D) + 5 * abs(NORMAL @ direction)


def compare(count):
    points, fit = scene(count), Fit(model="line", points="p", loss="huber", window="1 message")
    singles = points.astype(np.float32)

    def with_fitd():
        fit.update({"p": points})
        return fit.result()

    def with_opencv():
        return cv2.fitLine(singles, cv2.DIST_HUBER, 1.345 * 0.01, 0.01, 0.01)  # it must be told the noise

    result = with_fitd()
    misses = miss(result.direction, result.centroid), miss(*with_opencv().reshape(2, 2))
    assert max(misses) < 0.005, misses
    ours, theirs = best_seconds(with_fitd), best_seconds(with_opencv)
    errors = (f"{1000 * each:.2f} mm" for each in misses)
    target = "3x" if count == 1000 else ""
    print_row(f"{count:,}", duration(ours), duration(theirs), f"{theirs / ours:.1f}x", target, *errors)


def main():
    print_head("Points", "fitd", "fitLine", "Ratio", "Target", "fitd's error", "fitLine's error")
    for count in (1000, 10_000, 100_000):
        compare(count)


if __name__ == "__main__":
    main()
