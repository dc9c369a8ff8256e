"""A result in a few words, whatever its model."""

from collections.abc import Mapping
from typing import Any, TypeGuard

from fitd.cli.text import counted, duration, estimate, number, printable
from fitd_client.parameters import parameters

_MOST_PARAMETERS = 12
_NOT_FITTED = frozenset({"names", "n_eff", "alerting", "time_to_limit"})
_ENVELOPE = frozenset({"v", "fit", "key", "model", "run", "seq", "t", "n", "status", "ok", "events"})


def describe(result: Mapping[str, Any]) -> str:
    """Any events and alert first, as a narrow screen cuts the end, then the fitted values."""
    parts = [f"{printable(name)}: {estimate(value, stderr)}" for name, value, stderr in parameters(result)]
    parts = [*_derived(result), *parts] if parts else _other_fields(result)
    if len(parts) > _MOST_PARAMETERS:
        parts[_MOST_PARAMETERS:] = [f"and {len(parts) - _MOST_PARAMETERS} more"]
    events = [f"[{printable(event)}]" for event in result.get("events") or ()]
    return "  ".join(events + _alert(result) + parts)


def _alert(result: Mapping[str, Any]) -> list[str]:
    parts = ["[alerting]"] if result.get("alerting") else []
    if (wait := result.get("time_to_limit")) is not None:
        parts.append(f"limit in {duration(wait)}" if wait else "limit reached")
    return parts


def _derived(result: Mapping[str, Any]) -> list[str]:
    """What the coefficients don't show at a glance."""
    parts = [f"degree: {result['degree']}"] if result.get("degree") is not None else []
    value = result.get("value")
    if value is not None and number(value) != number(parameters(result)[0].value):
        parts.append(f"value: {number(value)}")
    return parts


def label(result: Mapping[str, Any]) -> str:
    return printable(f"{result['fit']} {result['key']}" if result["key"] else result["fit"])


def one_line(result: Mapping[str, Any]) -> str:
    time = f"t={number(result.get('t'), 13)}"
    fields = (label(result), printable(result.get("status")), time, f"n={number(result.get('n'))}")
    return "  ".join([*fields, describe(result)]).rstrip()


def _other_fields(result: Mapping[str, Any]) -> list[str]:
    parts = []
    for name, value in result.items():
        if name in _ENVELOPE or name in _NOT_FITTED or value is None:
            continue
        if isinstance(value, int | float) or (_is_flat(value) and len(value) <= 3):
            parts.append(f"{printable(name)}: {number(value)}")
        elif isinstance(value, list) and result.get("status") != "warming_up":
            parts.append(f"{printable(name)}: {counted(len(value), 'item')}")
    return parts


def _is_flat(value: Any) -> TypeGuard[list[float | None]]:
    return isinstance(value, list) and all(item is None or isinstance(item, int | float) for item in value)
