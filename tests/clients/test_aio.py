import asyncio
import inspect

import msgpack
import pytest
import zmq

import fitd_client
from fitd_client import aio


@pytest.mark.parametrize("name", ["Sensor", "Subscriber", "Control"])
def test_has_the_methods_of_the_plain_client(name):
    def parameters(module):
        methods = inspect.getmembers(getattr(module, name), inspect.isfunction)
        return {key: list(inspect.signature(method).parameters) for key, method in methods if key[0] != "_"}

    assert parameters(aio) == parameters(fitd_client)


async def test_a_cancelled_receive_loses_nothing(endpoint):
    async with aio.Sensor(bind=endpoint, lossless=True) as publisher, aio.Subscriber(endpoint) as subscriber:
        for seq in range(50):
            waiting = asyncio.create_task(subscriber.receive())
            await publisher.send("fit/oven/a/", {"v": 1, "fit": "oven", "key": "a", "run": "r"})
            for _ in range(seq % 8):  # cancel at each stage of the receive
                await asyncio.sleep(0)
            waiting.cancel()
            await asyncio.wait([waiting])
            result = await subscriber.receive(5) if waiting.cancelled() else waiting.result()
            assert result.seq == seq


async def test_a_ready_socket_lets_other_tasks_run(endpoint):
    async with aio.Sensor(bind=endpoint) as sensor:
        other = asyncio.create_task(asyncio.sleep(0))
        for _ in range(5):
            await sensor.send("a", {})
        assert other.done()


async def test_tasks_share_a_control_that_has_timed_out(peer, endpoint):
    async with aio.Control(endpoint, timeout=0.02) as control:
        with pytest.raises(aio.NoAnswerError):
            await control.status()
        control.timeout = 5
        server = peer(zmq.REP, endpoint)

        def echo():
            for _ in range(3):
                server.send(msgpack.packb({"ok": True, **msgpack.unpackb(server.recv())}))

        *replies, _ = await asyncio.gather(*map(control.request, "abc"), asyncio.to_thread(echo))
        assert [reply["op"] for reply in replies] == ["a", "b", "c"]
