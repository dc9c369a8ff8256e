"""The engine's part of a checkpoint."""

from typing import Any

from fitd.engine.core import Engine
from fitd.engine.feed import Feed
from fitd.engine.identity import HARMLESS, identity
from fitd.engine.vetting import Unsound, vet
from fitd.fits.fitting import Fitting

Revision = tuple[Fitting, int]


def revisions(feeds: dict[str, Feed]) -> dict[str, Revision]:
    """Equal for as long as there is nothing new to save."""
    return {name: (feed.fitting, feed.fitting.changes) for name, feed in feeds.items()}


def capture(feed: Feed) -> dict[str, Any]:
    """Nothing in it changes as the fit goes on, so another thread may write it."""
    copies = {"unclaimed": dict(feed.unclaimed)} if feed.unclaimed else {}
    return {"options": identity(feed.model), **feed.fitting.save(), **copies}


def restore(engine: Engine, fits: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Returns the names of the saved fits that were restored, and of those that are gone or have changed.

    If any is unsound, none is restored.
    """
    restored, dropped = [], []
    for name, saved in fits.items():
        if not (isinstance(name, str) and isinstance(saved, dict) and isinstance(saved.get("keys"), list)):
            raise Unsound(f"the state of fit {name!r} has no keys")
        feed = engine.feeds.get(name)
        if feed and _is_same(saved.get("options"), identity(feed.model)):
            vet(name, feed.model, engine.config.limits, saved)
            restored.append(name)
        elif saved["keys"]:
            dropped.append(name)
    for name in restored:
        engine.feeds[name].restore(fits[name])
    return restored, dropped


def _is_same(saved: Any, options: dict[str, Any]) -> bool:
    """An option that a later version finds harmless may be among the saved ones."""
    try:
        return {name: value for name, value in saved.items() if name not in HARMLESS} == options
    except (AttributeError, ValueError):  # no map, or an array in it
        raise Unsound("the options of a fit can't be read") from None
