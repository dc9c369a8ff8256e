"""Which segment belongs to which track, once the frame's common motion is taken out.

A pair's innovation v is the segment's (angle, offset) from the track, at the segment's centre, and S is its
covariance. A motion m = (x, y, reach·turn) of all tracks changes v by −J·m. The common motion minimises
mᵀQ⁻¹m + Σ ρ((v − J·m)ᵀS⁻¹(v − J·m)) over each segment's best pair, as the gate closes step by step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.models.edges.lines import Lines, Motion, diagonal, inverse, misfit, slide, spread, times
from fitd.numerics.compiler import Floats, Ints

Mask = NDArray[np.bool_]

GATE = 16.0  # χ² of two degrees of freedom
_CLOSING = 3.0  # the gate narrows by this at each step
_ALL_PAIRS = 20_000  # up to this many, a tree costs more than it saves
_END_SLACK = 3.0  # in units of the noise: ends that are this far apart still touch
_STRIDE, _SWING = 0.01, 0.03  # of the reach, and in radians: a usual step of a line that moves by itself
_ALIKE = 0.7  # of the longer one's length
_BEND = 0.01  # radians by which the parts of a real wall differ


class Scene(NamedTuple):
    """What sets a frame's scale."""

    pivot: complex  # the sensor, or the middle of an image's lines
    reach: float  # the lines' usual distance from it
    noise: float

    def motion(self, m: Floats) -> Motion:
        return Motion.about(self.pivot, float(m[2]) / self.reach, complex(m[0], m[1]))

    def vector(self, motion: Motion) -> Floats:
        shift = motion.of(self.pivot) - self.pivot
        return np.array([shift.real, shift.imag, motion.turn * self.reach])


class Pairs(NamedTuple):
    track: Ints
    segment: Ints
    error: Floats  # v
    cov: Floats  # S, widened by what real edges stray from straight
    overlap: Floats  # along the track; negative for a gap

    def take(self, chosen: Ints | Mask) -> "Pairs":
        return Pairs._make(part[chosen] for part in self)


class Match(NamedTuple):
    motion: Motion  # that takes the tracks to the segments
    pairs: Pairs  # all that are then within the gate
    cost: Floats  # each one's χ²
    share: float  # of the segments' length that has a track
    outside: Pairs  # the gate


def innovation(tracks: Lines, segments: Lines) -> tuple[Floats, Floats]:
    """For each track and its segment, v and the place of the segment's centre along the track."""
    local, errors = tracks.local(segments.centre), np.empty((len(tracks.half), 2))
    errors[:, 0] = np.angle(segments.normal * tracks.normal.conj())
    errors[:, 1] = local.real
    return errors, local.imag


def match(tracks: Lines, segments: Lines, scene: Scene, doubt: float) -> Match:
    """`doubt` is how far the tracks may have moved: a standard deviation, as a length."""
    near = _neighbours(tracks, segments, scene, doubt)
    chosen = tracks.take(near[0])
    found = segments.take(near[1]).facing(chosen.normal)
    slopes = found.sensitivity(scene.pivot, scene.reach)
    motion, width = Motion(), doubt
    while width > scene.noise / _CLOSING:
        pairs = _compare(chosen.moved(motion), found, near, scene)
        step = _common_step(pairs, slopes, scene, width, doubt)
        motion, width = motion.then(scene.motion(step)), width / _CLOSING
    pairs = _compare(chosen.moved(motion), found, near, scene)
    cost = misfit(pairs.error, inverse(pairs.cov))
    gated = (cost < GATE) & (pairs.overlap > -_END_SLACK * scene.noise)
    share = segments.half[np.unique(pairs.segment[gated])].sum() / segments.half.sum()
    return Match(motion, pairs.take(gated), cost[gated], float(share), pairs.take(~gated))


def assign(found: Match, tracks: Lines, segments: Lines, rank: Floats) -> tuple[Ints, Ints, Mask]:
    """Each match's track and segment, and whether that spans several tracks. The one of least rank gets it."""
    pairs = found.pairs
    nearest = np.full(len(segments.half), np.inf)
    np.minimum.at(nearest, pairs.segment, found.cost)
    shorter = np.minimum(tracks.half[pairs.track], segments.half[pairs.segment])
    spans = (pairs.overlap > shorter) & (found.cost < nearest[pairs.segment] + GATE / 2)
    apart = found.cost + GATE * (1 - pairs.overlap / (2 * segments.half[pairs.segment]))
    best = firsts(pairs.segment, np.where(spans, rank[pairs.track] - rank.max(initial=0) - 1, apart))
    chosen, covers = pairs.segment[best], spans & (pairs.overlap > tracks.half[pairs.track])
    return pairs.track[best], chosen, np.bincount(pairs.segment, covers)[chosen] > 1


