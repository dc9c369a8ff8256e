"""What the engine needs of the program around it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Outside:
    send: Callable[[bytes, bytes], None]  # a result's two frames
    complain: Callable[[str, str], None]  # who, and about what
    now: float = 1.0  # seconds on a steady clock, above zero; set before each call of the engine
    # Runs a task that can be pickled, and later passes its answer to the second function.
    run_job: Callable[[Callable[[], Any], Callable[[Any], None]], None] = lambda task, finish: finish(task())
    workers: int = 1


def nowhere() -> Outside:
    """For fits that publish and log nothing."""
    return Outside(lambda topic, payload: None, lambda source, text: None)


class Complaints:
    """The latest complaint of an input or a fit."""

    def __init__(self, source: str, outside: Outside) -> None:
        self._source, self._outside = source, outside
        self._text: str | None = None
        self._when = 0.0

    def add(self, topic: bytes, cause: str) -> None:
        text = f"topic {topic[:80].decode(errors='backslashreplace')!r}: {cause}" if topic else cause
        self._text, self._when = text, self._outside.now
        self._outside.complain(self._source, text)

    def status(self) -> dict[str, Any]:
        return {
            "complaint": self._text,
            "complaint_age": self._outside.now - self._when if self._text else None,
        }
