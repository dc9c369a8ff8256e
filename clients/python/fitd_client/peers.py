"""Who is at the other end of a socket, and why a handshake failed."""

import zmq
from zmq.utils.monitor import parse_monitor_message

from fitd_client.steps import Socket, waiting_frames

HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)

_JOINED = zmq.EVENT_CONNECTED | zmq.EVENT_ACCEPTED
_TELLING_HANG_UPS = 3  # one may be a daemon that is stopping


class Peers:
    def __init__(self, socket: Socket, has_keys: bool) -> None:
        address = "inproc://peers"
        socket.monitor(
            address, _JOINED | HANDSHAKE_FAILED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        )
        self.monitor: Socket = socket.context.socket(zmq.PAIR)
        self.monitor.rcvhwm = 0  # a full monitor would stall the socket
        self.monitor.connect(address)
        self._has_keys = has_keys
        self._descriptors: set[int] = set()
        self.greeted = self._ever_greeted = False
        self.hang_ups = 0  # in handshakes, before any succeeded
        self._refusal: str | None = None

    def any_ready(self) -> bool:
        return bool(self.descriptors()) and self.greeted

    def refusal(self) -> str | None:
        """What is wrong with the keys, if that leaves the socket with no peer."""
        return None if self.any_ready() else self._refusal

    def descriptors(self) -> set[int]:
        while frames := waiting_frames(self.monitor):
            event = parse_monitor_message(frames)
            if event["event"] & _JOINED:
                self._descriptors.add(int(event["value"]))
            elif event["event"] == zmq.EVENT_DISCONNECTED:
                self._descriptors.discard(int(event["value"]))
                self.greeted &= bool(self._descriptors)
            elif event["event"] & HANDSHAKE_FAILED:
                self._note_failure(event["event"], event["value"])
            else:
                self.greeted = self._ever_greeted = True
                self._refusal, self.hang_ups = None, 0
        return self._descriptors

    def _note_failure(self, event: int, detail: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self._refusal = "refused this key: add its .key file to `allow` for that socket"
        elif detail == zmq.PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH:
            self._refusal = (
                "uses no keys: leave out the secret key and the server key"
                if self._has_keys
                else "needs keys: give your secret key, and the daemon's public key as the server key"
            )
        elif not self._ever_greeted:
            # A server that can't decrypt the greeting hangs up without a word.
            self.hang_ups += 1
            if self._has_keys and self.hang_ups >= _TELLING_HANG_UPS:
                self._refusal = "hangs up in the handshake: is the server key that socket's public key?"
