"""Follow one key's lines from frame to frame.

Each frame has a common motion, which takes the tracks to its segments. Without a pose, the tracks make that
motion, and are expected to make it again. With one they stay, and the motion is the pose's error.
"""

from typing import Any, Self

import numpy as np

from fitd.models.edges.extraction import Segments
from fitd.models.edges.lines import Lines, Motion
from fitd.models.edges.matching import Match, Scene, assign, match, movers, refine
from fitd.models.edges.pose_error import PoseError
from fitd.models.edges.tracks import Findings, Tracks
from fitd.numerics.compiler import Floats, Ints

_FINEST, _WIDEST = 5e-4, 0.12  # of the reach: the least noise that gates assume, and a jolt of the sensor
_JOLTED = 0.7  # a smaller share of matched length calls for the wide search
_MOMENTUM = 0.95  # of the last motion. A motion that no line shows must die away
_SCALARS = ("frames", "time", "pose", "points", "noise", "_doubt", "_blind")


class Tracker:
    def __init__(self, coast: float, by_time: bool, is_scan: bool) -> None:
        self._coast, self._by_time, self._is_scan = coast, by_time, is_scan
        self.frames = self.points = 0
        self.time = self.noise = 0.0
        self.pose: list[float] = []
        self.tracks = Tracks()
        self._velocity = Motion()
        self._doubt = 0.0  # how far the common motion has lately been from its forecast
        self._blind = 0  # frames since any track was seen
        self._pose_error = PoseError()

    def step(self, segments: Segments, time: float, pose: list[float], points: int) -> None:
        self.tracks.age(abs(time - self.time) if self._by_time else 1)
        self.frames, self._blind = self.frames + 1, self._blind + 1
        self.time, self.pose, self.points, self.noise = time, pose, points, float(segments.noise)
        if not pose:
            self.tracks.move(self._velocity)
        if len(segments.count):
            self._take(Findings.of(segments, Motion(pose[2], complex(*pose[:2])) if pose else Motion()))
        self.tracks.prune(self._coast)

    def _take(self, found: Findings) -> None:
        scene, is_new = self._scene(found.lines), np.ones(len(found.n), np.bool_)
        if self.tracks:
            is_new[self._follow(found, scene)] = False
        else:
            self._velocity, self._blind = Motion(), 0
        if is_new.any():
            self.tracks.start(found.take(np.flatnonzero(is_new)), scene, self._pose_error.variances()[0])

    def _scene(self, found: Lines) -> Scene:
        weights = found.half / found.half.sum()
        pivot = complex(*self.pose[:2]) if self.pose or self._is_scan else complex(weights @ found.centre)
        reach = float(np.sqrt(weights @ (np.abs(found.centre - pivot) ** 2 + found.half**2)))
        return Scene(pivot, reach, max(self.noise, _FINEST * reach))

    def _follow(self, found: Findings, scene: Scene) -> Ints:
        """Update the tracks that this frame shows, and return the segments that went to them."""
        lines = self.tracks.lines
        doubt = min((scene.noise + 2 * self._doubt) * self._blind, _WIDEST * scene.reach)
        best = _search(lines, found.lines, scene, doubt)
        owners, chosen, spans = assign(best, lines, found.lines, self.tracks.ranks)
        moved, to = movers(best, lines, found.lines, scene, self.tracks.just_lost(owners))
        owners, chosen = np.append(owners, moved), np.append(chosen, to)
        spans = np.append(spans, np.zeros(len(moved), np.bool_))
        if len(owners):
            found = found.take(chosen)
            pieces = found.lines.facing(lines.normal[owners])
            motion, cov = refine(lines.take(owners), pieces, scene, best.motion, doubt)
            (self._stay if self.pose else self._move)(owners, pieces, scene, motion, cov)
            self.tracks.note_seen(owners, found, spans)
            self._doubt += 0.2 * (float(np.linalg.norm(scene.vector(motion))) - self._doubt)
            self._blind = 0
        return chosen

    def _move(self, owners: Ints, pieces: Lines, scene: Scene, motion: Motion, cov: Floats) -> None:
        self.tracks.move(motion)
        self.tracks.share(scene, cov, self.tracks.correct(owners, pieces, scene, np.zeros((3, 3))))
        velocity = scene.vector(self._velocity) + scene.vector(motion) / self._blind
        self._velocity = scene.motion(_MOMENTUM * velocity)

    def _stay(self, owners: Ints, pieces: Lines, scene: Scene, motion: Motion, cov: Floats) -> None:
        before = self._pose_error.variances()[0]
        self._pose_error.learn(scene.vector(motion), cov, scene.noise)
        jitter, drift = self._pose_error.variances()
        self.tracks.loosen(scene, drift, np.maximum(jitter - before, 0))
        self.tracks.correct(owners, pieces, scene, jitter)

    def save(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in _SCALARS},
            "tracks": self.tracks.save(),
            "velocity": [self._velocity.turn, self._velocity.shift.real, self._velocity.shift.imag],
            "pose_error": [self._pose_error.sums, self._pose_error.last],
        }

    def restore(self, saved: dict[str, Any]) -> Self:
        for name in _SCALARS:
            setattr(self, name, saved[name])
        self.tracks.restore(saved["tracks"])
        self._velocity = Motion(saved["velocity"][0], complex(*saved["velocity"][1:]))
        self._pose_error.sums, self._pose_error.last = saved["pose_error"]
        return self


def _search(tracks: Lines, found: Lines, scene: Scene, doubt: float) -> Match:
    near = match(tracks, found, scene, doubt)
    if near.share >= _JOLTED:
        return near
    wide = match(tracks, found, scene, _WIDEST * scene.reach)
    return wide if wide.share > 1.2 * near.share + 0.05 else near
