"""Decode an input's payloads into records."""

from collections.abc import Callable
from typing import Any

import msgpack
import numpy as np
import pydantic_core

from fitd.numerics.census import count_values
from fitd.samples.values import Unreadable, brief, from_bytes

Decoder = Callable[[bytes], Any]

SMALL_PAYLOAD = 4096  # bytes that can't decode to much, whatever they are


def make_decoder(wire_format: str, dtype: np.dtype[Any] | None, columns: list[str]) -> Decoder:
    if wire_format == "msgpack":
        return msgpack.unpackb  # type: ignore[no-any-return]  # it limits every length to the frame's own
    if wire_format == "json":
        return pydantic_core.from_json  # takes the bare NaN that Python's own encoder writes
    assert dtype is not None

    def decode_raw(payload: bytes) -> dict[str, Any]:
        samples = from_bytes(payload, dtype, len(columns))
        return {name: samples[i :: len(columns)] for i, name in enumerate(columns)}

    return decode_raw


def guarded(decoder: Decoder, wire_format: str, most_values: int) -> Decoder:
    """A decoder that first counts what it would build."""

    def decode(payload: bytes) -> Any:
        if wire_format == "msgpack" and len(payload) <= most_values:
            try:  # with no long array, it can do no more harm than a small payload
                return msgpack.unpackb(payload, max_array_len=SMALL_PAYLOAD)
            except ValueError:
                pass
        if len(payload) > SMALL_PAYLOAD and _count(payload, wire_format, most_values) > most_values:
            raise Unreadable(
                f"has over {most_values} values: pack its arrays, or raise [limits] max_message_bytes"
            )
        return decoder(payload)

    return decoder if wire_format == "raw" else decode


def _count(payload: bytes, wire_format: str, most: int) -> int:
    if wire_format != "msgpack":
        return sum(map(payload.count, b",:[{")) if len(payload) > most else 0
    # msgpack allocates for each array's declared length, at every depth, before it misses the items.
    if (count := count_values(np.frombuffer(payload, np.uint8), most)) < 0:
        raise ValueError("incomplete input")
    return count


def decode_all(decoder: Decoder, payloads: list[bytes]) -> list[Any]:
    """Each payload's value, or the error that it raised."""
    values: list[Any] = []
    decoded = map(decoder, payloads)
    while True:
        try:
            values.extend(decoded)  # after an error, this goes on with the next payload
        except (ValueError, TypeError) as error:
            values.append(error)
        else:
            return values


def is_rows(value: object) -> bool:
    return isinstance(value, list) and (not value or dict in map(type, value))


def explain_payload(value: object, payload: bytes, wire_format: str) -> str:
    """Why a decoded payload is neither a map nor rows."""
    if isinstance(value, Unreadable):
        return f"the payload {value}"
    hint = ""
    if wire_format == "msgpack" and payload.lstrip()[:2] in (b'{"', b"[{"):
        hint = '; it looks like JSON, so set format = "json"'
    elif wire_format == "json" and b" {" in payload[:256] and payload[:1].isalnum():
        hint = '; if a topic comes first, set framing = "space"'
    if isinstance(value, Exception):
        return (
            f"the payload {brief(payload)} is not {wire_format} ({str(value) or type(value).__name__}){hint}"
        )
    return f"the payload should be a map or an array of maps, not {brief(value)}{hint}"
