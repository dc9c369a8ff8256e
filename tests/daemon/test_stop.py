"""A stop is final. A socket opened after it would stay open, and the process would never end."""

import asyncio
import os
import signal
from contextlib import closing

import pytest

from fitd.config import load_config
from fitd.service.facade import Facade
from fitd.service.ports import Ports
from live import LiveDaemon, toml


class NoFits(Facade):
    _operate = _status_of_fits = _make_progress = None

    async def _apply(self, config):
        self._ports.apply(self._plans(config))
        return {}


@pytest.mark.parametrize("reload_comes", ["just before", "after"])
def test_no_reload_opens_a_socket_after_the_stop(reload_comes):
    async def run():
        facade = NoFits(load_config(live.config), live.context, ports, control)
        serving = asyncio.create_task(facade._serve_until_signalled())
        await asyncio.sleep(0)
        if reload_comes == "just before":
            await facade._answer({"op": "reload"})
        facade._signalled.set()
        await serving
        ports.close()
        if reload_comes == "after":
            os.kill(os.getpid(), signal.SIGHUP)
        await asyncio.sleep(0.15)  # nothing is to happen, so there is no event to wait for

    with (
        closing(LiveDaemon({"f": {"model": "polynomial", "y": "y"}})) as live,
        closing(Ports()) as ports,
        closing(Ports()) as control,
    ):
        live.config.write_text(toml(live.sections))
        asyncio.run(run())
        assert [path.name for path in live.folder.iterdir() if path.is_socket()] == []
