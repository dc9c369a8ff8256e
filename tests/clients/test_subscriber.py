from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import msgpack
import pytest
import zmq

from fitd_client import Control, Subscriber
from fitd_client.wire import result_topic


def result(seq, key="a", fit="oven", run="first", **fields):
    return {"v": 1, "fit": fit, "key": key, "run": run, "seq": seq, **fields}


@pytest.fixture
def publisher(peer, endpoint):
    return peer(zmq.XPUB, endpoint)


def publish(publisher, *results):
    publisher.recv()  # the subscription
    for fields in results:
        publisher.send_multipart([result_topic(fields["fit"], fields["key"]), msgpack.packb(fields)])


@pytest.mark.parametrize(
    ("wanted", "seqs"),
    [
        ({}, [1, 2, 3, 4]),
        ({"fit": "oven"}, [2, 4]),
        ({"key": "a"}, [1, 4]),
        ({"fit": "oven", "key": "a"}, [4]),
    ],
)
def test_filters_match_whole_names(publisher, endpoint, wanted, seqs):
    with Subscriber(endpoint, timeout=5, **wanted) as subscriber:
        publish(publisher, result(1, fit="oven2"), result(2, "a/b"), result(3, "b", "fridge"), result(4))
        assert [got.seq for got in islice(subscriber, len(seqs))] == seqs


def test_counts_gaps_within_a_key_and_a_run(publisher, endpoint):
    stream = [result(5), result(90, "b"), result(8), result(20, run="second"), result(22, run="second")]
    with Subscriber(endpoint, timeout=5) as subscriber:
        publish(publisher, *stream)
        assert list(islice(subscriber, 5)) == stream
        assert (subscriber.missed, subscriber.restarts) == (3, 1)


def test_goes_on_after_a_timeout(publisher, endpoint):
    with Subscriber(endpoint, timeout=0.01) as subscriber:
        with pytest.raises(TimeoutError, match="no result"):
            next(subscriber)
        publish(publisher, result(1))
        assert subscriber.receive(timeout=5).seq == 1


def test_catching_up_never_goes_back_in_time(peer, publisher, endpoint):
    server = peer(zmq.REP, f"{endpoint}-control")
    with Subscriber(endpoint, timeout=5) as subscriber, Control(f"{endpoint}-control") as control:
        publish(publisher, result(6), result(7), result(8))
        with ThreadPoolExecutor() as pool:
            pool.submit(
                lambda: server.recv() and server.send(msgpack.packb({"ok": True, "results": [result(7)]}))
            )
            subscriber.catch_up(control)
        assert [got.seq for got in islice(subscriber, 2)] == [7, 8]
        assert subscriber.missed == 0


def test_refuses_what_it_cannot_read(publisher, endpoint):
    with Subscriber(endpoint, timeout=5) as subscriber:
        publish(publisher, result(1, v=2), {"fit": "oven", "key": "a"})
        with pytest.raises(ValueError, match="version 2"):
            subscriber.receive()
        with pytest.raises(ValueError, match="not a fitd result"):
            subscriber.receive()
