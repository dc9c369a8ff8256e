"""The tracked lines of one key, with a Kalman filter on each one's (angle, offset); see `lines`.

A track whose innovations keep one sign is moving by itself, and gains the variance to follow.
"""

from typing import Any, NamedTuple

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
from fitd.models.edges.matching import GATE, Mask, Scene, firsts, innovation
from fitd.numerics.compiler import Floats, Ints

_CONFIRMED = 3  # frames in a row that make a tentative track a tracking one
_BIAS_GAIN = 0.3
_CALMING = 0.7  # a frame, of the variance of a track's own steps
_LASTING = 0.008  # of a segment's variance: what no averaging removes, such as the pull of a corner's points
_SHRINK = 0.01  # a frame, of the extent that a track remembers but doesn't show

_TRACK = np.dtype(
    [
        ("centre", np.complex128),
        ("normal", np.complex128),
        ("half", np.float64),  # of all that it has been seen to cover, lately
        ("cov", np.float64, (2, 2)),
        ("shared", np.float64, (2, 2)),  # more covariance, which all tracks have from the last motion
        ("lasting", np.float64, (2, 2)),  # and the error that comes again in each frame
        ("seen", np.float64, 3),  # the ends and the centroid when it was last seen, as places along it
        ("bias", np.float64, 2),  # the running mean of its innovations
        ("wander", np.float64, 2),  # the variances of its own step in a frame
        ("rms", np.float64),
        ("unseen", np.float64),  # frames or seconds
        ("id", np.int64),
        ("hits", np.int64),
        ("n", np.int64),
        ("last_n", np.int64),
    ]
)


class Findings(NamedTuple):
    """A frame's segments, in the tracks' frame."""

    lines: Lines
    centroid: Points
    n: Ints
    rms: Floats

    @classmethod
    def of(cls, segments: Segments, place: Motion) -> "Findings":
        centroids = place.of(as_points(segments.centroid))
        return cls(Lines.of(segments).moved(place), centroids, segments.count, segments.rms)

    def take(self, chosen: Ints) -> "Findings":
        return Findings(self.lines.take(chosen), self.centroid[chosen], self.n[chosen], self.rms[chosen])


