"""The clients for plain code. Like ZeroMQ sockets, each belongs to one thread at a time."""

from contextlib import closing
from typing import Self

import zmq
from numpy.typing import ArrayLike

from fitd_client.control import BaseControl, Reply
from fitd_client.prediction import Prediction
from fitd_client.result import Result
from fitd_client.samples import Samples
from fitd_client.sensor import BaseSensor, Payload
from fitd_client.steps import Deadline, Steps, T
from fitd_client.subscriber import BaseSubscriber


def _run(steps: Steps[T]) -> T:
    with closing(steps):
        while True:
            try:
                wait = next(steps)
            except StopIteration as done:
                value: T = done.value
                return value
            poller = zmq.Poller()
            wait.register(poller)
            poller.poll(wait.milliseconds)


class Sensor(BaseSensor):
    """Sends samples to a daemon's input."""

    def send(self, topic: str, payload: Payload) -> None:
        """Send a map of numbers or batches, or a list of such maps."""
        _run(self._send(topic, payload))

    def send_frames(self, frames: list[bytes]) -> None:
        """Send a message that is already encoded."""
        _run(self._send_frames(frames))

    def wait_for_subscriber(self, topic: str | bytes | None = None, timeout: float | None = None) -> None:
        """Return once someone takes this topic, or any. "pub" drops what is sent before that."""
        _run(self._wait_for_subscriber(topic, Deadline(timeout)))

    def close(self, flush: bool = True) -> bool:
        """Deliver what is queued, for at most `linger` seconds. False if that was too short."""
        return self._close(flush)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Control(BaseControl):
    """Asks a daemon. Raises ControlError if it refuses, and NoAnswerError if it is silent."""

    def request(self, op: str, **arguments: object) -> Reply:
        """The whole answer to any operation. Arguments that are None are left out."""
        return _run(self._request(op, arguments))

    def status(self) -> Reply:
        """The counters and latest complaints of the daemon, and of each input and fit."""
        return self.request("status")

    def get(self, fit: str | None = None, key: str | None = None) -> list[Result]:
        """The current result of each key."""
        return _run(self._get(fit, key))

    def predict(
        self, fit: str, x: ArrayLike, key: str | None = None, level: float = 0.95, derivative: int = 0
    ) -> Prediction:
        """The fit at each x, with intervals. A fit with one key needs no `key`."""
        return _run(self._predict(fit, x, key, level, derivative))

    def samples(self, fit: str, key: str | None = None, limit: int | None = None) -> Samples:
        """The samples behind a result, thinned to `limit` (1,000). A fit with one key needs no `key`."""
        return Samples.of(self.request("samples", fit=fit, key=key, limit=limit))

    def reset(self, fit: str | None = None, key: str | None = None) -> int:
        """Forget the samples so far. Returns the number of keys affected."""
        return _run(self._change_keys("reset", fit, key))

    def pause(self, fit: str | None = None, key: str | None = None) -> int:
        """Ignore samples until `resume`. Returns the number of keys affected."""
        return _run(self._change_keys("pause", fit, key))

    def resume(self, fit: str | None = None, key: str | None = None) -> int:
        """Take samples again. Returns the number of keys affected."""
        return _run(self._change_keys("resume", fit, key))

    def close(self) -> None:
        """Drop the connection. A later request makes a new one."""
        self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Subscriber(BaseSubscriber):
    """Iterates over a daemon's results."""

    def receive(self, timeout: float | None = None) -> Result:
        """The next result. Raises TimeoutError after this timeout, else after the subscriber's."""
        return _run(self._receive(timeout))

    def catch_up(self, control: Control) -> None:
        """Put each key's current result next in line, and skip older ones that are on their way."""
        _run(self._await_connection(control.timeout))
        self._queue(control.get(self.fit, self.key))

    def close(self) -> None:
        self._link.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        return self.receive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
