"""Logs: coloured lines on a terminal, JSON lines elsewhere."""

import sys
import time
from dataclasses import dataclass, field

import structlog

log = structlog.get_logger()

_PERIOD_SECONDS = 10.0
_CAUSES_A_PERIOD = 3


def configure_logs() -> None:
    processors: list[structlog.typing.Processor] = [structlog.processors.add_log_level]
    if sys.stderr.isatty():
        processors += [
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(sort_keys=False),
        ]
    else:
        processors += [
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ]
    structlog.configure(processors, logger_factory=structlog.WriteLoggerFactory(sys.stderr))


@dataclass
class _Period:
    start: float
    causes: set[str] = field(default_factory=set)
    unlogged: int = 0


class ComplaintLog:
    """Logs a few distinct complaints of each source in each period, and how many it left out."""

    def __init__(self, event: str = "bad input") -> None:
        self._event = event
        self._periods: dict[str, _Period] = {}

    def __call__(self, source: str, cause: str) -> None:
        now, period = time.monotonic(), self._periods.get(source)
        earlier = {}
        if period is None or now > period.start + _PERIOD_SECONDS:
            earlier = {"unlogged_before": period.unlogged} if period and period.unlogged else {}
            period = self._periods[source] = _Period(now)
        if cause in period.causes or len(period.causes) >= _CAUSES_A_PERIOD:
            period.unlogged += 1
        else:
            period.causes.add(cause)
            log.warning(self._event, source=source, cause=cause, **earlier)
