"""Serve the page and the JSON routes."""

import asyncio
import signal
import socket
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from fitd_client import ControlError, NoAnswerError
from fitd_dashboard.follower import Follower
from fitd_dashboard.guard import guard
from fitd_dashboard.query import json_response
from fitd_dashboard.routes import Routes

_PAGE = Path(__file__).with_name("page")


async def serve(follower: Follower, listener: socket.socket, host: str, origins: Collection[str]) -> None:
    """Runs until SIGTERM."""
    app = web.Application(middlewares=[_errors_as_json])
    guard(app, host, origins)
    app.add_routes(Routes(follower).table())
    app.router.add_get("/", _file(_PAGE / "index.html"))
    app.router.add_get("/plotly.js", _file(Path(str(files("plotly")), "package_data", "plotly.min.js")))
    app.router.add_static("/page", _PAGE)
    # A stream never ends by itself, so a stop doesn't wait for one.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    following = asyncio.create_task(follower.follow())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, following.cancel)
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.wait([following])
        if not following.cancelled():
            following.result()
    finally:
        await runner.cleanup()


def _file(path: Path) -> Handler:
    async def send(_: web.Request) -> web.FileResponse:
        return web.FileResponse(path)

    return send


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        return json_response({"error": error.text}, error.status)
    except NoAnswerError as error:
        return json_response({"error": str(error)}, 503)
    except (ValueError, ControlError) as error:
        return json_response({"error": str(error)}, 400)
