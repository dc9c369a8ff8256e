"""Put a socket's keys to use, and report the handshakes that fail."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import zmq

from fitd.service.events import Event, listening
from fitd.service.gate import admitting
from fitd.service.logs import ComplaintLog
from fitd.service.redial import redial, watching_for_cuts
from fitd.socket_options import Listening, Output
from fitd_client.peers import HANDSHAKE_FAILED
from fitd_client.steps import Socket


@contextmanager
def secured(socket: Socket, options: Listening, section: str) -> Iterator[None]:
    """Enter before the socket binds or connects. Leaving closes it, so that it is never unguarded."""
    with ExitStack() as cleanup:
        if options.secret_key:
            complain = partial(ComplaintLog("refused peer"), section)
            if options.server_key:
                options.secret_key.use_as_client(socket, options.server_key)
            else:
                _make_server(socket, options.secret_key.secret)
                cleanup.enter_context(admitting(socket, options.allow, complain))
            cleanup.callback(socket.close)
            cleanup.enter_context(listening(socket, partial(_report, options, complain)))
            if type(options) is Output:  # an input's inlet does this for it
                cleanup.enter_context(watching_for_cuts(socket, options, partial(redial, socket)))
        yield


def _make_server(socket: Socket, secret: bytes) -> None:
    socket.curve_server, socket.curve_secretkey = True, secret
    with suppress(zmq.ZMQError):  # only some builds of libzmq have it
        socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)
    if socket.type == zmq.PUB:
        socket.immediate = True  # else queued results could outlast the gate, and go to any key


def _report(options: Listening, complain: Callable[[str], None], event: Event) -> None:
    if event.kind == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
        if options.server_key:  # a server's gate has logged it, with the key
            complain(f"the server on {event.address} does not allow this socket's key")
    elif event.kind & HANDSHAKE_FAILED:
        complain(f"a peer on {event.address} {_fault(event.detail)}")


def _fault(detail: int) -> str:
    if detail == zmq.PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH:
        return "has no keys"
    if detail == zmq.PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC:
        return "has the wrong server key"
    return "broke off the handshake; its keys may be wrong or missing"
