import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import msgpack
import numpy as np
import pandas as pd
import pytest
import zmq

from fitd_client import Sensor


def receive(socket):
    topic, payload = socket.recv_multipart()
    return topic, msgpack.unpackb(payload)


@pytest.fixture
def round_trip(peer, endpoint):
    receiver = peer(zmq.PULL, endpoint)
    with Sensor(endpoint, socket="push") as sensor:

        def round_trip(payload, topic="a"):
            sensor.send(topic, payload)
            return receive(receiver)[1]

        yield round_trip


def test_each_topic_has_its_own_numbers(round_trip):
    assert [round_trip({}, topic)["seq"] for topic in "aaba"] == [0, 1, 0, 2]
    assert round_trip([{"y": 1}, {"y": 2}]) == [{"seq": 3, "y": 1}, {"seq": 3, "y": 2}]
    assert round_trip({"seq": 77}) == {"seq": 77}


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (np.float32(0.5), 0.5),
        (np.int64(2**62 + 1), 2**62 + 1),
        (np.bool_(True), True),
        (np.array(3), 3),
        (np.array(["a", "b"]), ["a", "b"]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
        (datetime(1970, 1, 2, tzinfo=UTC), msgpack.Timestamp(86400)),
        (datetime(1970, 1, 2), msgpack.Timestamp(86400)),
        (pd.Timestamp(1_000_000_001), msgpack.Timestamp(1, 1)),
        (np.array([1, "NaT"], "datetime64[s]"), [msgpack.Timestamp(1), None]),
    ],
)
def test_numpy_values_and_dates_pack(round_trip, value, sent):
    assert round_trip({"v": value})["v"] == sent


def test_arrays_follow_the_msgpack_numpy_convention(round_trip):
    array = np.arange(6, dtype="<f4").reshape(2, 3).T
    sent = round_trip({"v": array})["v"]
    assert sent[b"nd"] is True
    assert np.array_equal(np.frombuffer(sent[b"data"], sent[b"type"]).reshape(sent[b"shape"]), array)


@pytest.mark.parametrize("payload", [{"v": 1j}, {"v": np.array([1j])}, [1, 2], "text"])
def test_a_refused_payload_takes_no_number(round_trip, payload):
    with pytest.raises(TypeError, match=r"cannot send|a payload is"):
        round_trip(payload)
    assert round_trip({})["seq"] == 0


def test_the_first_message_reaches_an_awaited_subscriber(peer):
    with Sensor(bind="tcp://127.0.0.1:*") as sensor:
        subscriber = peer(zmq.SUB, sensor.endpoints[0], connect=True, subscribe=b"oven/")
        sensor.wait_for_subscriber("oven/1", timeout=5)
        sensor.send("oven/1", {"y": 1})
        assert receive(subscriber) == (b"oven/1", {"seq": 0, "y": 1})
        with pytest.raises(TimeoutError, match="only those that start with 'oven/'"):
            sensor.wait_for_subscriber("fridge", timeout=0.01)


@pytest.mark.parametrize("socket", ["pub", "push"])
def test_waiting_for_nobody_times_out(endpoint, socket):
    with Sensor(bind=endpoint, socket=socket, lossless=True, timeout=0.02) as sensor:
        with pytest.raises(TimeoutError, match=r"no \w+ came"):
            sensor.wait_for_subscriber(timeout=0.02)
        with pytest.raises(TimeoutError, match=endpoint):
            sensor.send("a", {})


@pytest.mark.parametrize("socket", ["pub", "push"])
def test_a_slow_receiver_gets_everything_though_the_sensor_closes(peer, endpoint, socket):
    kind, options = (zmq.SUB, {"subscribe": b""}) if socket == "pub" else (zmq.PULL, {})
    receiver = peer(kind, endpoint, rcvhwm=50, **options)

    def read_slowly():
        for expected in range(5000):
            assert receive(receiver)[1]["seq"] == expected
            if expected % 50 == 0:
                time.sleep(0.002)

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read_slowly)
        with Sensor(endpoint, socket=socket, lossless=True, timeout=5) as sensor:
            for _ in range(5000):
                sensor.send("a", {})
        reading.result()


def test_close_gives_up_after_the_linger(endpoint):
    sensor = Sensor(endpoint, socket="push", linger=0.05)
    sensor.send("a", {})
    assert sensor.close() is False
    with pytest.raises(ValueError, match="closed"):
        sensor.send("a", {})


def test_a_script_that_never_closes_still_delivers_and_loads_no_daemon_code(peer, endpoint):
    receiver = peer(zmq.PULL, endpoint)
    script = f"""
import sys, fitd_client.aio
sensor = fitd_client.Sensor({endpoint!r}, socket="push")
sensor.send("a", {{"loaded": [name for name in ("fitd", "numba") if name in sys.modules]}})
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=20)
    assert receive(receiver)[1]["loaded"] == []


def test_bind_leaves_files_and_live_sockets_alone(peer, folder, endpoint):
    (folder / "notes").write_text("keep")
    peer(zmq.PULL, endpoint)
    for taken in (f"ipc://{folder}/notes", endpoint):
        with pytest.raises(OSError, match="in use"):
            Sensor(bind=taken)
    assert (folder / "notes").read_text() == "keep"


def test_bad_endpoints_are_explained():
    with pytest.raises(ValueError, match="an endpoint looks like"):
        Sensor("5555")
    with pytest.raises(ValueError, match="give an endpoint"):
        Sensor()
