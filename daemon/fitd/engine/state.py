"""The engine's part of a checkpoint."""

from typing import Any

from fitd.engine.core import Engine
from fitd.engine.feed import Feed
from fitd.models.base import Model

# A fit keeps its state when only these change.
_HARMLESS = {
    "every",
    "max_rate",
    "fields",
    "stale_after",
    "min_samples",
    "min_span",
    "origin",
    "max_jump",
    "input",
}


def _identity(model: Model) -> dict[str, Any]:
    """Options left at their defaults are left out, so that a new option doesn't disown older checkpoints."""
    return model.model_dump(mode="json", exclude=_HARMLESS, exclude_defaults=True)


def capture(engine: Engine) -> dict[str, Any]:
    return {
        name: {"options": _identity(feed.model), **feed.fitting.save()} for name, feed in engine.feeds.items()
    }


def restore(engine: Engine, fits: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Returns the names of the saved fits that were restored, and of those that are gone or have changed."""
    restored, dropped = [], []
    for name, saved in fits.items():
        feed: Feed | None = engine.feeds.get(name)
        if feed and saved["options"] == _identity(feed.model):
            feed.restore(saved)
            restored.append(name)
        elif saved["keys"]:
            dropped.append(name)
    return restored, dropped
