"""Each key's recent past, for `lag`."""

import math
from typing import Any

import numpy as np

from fitd.numerics.compiler import Floats, Ints
from fitd_client.arithmetic import Expression, Lag


class Past:
    """A ring for each key and lagged expression. Keys lie at slot + 1, after one for rows without a key."""

    def __init__(self, expressions: list[Expression]) -> None:
        self._lags: dict[Expression, set[int]] = {}  # inner ones first
        self.reach = max(map(self._note, expressions), default=0)  # rows before every lag has a value
        self._counts = np.zeros(1, np.int64)
        self._rings = [np.zeros((1, max(1, *steps))) for steps in self._lags.values()]
        self.key_bytes = sum(ring.nbytes for ring in self._rings)

    def _note(self, expression: Expression) -> int:
        reach = 0
        for lag in expression.extras:
            if isinstance(lag, Lag):
                reach = max(reach, lag.rows + self._note(lag.of))
                self._lags.setdefault(lag.of, set()).add(lag.rows)
        return reach

    def __bool__(self) -> bool:
        return bool(self._lags)

    def advance(self, slots: Ints, values: dict[Any, Any]) -> Ints:
        """Add every lag of these rows to the values, and return each one's number among its key's rows."""
        order = slots.argsort(kind="stable")
        keys = np.maximum(slots[order], -1) + 1
        self._reserve(keys[-1] + 1)
        ranks, later = _places_in_groups(keys)
        positions = self._counts[keys] + ranks
        for (expression, all_steps), ring in zip(self._lags.items(), self._rings, strict=True):
            column, depth = np.broadcast_to(expression.evaluate(values), len(keys))[order], ring.shape[1]
            for steps in all_steps:
                lagged = np.empty(len(keys))
                lagged[steps:] = column[: max(len(keys) - steps, 0)]
                early = np.flatnonzero(ranks < steps)
                wanted = positions[early] - steps
                lagged[early] = np.where(wanted >= 0, ring[keys[early], wanted % depth], math.nan)
                values[Lag(expression, steps)] = _unsorted(lagged, order)
            kept = np.flatnonzero(later < depth)
            ring[keys[kept], positions[kept] % depth] = column[kept]
        last = later == 0
        self._counts[keys[last]] = positions[last] + 1
        ages: Ints = _unsorted(positions, order)
        return ages

    def _reserve(self, keys: int) -> None:
        if (short := keys - len(self._counts)) > 0:
            more = (0, short + keys // 4)
            self._counts = np.pad(self._counts, more)
            self._rings = [np.pad(ring, (more, (0, 0))) for ring in self._rings]

    def forget(self, slots: Ints) -> None:
        self._counts[slots[slots + 1 < len(self._counts)] + 1] = 0

    def save(self, slots: Ints) -> list[Any]:
        self._reserve(slots.max(initial=-1) + 2)
        keys = np.append(0, slots + 1)
        return [array[keys] for array in (self._counts, *self._rings)]

    def restore(self, saved: list[Any]) -> None:
        self._counts, *self._rings = (array.copy() for array in saved)


def _places_in_groups(keys: Ints) -> tuple[Ints, Ints]:
    """How many equal keys come before each of these sorted ones, and how many after."""
    edges = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
    sizes = edges[1:] - edges[:-1]
    ranks = np.arange(len(keys)) - edges[:-1].repeat(sizes)
    return ranks, sizes.repeat(sizes) - 1 - ranks


def _unsorted(column: Floats | Ints, order: Ints) -> Any:
    original = np.empty_like(column)
    original[order] = column
    return original
