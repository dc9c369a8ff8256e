"""The JSON routes. `/keys` and `/view` are the page's own."""

from collections import Counter
from typing import Any

from aiohttp import web

from fitd_client import NoAnswerError
from fitd_dashboard.estimates import estimates
from fitd_dashboard.follower import Follower
from fitd_dashboard.query import CHOICE, Query, json_response
from fitd_dashboard.store import Choice, Entry
from fitd_dashboard.stream import stream
from fitd_dashboard.view import drawing, unfaded

_SAMPLES = 1000
_UNTHINNED = 100_000  # the daemon holds far fewer for a fit that fades
_LISTED_KEYS = 50
_FIT_FIELDS = ("model", "topic", "window", "keys", "stale_keys", "paused_keys", "troubled_keys", "counters")
_UNSHOWN = ("local", "breaks", "coef", "cov")  # they can be long, and are drawn by now


class Routes:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._store = follower, follower.store

    def table(self) -> list[web.RouteDef]:
        handlers = (self.fits, self.results, self.samples, self.stream, self.keys, self.view)
        return [web.get(f"/{handler.__name__}", handler, allow_head=False) for handler in handlers]

    def _answer(self, **fields: object) -> web.Response:
        return json_response({"daemon": self._follower.state(), **fields})

    async def fits(self, request: web.Request) -> web.Response:
        wanted = Query(request, "fit").choice().fit
        fits = [
            {"fit": name, **{field: fit[field] for field in _FIT_FIELDS}}
            for name, fit in self._follower.fits.items()
            if wanted in (None, name)
        ]
        return self._answer(fits=fits)

    async def results(self, request: web.Request) -> web.Response:
        query = Query(request, *CHOICE, "fields", "offset", "limit")
        entries = self._store.select(query.choice())
        page = entries[query.count("offset", 0) :][: query.count("limit", len(entries))]
        return self._answer(total=len(entries), results=query.results(page))

    async def samples(self, request: web.Request) -> web.Response:
        query = Query(request, "fit", "key", "limit")
        limit, name = query.count("limit", _SAMPLES), self._one(query.choice()).name
        return self._answer(**name._asdict(), **await self._follower.samples(name, limit))

    async def stream(self, request: web.Request) -> web.StreamResponse:
        return await stream(self._follower, request)

    async def keys(self, request: web.Request) -> web.Response:
        """The first keys of each fit that match, and how many have each state."""
        query = Query(request, "search", "status", "limit")
        choice, limit = query.choice(), query.count("limit", _LISTED_KEYS)
        found = self._store.select(Choice(search=choice.search))
        matches: dict[str, list[Entry]] = {name: [] for name in self._follower.fits}
        for entry in found:
            if choice.status in (None, entry.state):
                matches.setdefault(entry.name.fit, []).append(entry)
        fits = [
            {
                **self._about(fit),
                "total": len(entries),
                "keys": [{"key": each.name.key, "state": each.state} for each in entries[:limit]],
            }
            for fit, entries in matches.items()
        ]
        return self._answer(fits=fits, states=Counter(entry.state for entry in found))

    async def view(self, request: web.Request) -> web.Response:
        entry = self._one(Query(request, "fit", "key").choice())
        view: dict[str, Any]
        try:
            view = {"samples": await self._samples_to_draw(entry)}
            entry = self._store.find(entry.name) or entry
            view |= drawing(entry.result(), view["samples"])
            if len(view["samples"].get("x_names", ())) > 1:  # such a fit is drawn over time
                del view["samples"]["x"]
        except (OSError, ValueError) as error:
            view = {"samples": None, "complaint": str(error)}
        result = entry.result()
        if self._store.find(entry.name):
            view["history"] = self._store.history(entry).columns()
        return self._answer(
            **view,
            about=self._about(entry.name.fit),
            state=entry.state,
            parameters=estimates(result),
            result={name: value for name, value in result.items() if name not in _UNSHOWN},
        )

    async def _samples_to_draw(self, entry: Entry) -> dict[str, Any]:
        if not (self._about(entry.name.fit)["window"] or "").startswith(("half-life", "forgetting")):
            return await self._follower.samples(entry.name, _SAMPLES)
        held = await self._follower.samples(entry.name, _UNTHINNED)
        return unfaded(held, entry.result().get("n_eff"), _SAMPLES)

    def _about(self, name: str) -> dict[str, Any]:
        fit = self._follower.fits.get(name, {})
        return {"fit": name, **{field: fit.get(field) for field in ("model", "topic", "window")}}

    def _one(self, choice: Choice) -> Entry:
        entries = self._store.select(choice)
        if len(entries) > 1:
            raise ValueError(f"name one fit and key: {len(entries)} match")
        if not entries:
            if problem := self._follower.state()["problem"]:
                raise NoAnswerError(problem)
            raise web.HTTPNotFound(text="the daemon has no such fit and key")
        return entries[0]