class Tracks:
    def __init__(self) -> None:
        self._table = np.zeros(0, _TRACK)
        self._next_id = 1

    def __len__(self) -> int:
        return len(self._table)

    @property
    def lines(self) -> Lines:
        table = self._table
        return Lines(table["centre"], table["normal"], table["half"], table["cov"])

    @property
    def ranks(self) -> Floats:
        """Those that were tracking, then coasting, then tentative; and of each, the oldest first."""
        table = self._table
        standing = 2 * (table["hits"] < _CONFIRMED) + (table["last_n"] == 0)
        return np.asarray(table["id"] + self._next_id * standing)

    def just_lost(self, seen: Ints) -> Mask:
        """Which tracks the last frame showed, other than these."""
        lost: Mask = self._table["last_n"] > 0
        lost[seen] = False
        return lost

    def age(self, passed: float) -> None:
        table = self._table
        table["last_n"], table["n"] = table["n"], 0
        table["unseen"] += passed
        table["wander"] *= _CALMING
        table["cov"] += diagonal(*table["wander"].T)

    def prune(self, coast: float) -> None:
        table = self._table
        keep = (table["n"] > 0) | ((table["hits"] >= _CONFIRMED) & (table["unseen"] <= coast * (1 + 1e-5)))
        if not keep.all():
            self._table = table[keep]

    def move(self, motion: Motion) -> None:
        self._table["centre"], self._table["normal"] = self.lines.moved(motion)[:2]

    def loosen(self, scene: Scene, drift: Floats, overlooked: Floats) -> None:
        """By a frame's drift of the pose, and by jitter that the frames so far were not known to have."""
        motion_cov = drift + overlooked / self._table["hits"][:, None, None]
        self._table["cov"] += spread(self.lines.sensitivity(scene.pivot, scene.reach), motion_cov)

    def share(self, scene: Scene, motion_cov: Floats, kept: Floats) -> None:
        """The error of a motion that all have made. It stays out of the filter, as the next motion absorbs it."""
        self._table["shared"] = spread(kept @ self.lines.sensitivity(scene.pivot, scene.reach), motion_cov)

    def correct(self, owners: Ints, pieces: Lines, scene: Scene, jitter: Floats) -> Floats:
        """One Kalman update a track, from all its pieces. Returns the share of each one's error that stays."""
        table, (seen, group) = self._table, np.unique(owners, return_inverse=True)
        errors, noise = _pool(self.lines.take(owners), pieces, group, len(seen))
        lines = self.lines.take(seen)
        table["lasting"][seen] += 0.2 * (_LASTING * noise - table["lasting"][seen])
        noise += spread(lines.sensitivity(scene.pivot, scene.reach), jitter)
        bias = table["bias"][seen] * (1 - _BIAS_GAIN) + errors * _BIAS_GAIN
        is_moving = misfit(bias, inverse(lines.cov + noise)) > GATE * _BIAS_GAIN / (2 - _BIAS_GAIN)
        steps = np.maximum(bias**2, errors**2) * is_moving[:, None]
        cov = lines.cov + diagonal(*steps.T)
        gain = cov @ inverse(cov + noise)
        turn, shift = times(gain, errors).T
        kept = np.tile(np.eye(2), (len(table), 1, 1))
        kept[seen] -= gain
        table["bias"][seen] = bias * ~is_moving[:, None]
        table["wander"][seen] += steps
        table["cov"][seen] = spread(kept[seen], cov) + spread(gain, noise)
        table["centre"][seen] += shift * lines.normal
        table["normal"][seen] *= np.exp(1j * turn)
        return kept

    def note_seen(self, owners: Ints, found: Findings, spans: Mask) -> None:
        """A track doesn't grow by a segment that spans a neighbour too, so they can part again."""
        table, order = self._table, np.argsort(owners, kind="stable")
        starts = firsts(owners[order], np.zeros(len(order)))
        seen, lines, pieces = owners[order][starts], self.lines.take(owners), found.lines
        along, middles = lines.local(pieces.centre).imag, lines.local(found.centroid).imag
        ends = np.column_stack([pieces.half - along, pieces.half + along, spans])
        back, ahead, is_shared = np.maximum.reduceat(ends[order], starts).T
        sums = np.column_stack([np.ones(len(along)), middles, found.rms**2]) * found.n[:, None]
        n, middle, squares = np.add.reduceat(sums[order], starts).T
        table["n"][seen], table["rms"][seen], table["unseen"][seen] = n, np.sqrt(squares / n), 0
        table["hits"][seen] += 1
        table["seen"][seen] = np.column_stack([-back, ahead, middle / n])
        free = is_shared == 0
        self._grow(seen[free], back[free], ahead[free])

    def _grow(self, chosen: Ints, back: Floats, ahead: Floats) -> None:
        table = self._table
        half = table["half"][chosen]
        back, ahead = (np.maximum(end, half + _SHRINK * (end - half)) for end in (back, ahead))
        along = (ahead - back) / 2
        lines = self.lines.take(chosen).slid(along)
        table["centre"][chosen], table["cov"][chosen] = lines.centre, lines.cov
        for name in ("shared", "lasting"):
            table[name][chosen] = slide(table[name][chosen], along)
        table["half"][chosen] = (back + ahead) / 2
        table["seen"][chosen] -= along[:, None]
        table["bias"][chosen, 1] -= along * table["bias"][chosen, 0]

    def start(self, found: Findings, scene: Scene, jitter: Floats) -> None:
        new, lines = np.zeros(len(found.n), _TRACK), found.lines.facing(found.lines.centre)  # d ≥ 0
        new["centre"], new["normal"], new["half"], new["cov"] = lines
        new["cov"] += spread(lines.sensitivity(scene.pivot, scene.reach), jitter)
        new["seen"] = np.column_stack([-lines.half, lines.half, lines.local(found.centroid).imag])
        new["n"], new["rms"], new["hits"] = found.n, found.rms, 1
        new["id"] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        self._table = np.concatenate([self._table, new])

    def fields(self) -> list[Fields]:
        table, lines = self._table, self.lines
        low, high, middle = table["seen"].T
        centroids = lines.slid(middle).centre.tolist()
        lines = lines._replace(
            half=(high - low) / 2, cov=lines.cov + table["shared"] + table["lasting"]
        ).slid((low + high) / 2)
        rest = table[["id", "n", "hits", "rms"]].tolist()
        return [
            {"id": name, "state": _state(n, hits), "n": n, **line, "centroid": [at.real, at.imag], "rms": rms}
            for line, at, (name, n, hits, rms) in zip(lines.fields(), centroids, rest, strict=True)
        ]

    def save(self) -> dict[str, Any]:
        return {"next_id": self._next_id, **{name: self._table[name].copy() for name in _TRACK.names or ()}}

    def restore(self, saved: dict[str, Any]) -> None:
        self._table, self._next_id = np.zeros(len(saved["id"]), _TRACK), saved["next_id"]
        for name in _TRACK.names or ():
            self._table[name] = saved[name]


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


def _state(points: int, hits: int) -> str:
    return "coasting" if not points else "tracking" if hits >= _CONFIRMED else "tentative"
