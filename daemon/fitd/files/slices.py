"""Whether the slices of a file, each read apart, gave the rows that one pass would."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fitd.files.totals import Chunk, ends_in_sums


class Outcome(NamedTuple):
    """Of one slice. It can't have been cut within quotes, as that is an error."""

    is_plain: bool  # no row was left out, and no value depends on the rows before it
    settled: dict[str, tuple[object, ...]]  # how each column was read
    sums: dict[str, float]
    last_row: Chunk


def are_as_one_pass(outcomes: Sequence[Outcome]) -> bool:
    sums: Counter[str] = Counter()
    for outcome in outcomes:
        if not (outcome.is_plain and outcome.settled == outcomes[0].settled):
            return False
        sums.update(outcome.sums)
    return not ends_in_sums(outcomes[-1].last_row, dict(sums))
