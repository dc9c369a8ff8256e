"""The clients for asyncio, with the same methods as the plain ones. Tasks that share one take turns."""

import asyncio
from contextlib import closing
from functools import cached_property
from typing import Self

import zmq.asyncio
from numpy.typing import ArrayLike

from fitd_client.control import BaseControl, Reply
from fitd_client.errors import AuthenticationError, ControlError, NoAnswerError
from fitd_client.prediction import Prediction
from fitd_client.result import Result
from fitd_client.samples import Samples
from fitd_client.sensor import BaseSensor, Payload
from fitd_client.steps import Deadline, Steps, T, Wait
from fitd_client.subscriber import BaseSubscriber

__all__ = [
    "AuthenticationError",
    "Control",
    "ControlError",
    "NoAnswerError",
    "Prediction",
    "Result",
    "Samples",
    "Sensor",
    "Subscriber",
]


class _Runner:
    """Runs one call at a time on a client's socket."""

    @cached_property
    def _turn(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def _perform(self, steps: Steps[T]) -> T:
        with closing(steps):
            await asyncio.sleep(0)  # a socket that is always ready must not starve other tasks
            async with self._turn:
                while True:
                    try:
                        wait = next(steps)
                    except StopIteration as done:
                        value: T = done.value
                        return value
                    await _until(wait)


async def _until(wait: Wait) -> None:
    poller = zmq.asyncio.Poller()
    wait.register(poller)
    await poller.poll(wait.milliseconds)
    await asyncio.sleep(0)  # the poll does not yield if the socket is ready


class Sensor(BaseSensor, _Runner):
    """Sends samples to a daemon's input."""

    async def send(self, topic: str, payload: Payload) -> None:
        await self._perform(self._send(topic, payload))

    async def send_frames(self, frames: list[bytes]) -> None:
        await self._perform(self._send_frames(frames))

    async def wait_for_subscriber(
        self, topic: str | bytes | None = None, timeout: float | None = None
    ) -> None:
        await self._perform(self._wait_for_subscriber(topic, Deadline(timeout)))

    async def close(self, flush: bool = True) -> bool:
        async with self._turn:
            return await asyncio.to_thread(self._close, flush)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


class Control(BaseControl, _Runner):
    """Asks a daemon. Raises ControlError if it refuses, and NoAnswerError if it is silent."""

    async def request(self, op: str, **arguments: object) -> Reply:
        return await self._perform(self._request(op, arguments))

    async def status(self) -> Reply:
        return await self.request("status")

    async def get(self, fit: str | None = None, key: str | None = None) -> list[Result]:
        return await self._perform(self._get(fit, key))

    async def predict(
        self, fit: str, x: ArrayLike, key: str | None = None, level: float = 0.95, derivative: int = 0
    ) -> Prediction:
        return await self._perform(self._predict(fit, x, key, level, derivative))

    async def samples(self, fit: str, key: str | None = None, limit: int | None = None) -> Samples:
        return Samples.of(await self.request("samples", fit=fit, key=key, limit=limit))

    async def reset(self, fit: str | None = None, key: str | None = None) -> int:
        return await self._perform(self._change_keys("reset", fit, key))

    async def pause(self, fit: str | None = None, key: str | None = None) -> int:
        return await self._perform(self._change_keys("pause", fit, key))

    async def resume(self, fit: str | None = None, key: str | None = None) -> int:
        return await self._perform(self._change_keys("resume", fit, key))

    async def close(self) -> None:
        async with self._turn:
            self._disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


class Subscriber(BaseSubscriber, _Runner):
    """Iterates over a daemon's results."""

    async def receive(self, timeout: float | None = None) -> Result:
        return await self._perform(self._receive(timeout))

    async def catch_up(self, control: Control) -> None:
        await self._perform(self._await_connection(control.timeout))
        self._queue(await control.get(self.fit, self.key))

    async def close(self) -> None:
        async with self._turn:
            self._link.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        return await self.receive()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
