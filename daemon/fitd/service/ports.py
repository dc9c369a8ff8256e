"""Keep a set of sockets in step with the config, and put the old ones back if a new one can't be had."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

_RELEASE_SECONDS = 1.5  # libzmq lets go of a closed socket's address in its own time


class Plan(NamedTuple):
    settings: object  # the socket is opened again when these change
    open: Callable[[], AbstractContextManager[Any]]


class _Port(NamedTuple):
    plan: Plan
    opened: Any
    closer: ExitStack


class Ports:
    def __init__(self) -> None:
        self._ports: dict[str, _Port] = {}

    def __getitem__(self, name: str) -> Any:
        return self._ports[name].opened

    def apply(self, plans: dict[str, Plan]) -> None:
        before = {name: port.plan for name, port in self._ports.items()}
        try:
            self._change(plans)
        except OSError:
            self._change(before)
            raise

    def _change(self, plans: dict[str, Plan]) -> None:
        outdated = [
            n for n, port in self._ports.items() if n not in plans or plans[n].settings != port.plan.settings
        ]
        for name in outdated:
            self._ports.pop(name).closer.close()
        deadline = time.monotonic() + _RELEASE_SECONDS * bool(self._ports or outdated)
        for name, plan in plans.items():
            while name not in self._ports:
                try:
                    self._ports[name] = _Port(
                        plan, (closer := ExitStack()).enter_context(plan.open()), closer
                    )
                except OSError as error:
                    if "in use" not in str(error) or time.monotonic() >= deadline:
                        raise
                    time.sleep(0.02)

    def close(self) -> None:
        self._change({})
