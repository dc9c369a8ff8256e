"""What a subscriber does, however it waits."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import zmq

from fitd_client.endpoints import DEFAULT_OUTPUT
from fitd_client.keys import KeyFile, ServerKey, client_keys
from fitd_client.link import Endpoints, Link
from fitd_client.result import Result
from fitd_client.steps import Deadline, Steps, waiting_frames
from fitd_client.wire import PROTOCOL_VERSION, result_prefix, unpack_map

_IDENTITY = frozenset({"v", "fit", "key", "run", "seq"})
_QUEUED_RESULTS = 20_000  # room for a burst of one result from each of many keys


class _Position(NamedTuple):
    run: str
    seq: int
    caught_up: bool  # it came from `get`, so older results may still be queued


class BaseSubscriber:
    def __init__(
        self,
        connect: Endpoints | None = None,
        *,
        bind: Endpoints | None = None,
        fit: str | None = None,
        key: str | None = None,
        timeout: float | None = None,
        secret_key: KeyFile | None = None,
        server_key: ServerKey | None = None,
    ) -> None:
        """
        With no endpoint, connects to the daemon's default output.
        `fit`, `key`: exact names to keep; all by default.
        `timeout`: the seconds to wait for each result.
        `secret_key`, `server_key`: this client's .key_secret file and the daemon's .key file, for CURVE.
        """
        self.fit = fit
        self.key = key
        self.timeout = timeout
        self.missed = 0  # results that were published and never came
        self.restarts = 0  # times that the daemon's `run` changed
        self._run: str | None = None
        self._positions: dict[tuple[str, str], _Position] = {}
        self._backlog: deque[Result] = deque()
        self._link = Link(zmq.SUB, client_keys(secret_key, server_key))
        self._link.socket.rcvhwm = _QUEUED_RESULTS
        self._link.socket.subscribe(result_prefix(fit, key))
        self._link.open(DEFAULT_OUTPUT if connect is None and bind is None else connect, bind)

    @property
    def endpoints(self) -> list[str]:
        """Where the socket is, with the port that `tcp://127.0.0.1:*` got."""
        return self._link.endpoints

    def _receive(self, timeout: float | None) -> Steps[Result]:
        self._link.check_open()
        if self._backlog:
            return self._backlog.popleft()
        timeout = self.timeout if timeout is None else timeout
        deadline = Deadline(timeout)
        while True:
            frames = waiting_frames(self._link.socket)
            if frames and (result := self._decode(frames)) and self._admit(result, caught_up=False):
                return result
            self._link.check_keys(deadline.expired)
            if deadline.expired:
                raise TimeoutError(f"no result from {self._link} in {timeout:g} s")
            yield self._link.wait(zmq.POLLIN, deadline.milliseconds)

    def _decode(self, frames: list[bytes]) -> Result:
        fields = unpack_map(frames[-1])
        if fields is None or not fields.keys() >= _IDENTITY:
            raise ValueError(f"{self._link} sent something that is not a fitd result")
        if fields["v"] != PROTOCOL_VERSION:
            raise ValueError(f"{self._link} sends results of version {fields['v']}: upgrade fitd_client")
        return Result(fields)

    def _await_connection(self, timeout: float | None) -> Steps[None]:
        """Before `get`, so that no result falls between its answer and the stream."""
        if not (yield from self._link.wait_for_peer(Deadline(timeout))):
            raise TimeoutError(f"no daemon publishes on {self._link}")

    def _queue(self, current: Iterable[Result]) -> None:
        self._backlog.extend(result for result in current if self._admit(result, caught_up=True))

    def _admit(self, result: Result, caught_up: bool) -> bool:
        """Whether a result is wanted and new. Counts those that it skips over."""
        name = fit, key = result["fit"], result["key"]
        if self.fit not in (None, fit) or self.key not in (None, key):
            return False
        position = _Position(result["run"], result["seq"], caught_up)
        if not caught_up:
            self.restarts += self._run not in (None, position.run)
            self._run = position.run
        last = self._positions.get(name)
        if last and last.run == position.run:
            if last.caught_up and not caught_up and position.seq <= last.seq:
                return False
            self.missed += max(0, position.seq - last.seq - 1)
        self._positions[name] = position
        if result.get("status") == "removed":
            del self._positions[name]
        return True
