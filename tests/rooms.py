"""A lidar in a simulated room, with known truth. Lengths are in metres."""

from typing import NamedTuple

import numpy as np


class Room(NamedTuple):
    walls: np.ndarray  # k × 2 ends × 2
    discs: np.ndarray  # x, y and radius of each round occluder: legs, bins, people


class Scan(NamedTuple):
    angles: np.ndarray
    ranges: np.ndarray  # inf for no return
    wall: np.ndarray  # the wall that each beam hit, or -1
    walls: np.ndarray  # the room's walls in the sensor's frame

    @property
    def points(self):
        """The valid returns in beam order, in the sensor's frame."""
        valid = np.isfinite(self.ranges)
        return self.ranges[valid, None] * heading(self.angles[valid])

    def visible(self, length=0.5, beams=10):
        """The walls of which a stretch over `length` is in view, with at least `beams` returns."""
        found = []
        for wall in range(len(self.walls)):
            hits = np.flatnonzero(self.wall == wall)
            for run in np.split(hits, np.flatnonzero(np.diff(hits) > 3) + 1):
                points = self.ranges[run, None] * heading(self.angles[run])
                if len(run) >= beams and np.hypot(*(points[-1] - points[0])) > length:
                    found.append(wall)
                    break
        return found

    def wall_under(self, endpoints, within=0.08):
        """The wall on which a segment lies, or -1."""
        start, along = self.walls[:, 0], self.walls[:, 1] - self.walls[:, 0]
        relative = np.asarray(endpoints)[:, None] - start
        share = np.clip((relative * along).sum(-1) / (along * along).sum(-1), 0, 1)
        distance = np.linalg.norm(relative - share[..., None] * along, axis=-1).max(0)
        return int(distance.argmin()) if distance.min() < within else -1


def heading(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def polygon(corners):
    corners = np.asarray(corners, float)
    return np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)


def random_room(rng, discs=6):
    """An L-shaped room with a cut corner, a cabinet and round occluders. Within 1 m of the origin is free."""
    east, north, west, south = rng.uniform(3.5, 6, 4)
    x, y, cut = rng.uniform(1.2, 2.5, 3)
    outline = [(east, -south), (east, y), (x, y), (x, north), (-west, north)]
    outline += [(-west, cut - south), (cut - west, -south)]
    turns = rng.uniform(0, np.pi) + np.arange(4) * np.pi / 2
    cabinet = 2.5 * heading(rng.uniform(1.9, 3.1)) + 0.6 * heading(turns)
    centres = rng.uniform(1.4, 3.2, (discs, 1)) * heading(rng.uniform(-np.pi, np.pi, discs))
    walls = np.concatenate([polygon(outline), polygon(cabinet)])
    return Room(walls, np.column_stack([centres, rng.uniform(0.02, 0.2, discs)]))


def seen_from(pose, points):
    x, y, turn = pose
    return (points - [x, y]) @ np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])


def _to_walls(beams, walls):
    start, along = walls[:, 0], walls[:, 1] - walls[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        slant = cross(beams[:, None], along)
        ranges, share = cross(start, along) / slant, cross(start, beams[:, None]) / slant
    return np.where((ranges > 0) & (share >= 0) & (share <= 1), ranges, np.inf)


def _to_discs(beams, centres, radii):
    depth = radii**2 - cross(beams[:, None], centres) ** 2
    ranges = beams @ centres.T - np.sqrt(np.abs(depth))
    return np.where((depth > 0) & (ranges > 0), ranges, np.inf)


def scan(room, rng, pose=(0, 0, 0), beams=1081, field=1.5 * np.pi, noise=0.01, clutter=0.02, dropped=0.01):
    """`noise` is along the beam. A share `clutter` of the beams returns early, and `dropped` not at all."""
    angles = np.linspace(-field / 2, field / 2, beams, endpoint=field < 2 * np.pi)
    walls, rays = seen_from(pose, room.walls), heading(angles)
    centres = seen_from(pose, room.discs[:, :2])
    reach = np.hstack([_to_walls(rays, walls), _to_discs(rays, centres, room.discs[:, 2])])
    ranges, wall = reach.min(1) + rng.normal(0, noise, beams), reach.argmin(1)
    early = rng.random(beams) < clutter
    ranges[early] *= rng.uniform(0.1, 0.95, early.sum())
    ranges[rng.random(beams) < dropped] = np.inf
    wall[early | (wall >= len(walls)) | np.isinf(ranges)] = -1
    return Scan(angles, ranges, wall, walls)
