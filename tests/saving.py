"""Engines without sockets, and their checkpoints."""

import asyncio
from contextlib import closing
from dataclasses import replace

import msgpack
import numpy as np

from fitd.config import load_config
from fitd.engine.control import OPERATIONS
from fitd.engine.core import Engine
from fitd.engine.outside import Outside
from fitd.service.checkpoints import Draft


def write_checkpoint(path, fits):
    with closing(Draft(path)) as draft:
        for name, state in fits.items():
            draft.add(name, state)
        draft.finish()


def open_engine(path):
    config = load_config(path)
    return engine_of(config, config.fits)


def engine_of(config, names):
    """With only these fits. Its jobs wait until `results` runs them."""
    jobs = []
    outside = Outside(lambda *_: None, lambda *_: None, run_job=lambda *job: jobs.append(job))
    engine = Engine(replace(config, fits={name: config.fits[name] for name in names}), "run", outside)
    engine.jobs = jobs
    return engine


def receive(engine, messages):
    (source,) = engine.sources.values()
    for topic, payload in messages:
        source.receive([topic.encode()], [msgpack.packb(payload)], (0.0, 0.0))


def results(engine):
    """By fit and key, as `get` gives them."""

    async def get():
        asking = asyncio.ensure_future(OPERATIONS["get"](engine, {}))
        while not asking.done():
            while engine.jobs:
                task, finish = engine.jobs.pop(0)
                finish(task())
            engine.publish(64)
            await asyncio.sleep(0)
        return asking.result()["results"]

    found = msgpack.unpackb(msgpack.packb(asyncio.run(get()), default=np.ndarray.tolist))
    return {f"{result['fit']} {result['key']}": result for result in found}
