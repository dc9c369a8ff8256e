"""What a fit's state depends on. A reload or a checkpoint keeps the state only if this is unchanged."""

from typing import Any

from fitd.models.base import Model

# A fit keeps its state when only these change.
HARMLESS = {
    "every",
    "max_rate",
    "fields",
    "stale_after",
    "min_samples",
    "min_span",
    "origin",
    "max_jump",
    "input",
    "alert",
}


def identity(model: Model) -> dict[str, Any]:
    """Options left at their defaults are left out, so that a new option doesn't disown older checkpoints."""
    return model.model_dump(mode="json", exclude=HARMLESS, exclude_defaults=True)
