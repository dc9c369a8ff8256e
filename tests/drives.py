"""A robot that drives through simulated rooms, and how well `edges` follows their walls."""

from collections import Counter
from itertools import pairwise

import numpy as np

import fitd
import rooms
from fitd.models.pose import seen_from

EDGES = {"model": "edges", "ranges": "ranges"}
POSE = ["x", "y", "theta"]


def message(scan, pose=(0, 0, 0), t=0.0):
    step = (scan.angles[-1] - scan.angles[0]) / (len(scan.angles) - 1)
    beams = {"angle_min": float(scan.angles[0]), "angle_increment": float(step), "range_max": 30.0}
    return {"t": t, "ranges": scan.ranges, **beams, **dict(zip(POSE, map(float, pose), strict=True))}


def drive(seed, frames, jitter=0.0, **scanner):
    """Each frame's scan and message. `jitter` is the error of the reported place, and a quarter of it in radians."""
    rng = np.random.default_rng(seed)
    room = rooms.random_room(rng)
    for i in range(frames):
        pose = np.array([0.8 * np.sin(i / 25), 0.5 * np.sin(i / 17), 0.02 * i + 0.3 * np.sin(i / 11)])
        scan = rooms.scan(room, rng, pose, **scanner)
        yield scan, pose, message(scan, pose + jitter * rng.normal(size=3) * [1, 1, 0.25], i / 10)


def chi_square(line, wall):
    along = (wall[1] - wall[0]) / np.linalg.norm(wall[1] - wall[0])
    normal = np.array([along[1], -along[0]])
    normal *= np.sign(normal @ line["normal"])
    error = np.array([np.arcsin(rooms.cross(normal, np.array(line["normal"]))), line["d"] - normal @ wall[0]])
    return error @ np.linalg.solve(line["cov"], error)


def score(seeds, frames, posed=True, **conditions):
    """The shares of walls found, of false lines and of truths in the 95% ellipse, and the id switches.

    A switch is a wall in view in two frames running whose tracked ids have none in common, or an id that
    changes its wall.
    """
    counts = Counter()
    for seed in seeds:
        fit, before, walls_of = fitd.Fit(**EDGES, **({"pose": POSE} if posed else {})), {}, {}
        for scan, pose, sent in drive(seed, frames, **conditions):
            fit.update(sent)
            now, seen = {}, set()
            for line in fit.result().lines:
                if posed:
                    line = seen_from(pose, line)
                wall = scan.wall_under(line["endpoints"])
                seen.add(wall if line["n"] else -1)
                if line["state"] == "tracking":
                    counts.update(lines=1, false=wall < 0)
                    if wall >= 0:
                        now.setdefault(wall, set()).add(line["id"])
                        counts["switches"] += walls_of.get(line["id"], wall) != wall
                        counts["covered"] += chi_square(line, scan.walls[wall]) < 5.991
                        walls_of[line["id"]] = wall
            visible = scan.visible()
            counts.update(walls=len(visible), found=len(seen.intersection(visible)))
            now = {wall: ids for wall, ids in now.items() if wall in visible}
            counts["switches"] += sum(not ids & before.get(wall, ids) for wall, ids in now.items())
            before = now
    return {
        "found": counts["found"] / counts["walls"],
        "false": counts["false"] / counts["lines"],
        "covered": counts["covered"] / (counts["lines"] - counts["false"]),
        "switches": counts["switches"],
    }


def freiburg(folder, frames=None, **options):
    """For each scan, its returns in the fixed frame and the lines that were seen in it."""
    table = np.loadtxt(folder / "lidar_freiburg079.csv", delimiter=",", skiprows=1, max_rows=frames)
    fit = fitd.Fit(**EDGES, angle_min=-np.pi / 2, angle_increment=np.pi / 360, range_max=80, **options)
    for (t, x, y, theta), ranges in zip(table[:, :4], table[:, 4:], strict=True):
        fit.update({"t": t, "x": x, "y": y, "theta": theta, "ranges": ranges})
        place, turn = ([x, y], theta) if options.get("pose") else ([0, 0], 0)
        points = place + ranges[:, None] * rooms.heading(turn + np.pi * (np.arange(360) / 360 - 0.5))
        yield points[ranges < 80], [line for line in fit.result().lines if line["n"]]


def are_near(points, lines, within=0.05):
    ends = np.reshape([line["endpoints"] for line in lines], (-1, 2, 2))
    along, relative = ends[:, 1] - ends[:, 0], points[:, None] - ends[:, 0]
    share = np.clip((relative * along).sum(-1) / (along * along).sum(-1), 0, 1)
    return (np.linalg.norm(relative - share[..., None] * along, axis=-1) < within).any(axis=1)


def ids_kept(frames, length=1.5):
    """Of the long walls that the next scan shows again, the share that has the same id there."""
    kept = []
    for before, after in pairwise(frames):
        for line in before:
            places = np.linspace(*line["endpoints"], 9)
            if np.linalg.norm(places[-1] - places[0]) > length:
                if heirs := [other["id"] for other in after if are_near(places, [other], 0.1).sum() > 4]:
                    kept.append(line["id"] in heirs)
    return np.mean(kept)
