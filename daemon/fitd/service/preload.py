"""Compile a new config's kernels in another process, while the old config runs on."""

import asyncio
import multiprocessing

from fitd.config import Config
from fitd.engine.warmup import warm_up_models, warm_up_windows


def _warm_up(config: Config) -> None:
    warm_up_windows(config)
    warm_up_models(config)


async def compile_aside(config: Config) -> None:
    """They land in the cache, from which this process loads them in a moment."""
    process = multiprocessing.get_context("spawn").Process(target=_warm_up, args=(config,), daemon=True)
    process.start()
    try:
        await asyncio.to_thread(process.join)
    finally:
        process.kill()
    if process.exitcode:
        raise ValueError("the new fits failed a trial run; the log has the cause")
