"""Serve the daemon's status as Prometheus metrics."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Status = dict[str, Any]

# For each part of the status: its field, the metric's name, and what that means.
_GAUGES = {
    "input": [
        ("behind_for", "lag_seconds", "How long messages have been waiting without a break"),
        ("silent_for", "silence_seconds", "Time since the last message"),
    ],
    "fit": [
        ("keys", "keys", "Keys with state"),
        ("stale_keys", "stale_keys", "Keys that have gone silent"),
        ("paused_keys", "paused_keys", "Keys that are paused"),
        ("waiting_keys", "waiting_keys", "Keys whose newest result is yet to go out"),
        ("memory_bytes", "memory_bytes", "Memory that the fit's state holds"),
    ],
}


class _Collector:
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status, self._loop = status, asyncio.get_running_loop()

    async def _ask(self) -> Status:
        return self._status()

    def collect(self) -> Iterator[Metric]:
        """Runs in the server's thread, so it has the loop read the engine."""
        status = asyncio.run_coroutine_threadsafe(self._ask(), self._loop).result(timeout=10)
        for part, gauges in _GAUGES.items():
            yield from _families(part, status[f"{part}s"], gauges)
        yield CounterMetricFamily(
            "fitd_output_stalls", "Times that a subscriber's queue filled", status["output"]["stalls"]
        )
        failing = bool(status["checkpoint_complaint"])
        yield GaugeMetricFamily("fitd_checkpoint_failing", "1 if checkpoints have a complaint", failing)
        if (age := status["checkpoint_age"]) is not None:
            yield GaugeMetricFamily("fitd_checkpoint_age_seconds", "Time since the last checkpoint", age)
        if gaps := status.get("gaps"):
            down = sum(shard["state"] != "up" for shard in status["shards"])
            yield GaugeMetricFamily("fitd_shards_down", "Shards that are down or silent", down)
            yield CounterMetricFamily("fitd_gaps", "Restarts of shards", gaps["count"])
            yield CounterMetricFamily("fitd_gap_seconds", "The most time that they lost", gaps["seconds"])


def _families(part: str, sections: dict[str, Status], gauges: list[tuple[str, str, str]]) -> Iterator[Metric]:
    for counter in next(iter(sections.values()))["counters"]:
        family = CounterMetricFamily(
            f"fitd_{part}_{counter}", f"The counter {counter} of each {part}", labels=[part]
        )
        for name, section in sections.items():
            family.add_metric([name], section["counters"][counter])
        yield family
    for field, metric, meaning in gauges:
        gauge = GaugeMetricFamily(f"fitd_{part}_{metric}", meaning, labels=[part])
        for name, section in sections.items():
            if section.get(field) is not None:
                gauge.add_metric([name], section[field])
        yield gauge


@contextmanager
def serving_metrics(bind: str, status: Callable[[], Status]) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Collector(status))
    ProcessCollector(registry=registry)
    host, _, port = bind.rpartition(":")
    try:
        server, _ = start_http_server(int(port), "0.0.0.0" if host == "*" else host.strip("[]"), registry)
    except OSError as error:
        raise OSError(f"[metrics] can't use {bind}: {error.strerror}") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
