"""Get the kernels ready at a start, and say so if that means compiling them."""

import multiprocessing
import time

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


def load_kernels(config: Config) -> None:
    with event.install_listener("numba:compile", _Compiling(config)) as compiling:
        warm_up_windows(config)
        compiling.may_share = False
        if compiling.second.pid:
            compiling.second.join()
        warm_up_models(config)
    if compiling.started:
        log.info("compiled", seconds=round(time.monotonic() - compiling.started, 1))
