"""What a sensor does, however it waits."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import zmq

from fitd_client.keys import KeyFile, ServerKey, client_keys
from fitd_client.link import Endpoints, Link
from fitd_client.steps import Deadline, Steps, Wait, try_to_send, waiting_frames
from fitd_client.wire import pack

Payload = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_SOCKETS = {"pub": zmq.XPUB, "push": zmq.PUSH}


class BaseSensor:
    def __init__(
        self,
        connect: Endpoints | None = None,
        *,
        bind: Endpoints | None = None,
        socket: Literal["pub", "push"] = "pub",
        lossless: bool = False,
        sequence: str | None = "seq",
        timeout: float | None = None,
        linger: float = 5.0,
        secret_key: KeyFile | None = None,
        server_key: ServerKey | None = None,
    ) -> None:
        """
        `socket`: "pub", for a `sub` input, drops what nobody takes; "push", for a `pull` input, waits.
        `lossless`: makes "pub" wait too, for a subscriber and for room in its queue.
        `sequence`: the field that numbers each topic's messages, or None for no such field.
        `timeout`: the seconds that `send` may wait.
        `linger`: the seconds that `close` may wait for queued messages to leave.
        `secret_key`, `server_key`: this client's .key_secret file and the daemon's .key file, for CURVE.
        """
        if socket not in _SOCKETS:
            raise ValueError(f'socket is "pub" or "push", not {socket!r}')
        self.timeout = timeout
        self._publishes = socket == "pub"
        self._lossless = lossless
        self._sequence = sequence
        self._sent: dict[str, int] = {}
        self._has_sent = False
        self._next_look = Deadline(0)
        self._subscriptions: set[bytes] = set()
        self._link = Link(_SOCKETS[socket], client_keys(secret_key, server_key), linger)
        if self._publishes and lossless:
            self._link.socket.set(zmq.XPUB_NODROP, 1)
        self._link.open(connect, bind)

    @property
    def endpoints(self) -> list[str]:
        """Where the socket is, with the port that `tcp://127.0.0.1:*` got."""
        return self._link.endpoints

    def _send(self, topic: str, payload: Payload) -> Steps[None]:
        if not isinstance(topic, str):
            raise TypeError(f"send takes a topic as text, then the payload; got a {type(topic).__name__}")
        number = self._sent.get(topic, 0)
        yield from self._send_frames([topic.encode(), pack(self._numbered(payload, number))])
        self._sent[topic] = number + 1

    def _send_frames(self, frames: list[bytes]) -> Steps[None]:
        self._link.check_open()
        deadline = Deadline(self.timeout)
        while True:
            if self._publishes and self._should_look() and not self._has_subscriber(frames[0]):
                self._link.check_keys()
                if self._lossless:
                    yield from self._wait_for_subscriber(frames[0], deadline)
            if try_to_send(self._link.socket, frames):
                break
            self._link.check_keys(deadline.expired)
            if deadline.expired:
                raise TimeoutError(f"the receiver on {self._link} took nothing for {self.timeout:g} s")
            yield self._room(deadline)
        self._has_sent = True

    def _should_look(self) -> bool:
        """Looking for subscribers costs more than sending, and only a lossless sensor acts on it at once."""
        if not (self._lossless or self._next_look.expired):
            return False
        self._next_look = Deadline(0.001)
        return True

    def _room(self, deadline: Deadline) -> Wait:
        if self._publishes:  # an XPUB always polls as writable, so try again shortly
            return self._link.wait(zmq.POLLIN, 1)
        return self._link.wait(zmq.POLLOUT, deadline.milliseconds)

    def _numbered(self, payload: Payload, number: int) -> Payload:
        stamp = {self._sequence: number} if self._sequence else {}
        if isinstance(payload, (dict, Mapping)):
            return {**stamp, **payload}
        if isinstance(payload, Sequence) and all(isinstance(row, Mapping) for row in payload):
            return [{**stamp, **row} for row in payload]
        raise TypeError(
            f"a payload is a map of fields, or a list of such maps; got a {type(payload).__name__}"
        )

    def _wait_for_subscriber(self, topic: str | bytes | None, deadline: Deadline) -> Steps[None]:
        self._link.check_open()
        if not self._publishes:
            if not (yield from self._link.wait_for_peer(deadline)):
                raise TimeoutError(f"no receiver came to {self._link}")
            return
        while not self._has_subscriber(topic.encode() if isinstance(topic, str) else topic):
            self._link.check_keys(deadline.expired)
            if deadline.expired:
                raise TimeoutError(self._no_subscriber(topic))
            yield self._link.wait(zmq.POLLIN, deadline.milliseconds)

    def _has_subscriber(self, topic: bytes | None) -> bool:
        """Also drains the socket, where subscriptions would otherwise pile up."""
        while frames := waiting_frames(self._link.socket):
            if frames[0].startswith(b"\x01"):
                self._subscriptions.add(frames[0][1:])
            elif frames[0].startswith(b"\x00"):
                self._subscriptions.discard(frames[0][1:])
        return any(topic is None or topic.startswith(prefix) for prefix in self._subscriptions)

    def _no_subscriber(self, topic: str | bytes | None) -> str:
        topic = topic[:200].decode(errors="replace") if isinstance(topic, bytes) else topic
        if not self._subscriptions:
            return f"no subscriber came to {self._link}"
        wanted = ", ".join(repr(prefix.decode(errors="replace")) for prefix in sorted(self._subscriptions))
        return f"no subscriber on {self._link} takes the topic {topic!r}, only those that start with {wanted}"

    def _close(self, flush: bool) -> bool:
        if flush and self._has_sent and not self._link.socket.closed:
            try:
                self._link.check_handshake()  # a refusal drops what is queued
            except BaseException:
                self._link.close(flush=False)
                raise
        return self._link.close(flush)
