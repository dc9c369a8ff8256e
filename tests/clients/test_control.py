import os
import socket
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
import zmq

from fitd_client import Control, ControlError, NoAnswerError, endpoints


def answer(server, **reply):
    *envelope, request = server.recv_multipart()
    server.send_multipart([*envelope, msgpack.packb(reply)])
    return msgpack.unpackb(request)


def test_a_late_answer_is_not_taken_for_the_next(peer, endpoint):
    server = peer(zmq.ROUTER, endpoint)
    with Control(endpoint, timeout=0.2) as control, ThreadPoolExecutor() as pool:
        with pytest.raises(NoAnswerError, match="no answer"):
            control.reset()
        answer(server, ok=True, keys=1)
        control.timeout = 5
        request = pool.submit(answer, server, ok=True, keys=2)
        assert control.pause("oven", "") == 2
        assert request.result() == {"op": "pause", "fit": "oven", "key": ""}


def test_a_request_that_timed_out_is_not_delivered_later(peer, endpoint):
    with Control(endpoint, timeout=0.02) as control, ThreadPoolExecutor() as pool:
        with pytest.raises(NoAnswerError, match="no such socket"):
            control.reset()
        control.timeout = 5
        request = pool.submit(answer, peer(zmq.ROUTER, endpoint), ok=True)
        control.status()
        assert request.result() == {"op": "status"}


def test_a_refusal_carries_the_daemons_words(peer, endpoint):
    with Control(endpoint) as control, ThreadPoolExecutor() as pool:
        pool.submit(answer, peer(zmq.ROUTER, endpoint), ok=False, error="no fit named 'x'")
        with pytest.raises(ControlError, match="no fit named 'x'"):
            control.get("x")


class TestFindingTheDaemon:
    @pytest.fixture(autouse=True)
    def _places(self, monkeypatch, folder):
        for name in ("FITD_CONTROL", "RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("TMPDIR", str(folder))
        monkeypatch.setattr(endpoints, "SERVICE_CONTROL_PATH", folder / "service")

    def own_path(self):
        path = endpoints.own_control_path()
        path.parent.mkdir()
        return path

    def test_the_variable_then_ones_own_then_the_service(self, peer, folder, monkeypatch):
        with pytest.raises(NoAnswerError, match="found no running daemon"):
            Control().status()
        peer(zmq.REP, f"ipc://{folder}/service")
        assert endpoints.find_control() == f"ipc://{folder}/service"
        peer(zmq.REP, own := f"ipc://{self.own_path()}")
        assert endpoints.find_control() == own
        monkeypatch.setenv("FITD_CONTROL", f"ipc://{folder}/chosen")
        assert endpoints.find_control() == f"ipc://{folder}/chosen"

    def test_a_killed_daemons_socket_is_passed_over(self, peer, folder):
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(str(self.own_path()))
        peer(zmq.REP, f"ipc://{folder}/service")
        assert endpoints.find_control() == f"ipc://{folder}/service"

    def test_another_users_socket_is_not_trusted(self, peer, monkeypatch):
        monkeypatch.setattr(os, "getuid", lambda: 54321)
        path = self.own_path()
        peer(zmq.REP, f"ipc://{path}")
        if os.geteuid() == 0:  # what root owns is trusted
            os.chown(path.parent, 12345, -1)
        with pytest.raises(NoAnswerError, match="another user owns it"):
            endpoints.find_control()
