"""Keep other sites from reading the dashboard through a visitor's browser."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

# plotly.js writes style elements, and saves a picture by way of data and blob addresses.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)


def guard(app: web.Application, host: str, origins: Collection[str]) -> None:
    """`host` is what the server listens on, and `origins` are the other sites that may read it."""
    names = {"localhost", host.lower(), *(urlsplit(origin).hostname for origin in origins)}

    @web.middleware
    async def refuse_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A site can point its own name at this machine (DNS rebinding), but it can't be an address.
        name = urlsplit(f"//{request.host}").hostname or ""
        if name not in names and not _is_address(name):
            raise web.HTTPForbidden(
                text=f"to use this name, start the dashboard with --allow-origin http://{request.host}"
            )
        origin = request.headers.get("Origin")
        if origin not in (None, f"http://{request.host}", *origins):
            raise web.HTTPForbidden(
                text=f"to let that site in, start the dashboard with --allow-origin {origin}"
            )
        return await handler(request)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(
            {
                "Content-Security-Policy": " ".join([_POLICY, *origins]),
                "Cross-Origin-Resource-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-cache",
                "Vary": "Origin",
            }
        )
        if (origin := request.headers.get("Origin", "")) in origins:
            response.headers["Access-Control-Allow-Origin"] = origin

    app.middlewares.append(refuse_strangers)
    app.on_response_prepare.append(add_headers)


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
