"""`/stream`: a snapshot, then updates, as server-sent events.

Nothing is queued for a reader. Once it has taken one event, the next is made from the results of that moment.
"""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from fitd_dashboard.follower import Follower
from fitd_dashboard.query import CHOICE, Query, to_json
from fitd_dashboard.store import Name

_UPDATE_SECONDS = 0.1
_QUIET_SECONDS = 5.0
_BUSY_SHARE = 0.25  # of the server's time, for one reader


async def stream(follower: Follower, request: web.Request) -> web.StreamResponse:
    query = Query(request, *CHOICE, "fields")
    choice = query.choice()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    shown: set[Name] = set()
    event, version, daemon, sent = b"snapshot", -1, None, 0.0
    with suppress(ConnectionError):
        await response.write(b"retry: 1000\n\n")
        while True:
            began, changed, removed = time.monotonic(), [], set()
            if version != follower.store.version:
                entries = follower.store.select(choice)
                changed = [each for each in entries if each.version > version]
                names = {each.name for each in entries}
                removed, shown, version = shown - names, names, follower.store.version
            data = {
                "daemon": follower.state(),
                "results": query.results(changed),
                "removed": [name._asdict() for name in removed],
            }
            busy = time.monotonic() - began
            if changed or removed or daemon != data["daemon"] or began - sent > _QUIET_SECONDS:
                await response.write(b"event: %s\ndata: %s\n\n" % (event, to_json(data)))
                event, daemon, sent = b"update", data["daemon"], began
            await asyncio.sleep(max(_UPDATE_SECONDS, busy / _BUSY_SHARE - busy))
    return response
