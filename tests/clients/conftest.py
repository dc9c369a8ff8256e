import tempfile
from pathlib import Path

import pytest
import zmq


@pytest.fixture
def folder():
    """Shorter than tmp_path, as an ipc path ends at 107 bytes."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def endpoint(folder):
    return f"ipc://{folder}/socket"


@pytest.fixture
def peer():
    """Makes the bare socket at a client's other end."""
    context = zmq.Context()
    sockets = []

    def peer(kind, endpoint, *, connect=False, **options):
        sockets.append(socket := context.socket(kind))
        for name, value in {"rcvtimeo": 5000, **options}.items():
            setattr(socket, name, value)
        socket.connect(endpoint) if connect else socket.bind(endpoint)
        return socket

    yield peer
    context.destroy(linger=0)
