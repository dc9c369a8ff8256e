"""The parts' statuses as one, with counters that go on through restarts."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from fitd.config import Config
from fitd.engine.control import Reply
from fitd.engine.core import total_counters

_SUMMED = ("keys", "memory_bytes", "stale_keys", "paused_keys", "waiting_keys")
_AGES = ("silent_for", "complaint_age", "checkpoint_age", "unsaved_for")


class Tally:
    def __init__(self) -> None:
        self._latest: dict[str, tuple[float, Reply]] = {}  # by part
        self._earlier: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def note(self, part: str, status: Reply) -> None:
        self._latest[part] = time.monotonic(), status

    def close(self, part: str) -> None:
        """Its next status counts from zero."""
        for kind in ("inputs", "fits"):
            for name, section in self._latest[part][1][kind].items():
                self._earlier[kind, name].update(section["counters"])
                section["counters"] = dict.fromkeys(section["counters"], 0)

    def lost_seconds(self, part: str, restored: Reply) -> float:
        """The most that a restart cost it. An idle part's checkpoint is old or absent, yet lacks nothing."""
        when, last = self._latest[part]
        bounds = [restored["checkpoint_age"] or math.inf]
        if not restored["checkpoint_complaint"]:  # else it has not got its newest checkpoint back
            bounds.append(time.monotonic() - when + last["unsaved_for"])
        return float(min(bounds))

    def keep_only(self, parts: Iterable[str]) -> None:
        self._latest = {part: self._latest[part] for part in parts}

    def restart_fits(self, fits: Iterable[str]) -> None:
        for fit in fits:
            self._earlier.pop(("fits", fit), None)

    def status(self, config: Config) -> Reply:
        statuses = [_aged(status, time.monotonic() - when) for when, status in self._latest.values()]
        inputs, fits = (self._sections(kind, statuses) for kind in ("inputs", "fits"))
        for name in inputs.keys() & config.inputs.keys():
            inputs[name] |= config.inputs[name].model_dump(include={"bind", "connect"})
        # One idle part, which writes no checkpoints, must not make all the state look old.
        ages = [
            min(s["checkpoint_age"], s["unsaved_for"]) for s in statuses if s["checkpoint_age"] is not None
        ]
        return {
            "checkpoint_age": max(ages, default=None),
            "checkpoint_complaint": next(iter(_known(statuses, "checkpoint_complaint")), None),
            "counters": total_counters(inputs, fits),
            "inputs": {name: inputs[name] for name in config.inputs if name in inputs},
            "fits": {name: fits[name] for name in config.fits if name in fits},
        }

    def _sections(self, kind: str, statuses: list[Reply]) -> dict[str, Reply]:
        shares = defaultdict(list)
        for status in statuses:
            for name, section in status[kind].items():
                shares[name].append(section)
        return {name: _merge(sections, self._earlier[kind, name]) for name, sections in shares.items()}


def _merge(sections: list[Reply], earlier: Counter[str]) -> Reply:
    complaining = [section for section in sections if section["complaint"]]
    merged = dict(min(complaining, key=lambda section: section["complaint_age"], default=sections[0]))
    merged["counters"] = _add([*_known(sections, "counters"), earlier])
    if "keys" in merged:
        merged |= {name: sum(_known(sections, name)) for name in _SUMMED}
        merged["troubled_keys"] = _add(_known(sections, "troubled_keys"))
    else:
        merged["silent_for"] = min(_known(sections, "silent_for"), default=None)
        merged["behind_for"] = max(_known(sections, "behind_for"))
    return merged


def _known(sections: list[Reply], name: str) -> list[Any]:
    return [section[name] for section in sections if section[name] is not None]


def _add(counts: list[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)


def _aged(value: Any, seconds: float) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        name: item + seconds if name in _AGES and isinstance(item, float) else _aged(item, seconds)
        for name, item in value.items()
    }
