"""Exact live least-squares fits of sensor streams."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitd.fit import Fit, Trace

__all__ = ["Fit", "Trace"]


def __getattr__(name: str) -> Any:
    # On demand, so that the client commands start without numba.
    if name not in __all__:
        raise AttributeError(f"module 'fitd' has no attribute {name!r}")
    from fitd import fit

    return getattr(fit, name)
