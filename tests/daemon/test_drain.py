"""Reading a socket, over inproc, where all that is sent is waiting at once."""

import sys

import pytest
import zmq

from fitd.service.drain import Drain


@pytest.fixture
def pair():
    with zmq.Context() as context, context.socket(zmq.PULL) as pull, context.socket(zmq.PUSH) as push:
        pull.rcvhwm = push.sndhwm = push.linger = 0
        pull.bind("inproc://drain")
        push.connect("inproc://drain")
        yield push, pull


def test_messages_of_any_number_of_frames_stay_in_step(pair):
    push, pull = pair
    for frames in [
        [b"lone"],
        [b""],
        [b"a", b"1"],
        [b"b", b""],
        [b"c", b"2", b"other", b"fitd.arrival=1", b""],
        [b"d", b"3\0", b"fitd.arrival=2500000000", b"more"],
        [b"lone again", b"", b"fitd.arrival=4000000000"],
        [b"", b"4"],
    ]:
        push.send_multipart(frames)
    drain = Drain(pull)
    assert drain() == (
        [b"", b"", b"a", b"b", b"c", b"d", b"", b""],
        [b"lone", b"", b"1", b"", b"2", b"3\0", b"lone again", b"4"],
        {5: 2.5, 6: 4.0},
        False,
    )
    assert drain() == ([], [], {}, False)


@pytest.mark.parametrize(("count", "size"), [(5000, 10), (4096, 10), (40, 100_000), (3, 3_000_000)])
@pytest.mark.parametrize("large", ["topic", "payload", "third"])
def test_a_backlog_comes_whole_in_bounded_parts(pair, count, size, large):
    push, pull = pair
    sent = [
        [(b"%d" % i).ljust(size * (name == large)) for name in ("topic", "payload", "third")]
        for i in range(count)
    ]
    for frames in sent:
        push.send_multipart(frames)
    drain, received, more = Drain(pull), [], True
    while more:
        topics, payloads, _, more = drain()
        assert len(topics) <= min(2048, 2**20 // size + 1)
        received += zip(topics, payloads, strict=True)
    assert received == [(topic, payload) for topic, payload, _ in sent]


def test_frames_belong_to_their_lists_alone(pair):
    push, pull = pair
    push.send_multipart([b"topic", b"payload"])
    topics, payloads, _, _ = Drain(pull)()
    counts = [sys.getrefcount(frames[0]) for frames in (topics, payloads, [bytes(9)])]
    assert len(set(counts)) == 1


def test_a_closed_socket_is_an_error(pair):
    drain = Drain(pair[1])
    pair[1].close()
    with pytest.raises(zmq.ZMQError):
        drain()
