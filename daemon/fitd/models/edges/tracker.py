"""Follow lines from frame to frame, with a Kalman filter on each one's (angle, offset); see `lines`.

Without a pose, all tracks first move by the frame's common motion. With one they stay, and that motion is the
pose's error. A track whose innovations keep one sign is moving by itself, and gains the variance to follow.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from fitd.models.base import Fields
from fitd.models.edges.extraction import Segments
from fitd.models.edges.lines import (
    Lines,
    Motion,
    Points,
    as_points,
    diagonal,
    inverse,
    misfit,
    slide,
    spread,
    times,
)
from fitd.models.edges.matching import GATE, Match, Scene, assign, firsts, innovation, match, solve_motion
from fitd.models.edges.pose_error import PoseError
from fitd.numerics.compiler import Floats, Ints

_CONFIRMED = 3  # frames in a row that make a tentative track a tracking one
_FINEST, _WIDEST = 5e-4, 0.12  # of the reach: the least noise that gates assume, and a jolt of the sensor
_JOLTED = 0.7  # a smaller share of matched length calls for the wide search
_MOMENTUM = 0.95  # of the last motion. A motion that no line shows must die away
_BIAS_GAIN = 0.3
_SHRINK = 0.01  # a frame, of the extent that a track remembers but doesn't show

_TRACK = np.dtype(
    [
        ("centre", np.complex128),
        ("normal", np.complex128),
        ("half", np.float64),  # of all that it has been seen to cover, lately
        ("cov", np.float64, (2, 2)),
        ("shared", np.float64, (2, 2)),  # more covariance, which all tracks have from the last motion
        ("seen", np.float64, 3),  # the ends and the centroid when it was last seen, as places along it
        ("bias", np.float64, 2),  # the running mean of its innovations
        ("rms", np.float64),
        ("unseen", np.float64),  # frames or seconds
        ("id", np.int64),
        ("hits", np.int64),
        ("n", np.int64),
    ]
)
_SCALARS = ("frames", "time", "pose", "points", "noise", "_next_id", "_doubt", "_blind")


class _Findings(NamedTuple):
    """A frame's segments, in the tracks' frame."""

    lines: Lines
    centroid: Points
    n: Ints
    rms: Floats

    def take(self, chosen: Ints) -> "_Findings":
        return _Findings(self.lines.take(chosen), self.centroid[chosen], self.n[chosen], self.rms[chosen])


class Tracker:
    def __init__(self, coast: float, by_time: bool, is_scan: bool) -> None:
        self._coast, self._by_time, self._is_scan = coast, by_time, is_scan
        self.frames = self.points = 0
        self.time = self.noise = 0.0
        self.pose: list[float] = []
        self._tracks = np.zeros(0, _TRACK)
        self._next_id = 1
        self._velocity = Motion()
        self._doubt = 0.0  # how far the common motion has lately been from its forecast
        self._blind = 0  # frames since any track was seen
        self._pose_error = PoseError()

    def step(self, segments: Segments, time: float, pose: list[float], points: int) -> None:
        tracks = self._tracks
        tracks["n"] = 0
        tracks["unseen"] += abs(time - self.time) if self._by_time else 1
        self.frames, self._blind = self.frames + 1, self._blind + 1
        self.time, self.pose, self.points, self.noise = time, pose, points, float(segments.noise)
        self._move(self._velocity)
        if len(segments.count):
            place = Motion(pose[2], complex(*pose[:2])) if pose else Motion()
            lines, centroids = Lines.of(segments).moved(place), place.of(as_points(segments.centroid))
            found, scene = _Findings(lines, centroids, segments.count, segments.rms), self._scene(lines)
            taken = self._follow(found, scene) if len(tracks) else np.empty(0, np.int64)
            if len(taken) < len(centroids):
                self._start(found.take(np.delete(np.arange(len(centroids)), taken)), scene)
        tracks = self._tracks
        may_coast = (tracks["hits"] >= _CONFIRMED) & (tracks["unseen"] <= self._coast * (1 + 1e-6))
        self._tracks = tracks[(tracks["n"] > 0) | may_coast]

    def lines(self) -> list[Fields]:
        tracks, lines = self._tracks, self._lines()
        low, high, middle = tracks["seen"].T
        centroids = lines.slid(middle).centre.tolist()
        lines = lines._replace(half=(high - low) / 2, cov=lines.cov + tracks["shared"]).slid((low + high) / 2)
        rest = tracks[["id", "n", "hits", "rms"]].tolist()
        return [
            {"id": name, "state": _state(n, hits), "n": n, **line, "centroid": [at.real, at.imag], "rms": rms}
            for line, at, (name, n, hits, rms) in zip(lines.fields(), centroids, rest, strict=True)
        ]

    def _lines(self) -> Lines:
        return Lines(*(self._tracks[name] for name in Lines._fields))

    def _scene(self, found: Lines) -> Scene:
        weights = found.half / found.half.sum()
        pivot = complex(*self.pose[:2]) if self.pose or self._is_scan else complex(weights @ found.centre)
        reach = float(np.sqrt(weights @ (np.abs(found.centre - pivot) ** 2 + found.half**2)))
        return Scene(pivot, reach, max(self.noise, _FINEST * reach))

    def _move(self, motion: Motion) -> None:
        self._tracks["centre"], self._tracks["normal"] = self._lines().moved(motion)[:2]

    def _follow(self, found: _Findings, scene: Scene) -> Ints:
        """Update the tracks that this frame shows, and return the segments that went to them."""
        tracks = self._tracks
        doubt = min((scene.noise + 2 * self._doubt) * self._blind, _WIDEST * scene.reach)
        best = self._search(found.lines, scene, doubt)
        rank = tracks["id"] + self._next_id * (tracks["hits"] < _CONFIRMED)
        pairs, spanning = assign(best, self._lines(), found.lines, rank)
        if not len(pairs.track):
            return pairs.segment
        pieces = found.lines.take(pairs.segment).facing(tracks["normal"][pairs.track])
        if self.pose:
            noise = self._allow_for_pose(pairs.track, pieces, scene, best.motion, doubt)
            self._correct(pairs.track, pieces, noise, scene)
        else:
            motion_cov = self._follow_motion(pairs.track, pieces, scene, best.motion, doubt)
            kept = self._correct(pairs.track, pieces, np.zeros((3, 3)), scene)
            tracks["shared"] = spread(kept @ self._lines().sensitivity(scene.pivot, scene.reach), motion_cov)
        self._note_seen(pairs.track, found.take(pairs.segment), np.isin(pairs.segment, spanning))
        self._blind = 0
        return pairs.segment

    def _search(self, found: Lines, scene: Scene, doubt: float) -> Match:
        best = match(self._lines(), found, scene, doubt)
        if best.share < _JOLTED:
            wide = match(self._lines(), found, scene, _WIDEST * scene.reach)
            if wide.share > 1.2 * best.share + 0.05:
                return wide
        return best

    def _refine(
        self, owners: Ints, pieces: Lines, scene: Scene, motion: Motion, doubt: float
    ) -> tuple[Motion, Floats]:
        """The common motion and its covariance, now that the pairs are known."""
        lines = self._lines().take(owners).moved(motion)
        errors, along = innovation(lines, pieces)
        lines = lines.slid(along)
        slopes, weights = lines.sensitivity(scene.pivot, scene.reach), inverse(lines.cov + pieces.cov)
        step, cov = solve_motion(slopes, weights, errors, doubt)
        weights /= np.maximum(misfit(errors - slopes @ step, weights) / GATE, 1)[:, None, None]
        step, cov = solve_motion(slopes, weights, errors, doubt)
        motion = motion.then(scene.motion(step))
        self._doubt += 0.2 * (float(np.linalg.norm(_as_vector(motion, scene))) - self._doubt)
        return motion, cov

    def _follow_motion(
        self, owners: Ints, pieces: Lines, scene: Scene, rough: Motion, doubt: float
    ) -> Floats:
        motion, cov = self._refine(owners, pieces, scene, rough, doubt)
        self._move(motion)
        surprise = _as_vector(motion, scene) / self._blind
        self._velocity = scene.motion(_MOMENTUM * (_as_vector(self._velocity, scene) + surprise))
        return cov

    def _allow_for_pose(
        self, owners: Ints, pieces: Lines, scene: Scene, rough: Motion, doubt: float
    ) -> Floats:
        """Let the tracks drift with the pose, and return the covariance of its jitter."""
        motion, cov = self._refine(owners, pieces, scene, rough, doubt)
        self._pose_error.learn(_as_vector(motion, scene), cov, scene.noise)
        jitter, drift = self._pose_error.variances()
        self._tracks["cov"] += spread(self._lines().sensitivity(scene.pivot, scene.reach), drift)
        return jitter

    def _correct(self, owners: Ints, pieces: Lines, jitter: Floats, scene: Scene) -> Floats:
        """One Kalman update a track, from all its pieces. Returns the share of each one's error that stays."""
        tracks, (seen, group) = self._tracks, np.unique(owners, return_inverse=True)
        errors, noise = _pool(self._lines().take(owners), pieces, group, len(seen))
        lines = self._lines().take(seen)
        noise += spread(lines.sensitivity(scene.pivot, scene.reach), jitter)
        bias = tracks["bias"][seen] * (1 - _BIAS_GAIN) + errors * _BIAS_GAIN
        is_moving = misfit(bias, inverse(lines.cov + noise)) > GATE * _BIAS_GAIN / (2 - _BIAS_GAIN)
        cov = lines.cov + diagonal(*(np.maximum(bias**2, errors**2) * is_moving[:, None]).T)
        gain = cov @ inverse(cov + noise)
        turn, shift = times(gain, errors).T
        kept = np.tile(np.eye(2), (len(tracks), 1, 1))
        kept[seen] -= gain
        tracks["bias"][seen] = bias
        tracks["cov"][seen] = spread(kept[seen], cov) + spread(gain, noise)
        tracks["centre"][seen] += shift * lines.normal
        tracks["normal"][seen] *= np.exp(1j * turn)
        return kept

    def _note_seen(self, owners: Ints, found: _Findings, spans: Any) -> None:
        """A track doesn't grow by a segment that spans a neighbour too, so they can part again."""
        tracks, order = self._tracks, np.argsort(owners, kind="stable")
        starts = firsts(owners[order], np.zeros(len(order)))
        seen, lines, pieces = owners[order][starts], self._lines().take(owners), found.lines
        along, middles = lines.local(pieces.centre).imag, lines.local(found.centroid).imag
        ends = np.column_stack([pieces.half - along, pieces.half + along, spans])
        back, ahead, is_shared = np.maximum.reduceat(ends[order], starts).T
        sums = np.column_stack([np.ones(len(along)), middles, found.rms**2]) * found.n[:, None]
        n, middle, squares = np.add.reduceat(sums[order], starts).T
        tracks["n"][seen], tracks["rms"][seen], tracks["unseen"][seen] = n, np.sqrt(squares / n), 0
        tracks["hits"][seen] += 1
        tracks["seen"][seen] = np.column_stack([-back, ahead, middle / n])
        free = is_shared == 0
        self._grow(seen[free], back[free], ahead[free])

    def _grow(self, chosen: Ints, back: Floats, ahead: Floats) -> None:
        tracks = self._tracks
        half = tracks["half"][chosen]
        back, ahead = (np.maximum(end, half + _SHRINK * (end - half)) for end in (back, ahead))
        along = (ahead - back) / 2
        lines = self._lines().take(chosen).slid(along)
        tracks["centre"][chosen], tracks["cov"][chosen] = lines.centre, lines.cov
        tracks["shared"][chosen] = slide(tracks["shared"][chosen], along)
        tracks["half"][chosen] = (back + ahead) / 2
        tracks["seen"][chosen] -= along[:, None]
        tracks["bias"][chosen, 1] -= along * tracks["bias"][chosen, 0]

    def _start(self, found: _Findings, scene: Scene) -> None:
        new, lines = np.zeros(len(found.n), _TRACK), found.lines.facing(found.lines.centre)  # d ≥ 0
        new["centre"], new["normal"], new["half"], new["cov"] = lines
        new["cov"] += spread(lines.sensitivity(scene.pivot, scene.reach), self._pose_error.variances()[0])
        new["seen"] = np.column_stack([-lines.half, lines.half, lines.local(found.centroid).imag])
        new["n"], new["rms"], new["hits"] = found.n, found.rms, 1
        new["id"] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        self._tracks = np.concatenate([self._tracks, new])

    def save(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in _SCALARS},
            "tracks": {name: self._tracks[name].copy() for name in _TRACK.names or ()},
            "velocity": [self._velocity.turn, self._velocity.shift.real, self._velocity.shift.imag],
            "pose_error": [self._pose_error.sums, self._pose_error.last],
        }

    def restore(self, saved: dict[str, Any]) -> Self:
        for name in _SCALARS:
            setattr(self, name, saved[name])
        self._tracks = np.zeros(len(saved["tracks"]["id"]), _TRACK)
        for name, column in saved["tracks"].items():
            self._tracks[name] = column
        self._velocity = Motion(saved["velocity"][0], complex(*saved["velocity"][1:]))
        self._pose_error.sums, self._pose_error.last = saved["pose_error"]
        return self


def _pool(lines: Lines, pieces: Lines, group: Ints, groups: int) -> tuple[Floats, Floats]:
    """Each track's one innovation at its own centre, from all its pieces, and that one's covariance."""
    errors, along = innovation(lines, pieces)
    errors[:, 1] += along * errors[:, 0]
    weights = inverse(slide(pieces.cov, -along))
    total, pull = np.zeros((groups, 2, 2)), np.zeros((groups, 2))
    np.add.at(total, group, weights)
    np.add.at(pull, group, times(weights, errors))
    cov = inverse(total)
    return times(cov, pull), cov


def _as_vector(motion: Motion, scene: Scene) -> Floats:
    shift = motion.of(scene.pivot) - scene.pivot
    return np.array([shift.real, shift.imag, motion.turn * scene.reach])


def _state(points: int, hits: int) -> str:
    return "coasting" if not points else "tracking" if hits >= _CONFIRMED else "tentative"
