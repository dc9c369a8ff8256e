"""Get the kernels ready at a start, and say so if that means compiling them."""

import multiprocessing
import pickletools
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from numba.core import event

from fitd.config import Config
from fitd.engine.warmup import warm_up_models, warm_up_windows
from fitd.numerics.compiler import CACHE_FOLDER
from fitd.service.logs import log


class _Compiling(event.Listener):  # type: ignore[misc]
    """At the first sign of compiling, has a second process put the models' kernels in the cache."""

    def __init__(self, config: Config) -> None:
        self.started: float | None = None
        self.second = multiprocessing.get_context("spawn").Process(
            target=warm_up_models, args=(config,), daemon=True
        )
        self.may_share = CACHE_FOLDER is not None

    def on_start(self, _: object) -> None:
        if self.started is None:
            self.started = time.monotonic()
            cache = str(CACHE_FOLDER or "none: set NUMBA_CACHE_DIR to a writable folder")
            log.info("compiling kernels, which takes some seconds at a first start", cache=cache)
            if self.may_share:
                self.second.start()

    def on_end(self, _: object) -> None:
        pass


def drop_cut_files(cache: Path) -> None:
    """numba raises on a file that a power cut or a full disk has cut short, but replaces a missing one."""
    for path in cache.rglob("*.nb[ic]"):
        with suppress(OSError):
            if not _is_whole(path):
                path.unlink()
                log.warning("removed a damaged file from the cache of kernels", file=str(path))


def _is_whole(path: Path) -> bool:
    """An index is two pickles, and compiled code is one. They are parsed, not run."""
    with path.open("rb") as file:
        try:
            for _ in range(2 if path.suffix == ".nbi" else 1):
                deque(pickletools.genops(file), maxlen=0)
        except (ValueError, MemoryError):
            return False
    return True


def load_kernels(config: Config) -> None:
    if CACHE_FOLDER:
        drop_cut_files(CACHE_FOLDER)
    with event.install_listener("numba:compile", _Compiling(config)) as compiling:
        warm_up_windows(config)
        compiling.may_share = False
        if compiling.second.pid:
            compiling.second.join()
        warm_up_models(config)
    if compiling.started:
        log.info("compiled", seconds=round(time.monotonic() - compiling.started, 1))
