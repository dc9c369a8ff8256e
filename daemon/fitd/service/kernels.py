"""Get a config's kernels ready. What another process compiles lands in the cache, and loads in a moment."""

import asyncio
import gc
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from fitd.config import Config
from fitd.engine.warmup import warm_up, warm_up_models, warm_up_windows
from fitd.numerics.compiler import CACHE_FOLDER, before_compiling
from fitd.service.logs import log


def load_kernels(config: Config) -> None:
    """At a start. If the windows' kernels must be compiled, a second process does the models' meanwhile."""
    began, second, has_compiled, may_share = time.monotonic(), None, False, CACHE_FOLDER is not None

    def begin_compiling() -> None:
        nonlocal second, has_compiled
        has_compiled = True
        cache = str(CACHE_FOLDER or "none: set NUMBA_CACHE_DIR to a writable folder")
        log.info("compiling kernels, which takes some seconds at a first start", cache=cache)
        if may_share:
            second = _start(warm_up_models, config)

    with before_compiling(begin_compiling):
        warm_up_windows(config)
        may_share = False
        if second:
            second.join()
        warm_up_models(config)
    if has_compiled:
        gc.collect()
        log.info("compiled", seconds=round(time.monotonic() - began, 1))


async def compile_aside(config: Config) -> None:
    """At a reload, while the old config runs on."""
    process = _start(warm_up, config)
    try:
        await asyncio.to_thread(process.join)
    finally:
        process.kill()
    if process.exitcode:
        raise ValueError("the new fits failed a trial run; the log has the cause")


def _start(task: Callable[[Config], None], config: Config) -> BaseProcess:
    process = multiprocessing.get_context("spawn").Process(target=task, args=(config,), daemon=True)
    process.start()
    return process
