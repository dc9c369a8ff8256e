import pytest
import zmq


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
