"""Read all waiting messages of a socket.

A call of pyzmq for each frame costs more than all else that a sample needs, and asking it whether another frame
follows costs five times that. So a kernel calls pyzmq's own libzmq, and builds the lists that Python gets.
"""

import ctypes
import errno
import sys
from typing import Any

import llvmlite.binding
import numpy as np
import zmq
from numba import types

from fitd.numerics.compiler import Ints, inner, kernel
from fitd.service.sockets import Socket
from fitd_client.wire import stated_arrival, topic_and_payload

_MOST_MESSAGES = 2048
_MOST_BYTES = 2**20  # so that what is made of them stays in the processor's cache
_NO_WAIT = int(zmq.DONTWAIT)

_LIBZMQ = ctypes.CDLL(sys.modules[zmq.backend.Socket.__module__].__file__)
_INT, _WORD = types.intc, types.intp  # a word is a pointer or a size


def _from_libzmq(name: str, signature: Any) -> Any:
    """By name, as an address would be stale in the cache of kernels."""
    llvmlite.binding.add_symbol(name, ctypes.cast(_LIBZMQ[name], ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


_open_frame = _from_libzmq("zmq_msg_init", _INT(_WORD))
_close_frame = _from_libzmq("zmq_msg_close", _INT(_WORD))
_receive = _from_libzmq("zmq_msg_recv", _INT(_WORD, _WORD, _INT))
_has_more = _from_libzmq("zmq_msg_more", _INT(_WORD))
_data_of = _from_libzmq("zmq_msg_data", _WORD(_WORD))
_size_of = _from_libzmq("zmq_msg_size", _WORD(_WORD))
_last_error = _from_libzmq("zmq_errno", _INT())
_lock_python = types.ExternalFunction("PyGILState_Ensure", _INT())
_unlock_python = types.ExternalFunction("PyGILState_Release", types.void(_INT))
_new_bytes = types.ExternalFunction("PyBytes_FromStringAndSize", _WORD(_WORD, _WORD))
_append = types.ExternalFunction("PyList_Append", _INT(_WORD, _WORD))
_clear_exception = types.ExternalFunction("PyErr_Clear", types.void())
_let_go = types.ExternalFunction("Py_DecRef", types.void(_WORD))


class Drain:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        # glibc keeps twice the largest block that it has freed. Else each batch would fault in fresh pages.
        np.empty(12 * _MOST_BYTES, np.uint8)
        self._frame = np.zeros(8, np.int64)  # a zmq_msg_t
        self._frame_address = self._frame.ctypes.data
        self._with_thirds = np.zeros(_MOST_MESSAGES, np.int64)
        _read(0, self._frame_address, 0, 0, 0, self._with_thirds[:0])  # loads the kernel, and reads nothing

    def __call__(self) -> tuple[list[bytes], list[bytes], dict[int, float], bool]:
        """Topics, payloads, the arrivals that messages state, and whether it stopped before the socket was empty."""
        topics: list[bytes] = []
        payloads: list[bytes] = []
        thirds: list[bytes] = []
        error = _read(
            self._socket.underlying,
            self._frame_address,
            id(topics),
            id(payloads),
            id(thirds),
            self._with_thirds,
        )
        if error not in (errno.EAGAIN, 0, errno.EINTR):
            raise zmq.ZMQError(error)
        stated: dict[int, float] = {}
        for i, third in zip(self._with_thirds[: len(thirds)].tolist(), thirds, strict=True) if thirds else ():
            frames = topics[i], payloads[i], third
            if (arrival_ns := stated_arrival(frames)) is not None:
                stated[i] = arrival_ns / 1e9
                topics[i], payloads[i] = topic_and_payload(frames)
        return topics, payloads, stated, error != errno.EAGAIN


@kernel
def _read(socket: int, frame: int, topics: int, payloads: int, thirds: int, with_thirds: Ints) -> int:
    """Append to three lists, and note which messages have a third frame. Returns the error that ended it, or 0."""
    lock = _lock_python()
    _open_frame(frame)
    message = place = size = third = error = 0
    while not error and (place or (message < len(with_thirds) and size <= _MOST_BYTES)):
        if _receive(frame, socket, _NO_WAIT) < 0:
            if not (place and _last_error() == errno.EINTR):  # the rest of a message is always there
                error = _last_error()
            continue
        more, length = _has_more(frame), _size_of(frame)
        size += length
        if place == 0:
            error = _add(topics, frame, length if more else 0)
        if not error and (place == 1 or not (place or more)):
            error = _add(payloads, frame, length)
        if place == 2:
            error = _add(thirds, frame, length)
            with_thirds[third], third = message, third + 1
        message, place = (message, place + 1) if more else (message + 1, 0)
    _close_frame(frame)
    _unlock_python(lock)
    return error


@inner
def _add(frames: int, frame: int, length: int) -> int:
    copy = _new_bytes(_data_of(frame), length)
    has_failed = not copy or _append(frames, copy) < 0
    _let_go(copy)
    if has_failed:
        _clear_exception()
    return errno.ENOMEM if has_failed else 0
