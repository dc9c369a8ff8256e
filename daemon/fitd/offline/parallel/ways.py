"""Choose each fit's way: by merging parts, or by sharing out its keys."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fitd.fits.frame_fitting import FrameFitting
from fitd.models.base import Model
from fitd.offline.feed import FileFeed
from fitd.offline.files import File


class Share(NamedTuple):
    """The keys of some topics; or else, of all keys as they turn up, one in every so many."""

    topics: frozenset[str] | None
    number: int = 0
    among: int = 1


def why_unmerged(feed: FileFeed, files: Sequence[File], is_drawn: bool) -> str | None:
    """Only sums over all rows can be merged, where no row's meaning depends on another row."""
    model, fitting = feed.model, feed.fitting
    causes = {
        "it tracks edges": isinstance(fitting, FrameFitting),
        "it has a window": model.window,
        "it forgets": model.is_fading,
        "it needs its samples": fitting.windows.rule.keeps_rows,
        "it has `every`": model.every,
        "it detects changes": model.detect_change,
        "it has a join": model.join,
        "it has `sample_rate`": model.sample_rate,
        "it has a `lag`": any(intake.deriver and intake.deriver.past for intake in fitting.intakes),
        "it reads a recording": any(file.is_recording for file in files),
        "it is drawn by key": is_drawn and model.by,  # a part can't know which keys come first in all
    }
    return next((cause for cause, holds in causes.items() if holds), None)


def count_keys(model: Model, files: Sequence[File]) -> int | None:
    """None where only the rows can tell."""
    if model.by or any(file.is_recording for file in files):
        return None
    return len({file.topic for file in files if file.is_for(model)}) * len(model.design().columns)


def share_out(models: Sequence[Model], files: Sequence[File], workers: int) -> list[Share]:
    """By topic where that keeps as many workers busy, as each file is then read only once."""
    counts = [count_keys(model, files) for model in models]
    busy = workers if None in counts else min(workers, max(1, sum(filter(None, counts))))
    sizes: Counter[str] = Counter()
    for file in files:
        sizes[file.topic] += file.size
    are_apart = not any(file.is_recording for file in files) and not any(model.join for model in models)
    if any(model.by or len(model.design().columns) > 1 for model in models):
        are_apart &= not _are_nested(set(sizes))
    if not (are_apart and len(sizes) >= busy > 1):
        return [Share(None, number, busy) for number in range(busy)]
    groups: list[Counter[str]] = [Counter() for _ in range(busy)]
    for topic, size in sizes.most_common():
        min(groups, key=Counter.total)[topic] = size
    return [Share(frozenset(group)) for group in groups]


def _are_nested(topics: set[str]) -> bool:
    """Then a label can give one topic's row the key of another."""
    return "" in topics or any(
        topic[:end] in topics for topic in topics for end, letter in enumerate(topic) if letter == "/"
    )
