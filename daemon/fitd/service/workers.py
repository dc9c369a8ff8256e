"""The processes that run slow fits. A thread would share the interpreter's lock with the inputs."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from fitd.service.logs import log

_MOST_WORKERS = 4


class Workers:
    def __init__(self) -> None:
        self.count = max(1, min((os.cpu_count() or 1) - 1, _MOST_WORKERS))
        self.after_job: list[Callable[[], None]] = []
        self._pool: ProcessPoolExecutor | None = None

    def run(self, task: Callable[[], Any], finish: Callable[[Any], None]) -> None:
        """`finish` gets the task's answer, or None if it failed."""
        if self._pool is None:
            for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # for the workers: one core each
                os.environ.setdefault(name, "1")
            self._pool = ProcessPoolExecutor(self.count, multiprocessing.get_context("spawn"), _start_worker)
        try:
            future = asyncio.wrap_future(self._pool.submit(task))
        except BrokenExecutor:
            self._pool = None
            self.run(task, finish)
        else:
            future.add_done_callback(lambda _: self._on_done(future, finish))

    def _on_done(self, future: asyncio.Future[Any], finish: Callable[[Any], None]) -> None:
        if future.cancelled() or ((error := future.exception()) and self._pool is None):
            return
        if error:
            log.error("a slow fit's job failed", exc_info=error)
        finish(None if error else future.result())
        for wake in self.after_job:
            wake()

    def close(self) -> None:
        if pool := self._pool:
            self._pool = None
            for worker in multiprocessing.active_children():
                worker.kill()
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    os.nice(10)
    signal.signal(
        signal.SIGINT, signal.SIG_IGN
    )  # Ctrl-C reaches the whole group, and the daemon ends its own
    threading.Thread(target=_end_with_daemon, daemon=True).start()


def _end_with_daemon() -> None:
    if daemon := multiprocessing.parent_process():
        daemon.join()
    os._exit(0)
