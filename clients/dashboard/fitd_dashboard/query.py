"""Read a request's parameters, and write JSON."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from aiohttp import web

from fitd_dashboard.store import Choice, Entry

CHOICE = Choice._fields
_STATUSES = ("ok", "alerting", "warming_up", "undetermined", "held", "truncated", "failed", "stale", "paused")


class Query:
    def __init__(self, request: web.Request, *known: str) -> None:
        self._given = request.query
        if unknown := [name for name in self._given if name not in known]:
            raise ValueError(
                f"{request.path} takes {', '.join(known) or 'no parameters'}, not {unknown[0]!r}"
            )

    def choice(self) -> Choice:
        choice = Choice(**{name: self._given[name] for name in CHOICE if name in self._given})
        if choice.status not in (None, *_STATUSES):
            raise ValueError(f"status is one of {', '.join(_STATUSES)}, not {choice.status!r}")
        return choice

    def count(self, name: str, default: int) -> int:
        text = self._given.get(name, str(default))
        if not text.isdecimal() or len(text) > 18:
            raise ValueError(f"{name} is a whole number from 0, not {text!r}")
        return int(text)

    def results(self, entries: Iterable[Entry]) -> list[msgspec.Raw]:
        """Whole, or only the `fields` that were asked for, beside `fit` and `key`."""
        results: Iterable[dict[str, Any]] = (entry.result() for entry in entries)
        if "fields" in self._given:
            wanted = ["fit", "key", *self._given["fields"].split(",")]
            results = ({name: result[name] for name in wanted if name in result} for result in results)
        return [msgspec.Raw(to_json(result)) for result in results]  # so only one is unpacked at a time


def to_json(value: object) -> bytes:
    """What is not finite becomes null."""
    return msgspec.json.encode(value, enc_hook=_as_list)


def _as_list(value: Any) -> object:
    return np.asarray(value).tolist()


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=to_json(value), status=status, content_type="application/json")