def movers(found: Match, tracks: Lines, segments: Lines, scene: Scene, is_free: Mask) -> tuple[Ints, Ints]:
    """Free tracks that have each moved by themselves, to a segment like them that has no track."""
    pairs, is_taken = found.outside, np.zeros(len(segments.half), np.bool_)
    is_taken[found.pairs.segment] = True
    are_alike = pairs.overlap > 2 * _ALIKE * np.maximum(
        tracks.half[pairs.track], segments.half[pairs.segment]
    )
    pairs = pairs.take(are_alike & is_free[pairs.track] & ~is_taken[pairs.segment])
    if len(pairs.track):
        step = np.diag([_SWING, _STRIDE * scene.reach + 2 * scene.noise]) ** 2
        cost = misfit(pairs.error, inverse(pairs.cov + step))
        mutual = np.intersect1d(firsts(pairs.track, cost), firsts(pairs.segment, cost))
        pairs = pairs.take(mutual[cost[mutual] < GATE])
    return pairs.track, pairs.segment


def refine(
    tracks: Lines, segments: Lines, scene: Scene, rough: Motion, doubt: float
) -> tuple[Motion, Floats]:
    """The common motion and its covariance, once each segment has its track."""
    tracks = tracks.moved(rough)
    errors, along = innovation(tracks, segments)
    tracks = tracks.slid(along)
    slopes, weights = tracks.sensitivity(scene.pivot, scene.reach), inverse(tracks.cov + segments.cov)
    step = _solve_motion(slopes, weights, errors, doubt)[0]
    weights /= np.maximum(misfit(errors - slopes @ step, weights) / GATE, 1)[:, None, None]
    step, cov = _solve_motion(slopes, weights, errors, doubt)
    return rough.then(scene.motion(step)), cov


def firsts(groups: Ints, costs: Floats) -> Ints:
    """The place of the least cost in each group."""
    order = np.lexsort((costs, groups))
    ordered, leads = groups[order], np.ones(len(order), np.bool_)
    leads[1:] = ordered[1:] != ordered[:-1]
    return order[leads]


def _solve_motion(slopes: Floats, weights: Floats, errors: Floats, doubt: float) -> tuple[Floats, Floats]:
    """The least-squares motion m, and its covariance."""
    pulls = slopes.transpose(0, 2, 1) @ weights
    information = (pulls @ slopes).sum(axis=0)
    cov = np.linalg.inv(information + np.eye(3) * max(doubt**-2, 1e-12 * information.trace()))
    return cov @ times(pulls, errors).sum(axis=0), cov


def _common_step(pairs: Pairs, slopes: Floats, scene: Scene, width: float, doubt: float) -> Floats:
    weights = inverse(pairs.cov + spread(slopes, np.eye(3) * width**2))
    gap = np.minimum(pairs.overlap, 0) / (width + scene.noise)
    cost = misfit(pairs.error, weights) + gap**2
    best = firsts(pairs.segment, cost)
    trust = np.maximum(1 - cost[best] / GATE, 0) ** 2  # Tukey's
    loose = diagonal(np.full(len(best), (width / scene.reach / _CLOSING) ** 2), (width / _CLOSING) ** 2)
    weights = inverse(pairs.cov[best] + loose) * trust[:, None, None]
    return _solve_motion(slopes[best], weights, pairs.error[best], doubt)[0]


def _compare(tracks: Lines, segments: Lines, near: tuple[Ints, Ints], scene: Scene) -> Pairs:
    errors, along = innovation(tracks, segments)
    overlap = np.minimum(tracks.half, along + segments.half) - np.maximum(-tracks.half, along - segments.half)
    stray = diagonal((scene.noise / segments.half) ** 2 + _BEND**2, scene.noise**2)
    return Pairs(*near, errors, slide(tracks.cov, along) + segments.cov + stray, overlap)


def _neighbours(tracks: Lines, segments: Lines, scene: Scene, doubt: float) -> tuple[Ints, Ints]:
    """The pairs that are near enough in place and angle to be worth a look."""
    slack = 4 * (doubt + scene.noise) * (1 + np.abs(segments.centre - scene.pivot) / scene.reach)
    radii = segments.half + slack
    if len(tracks.half) * len(radii) <= _ALL_PAIRS:
        i, j = np.nonzero(np.abs(tracks.centre[:, None] - segments.centre) < tracks.half[:, None] + radii)
    else:
        (i, j), (more_j, more_i) = _within(tracks, tracks.half, segments), _within(segments, radii, tracks)
        i, j = np.divmod(np.union1d(i * len(radii) + j, more_i * len(radii) + more_j), len(radii))
    across = np.abs((tracks.normal[i] * segments.normal[j].conj()).imag)
    keep = across < 4 * (doubt / scene.reach + scene.noise / segments.half[j]) + 0.2
    return i[keep], j[keep]


def _within(lines: Lines, radii: Floats, others: Lines) -> tuple[Ints, Ints]:
    """Of two circles that touch, the smaller has its centre within twice the radius of the larger."""
    from scipy.spatial import KDTree  # slow to import, and scans never need it

    here, there = (np.column_stack([each.centre.real, each.centre.imag]) for each in (lines, others))
    found = KDTree(there).query_ball_point(here, 2 * radii)
    return np.repeat(np.arange(len(found)), [len(each) for each in found]), np.concatenate(found).astype(int)
