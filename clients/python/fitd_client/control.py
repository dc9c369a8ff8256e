"""What a control client does, however it waits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import zmq
from numpy.typing import ArrayLike

from fitd_client.endpoints import find_control, ipc_path, ipc_problem
from fitd_client.errors import ControlError, NoAnswerError
from fitd_client.keys import KeyFile, ServerKey, client_keys
from fitd_client.link import Link
from fitd_client.prediction import Prediction
from fitd_client.result import Result
from fitd_client.steps import Deadline, Steps, waiting_frames
from fitd_client.wire import pack, unpack_map

Reply = dict[str, Any]


class BaseControl:
    def __init__(
        self,
        endpoint: str | None = None,
        *,
        timeout: float | None = 5.0,
        secret_key: KeyFile | None = None,
        server_key: ServerKey | None = None,
    ) -> None:
        """
        With no endpoint, uses $FITD_CONTROL, else this user's daemon, else the system service.
        `timeout`: the seconds to wait for each answer.
        `secret_key`, `server_key`: this client's .key_secret file and the daemon's .key file, for CURVE.
        """
        self.endpoint = endpoint  # once connected, the one that was found
        self.timeout = timeout
        self._given = endpoint
        self._keys = client_keys(secret_key, server_key)
        self._link: Link | None = None

    def _disconnect(self) -> None:
        if self._link is not None:
            self._link.close()
            self._link = None

    def _request(self, op: str, arguments: Mapping[str, object]) -> Steps[Reply]:
        given = {name: value for name, value in arguments.items() if value is not None}
        frame = pack({"op": op, **given})
        try:
            answer = yield from self._exchange(frame)
        except BaseException:
            # A REQ socket is stuck until its answer comes, and would still deliver the request later.
            self._disconnect()
            raise
        reply = unpack_map(answer)
        if reply is None or "ok" not in reply:
            raise ControlError(f"{self.endpoint} is not a fitd control socket: its answer has no `ok`")
        if not reply["ok"]:
            raise ControlError(reply.get("error") or f"the daemon refused {op}")
        return reply

    def _exchange(self, frame: bytes) -> Steps[bytes]:
        link = self._link or self._connect()
        deadline = Deadline(self.timeout)
        try:
            link.socket.send(frame, zmq.NOBLOCK)
        except zmq.Again:  # the peer refused the keys, or turned out to be another kind of socket
            link.check_keys()
            raise self._no_answer() from None
        while not (frames := waiting_frames(link.socket)):
            link.check_keys(deadline.expired)
            if deadline.expired:
                raise self._no_answer()
            yield link.wait(zmq.POLLIN, deadline.milliseconds)
        return frames[0]

    def _connect(self) -> Link:
        self.endpoint = self._given or find_control()
        self._link = Link(zmq.REQ, self._keys)
        self._link.open(self.endpoint, None)
        return self._link

    def _no_answer(self) -> NoAnswerError:
        path = ipc_path(self.endpoint or "")
        cause = (path and ipc_problem(path)) or "is the daemon running, with this as its [control] endpoint?"
        return NoAnswerError(f"no answer from {self.endpoint} in {self.timeout} s: {cause}")

    def _get(self, fit: str | None, key: str | None) -> Steps[list[Result]]:
        reply = yield from self._request("get", {"fit": fit, "key": key})
        return [Result(fields) for fields in reply["results"]]

    def _predict(
        self, fit: str, x: ArrayLike, key: str | None, level: float, derivative: int
    ) -> Steps[Prediction]:
        rows = np.atleast_1d(np.asarray(x, np.float64)).tolist()
        reply = yield from self._request(
            "predict", {"fit": fit, "key": key, "x": rows, "level": level, "derivative": derivative}
        )
        spreads = (reply.get(name) for name in Prediction._fields[1:])
        return Prediction(
            np.asarray(reply["y"], np.float64),
            *(None if spread is None else np.asarray(spread, np.float64) for spread in spreads),
        )

    def _change_keys(self, op: str, fit: str | None, key: str | None) -> Steps[int]:
        reply = yield from self._request(op, {"fit": fit, "key": key})
        return int(reply["keys"])
