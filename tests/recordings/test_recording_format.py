import io
import re
from pathlib import Path

import msgpack
import pytest

from fitd.files.recording import Message, Recorder, Recording, is_recording

SPECIMEN = Path(__file__).with_name("format-1.fitd")  # never written again: every release must open it
INPUTS = {"plant": {"format": "msgpack"}, "radio": {"format": "raw", "dtype": "<f4", "columns": ["y"]}}
MESSAGES = [
    (1_800_000_000_000_000_001, "plant", [b"oven/1", msgpack.packb({"t": 1, "temp": 20.5})]),
    (1_800_000_000_250_000_000, "radio", [b"\0\0\x80\x3f\0\0\0\0"]),
    (1_800_000_000_500_000_000, "plant", [b"\xff", b"", b"more"]),
]


def read(path, content):
    path.write_bytes(content)
    recording = Recording(path)
    return list(recording), recording.notes()


def test_the_specimen_opens_also_as_the_docs_read_it():
    recording = Recording(SPECIMEN)
    assert (list(recording), recording.inputs) == (MESSAGES, INPUTS)
    assert (recording.notes(), recording.fraction) == ([], 1)
    page, names = (Path(__file__).parents[2] / "docs/recordings.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert list(map(tuple, names["messages"](SPECIMEN))) == MESSAGES


def test_it_is_written_as_the_specimen_was(tmp_path):
    with (tmp_path / "new").open("wb") as file:
        recorder = Recorder(file, INPUTS)
        for message in MESSAGES:
            recorder.add(Message(*message))
        recorder.finish()
    assert (tmp_path / "new").read_bytes() == SPECIMEN.read_bytes()


def test_a_cut_at_any_byte_keeps_every_whole_message(tmp_path):
    whole = SPECIMEN.read_bytes()
    for size in range(len(whole)):
        wanted = MESSAGES[: max(0, len(list(msgpack.Unpacker(io.BytesIO(whole[:size])))) - 3)]
        messages, (note,) = read(tmp_path / "cut", whole[:size])
        assert messages == wanted
        assert f"ends after message {len(wanted)}" in note
        assert is_recording(tmp_path / "cut") == (size > 0)
        if size >= 16:
            messages, (note,) = read(tmp_path / "cut", whole[:size] + bytes(99))
            assert messages in (wanted, MESSAGES[: len(wanted) + 1])  # a message may itself end in zeros


def test_damage_at_any_byte_is_named(tmp_path):
    whole = SPECIMEN.read_bytes()
    for place in range(len(whole)):
        with pytest.raises(ValueError, match=r"damaged|not a fitd recording|upgrade fitd"):
            read(tmp_path / "bad", whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
    with pytest.raises(ValueError, match=f"damaged at byte {len(whole)}, after message 3"):
        read(tmp_path / "bad", whole * 2)
    with pytest.raises(ValueError, match="format 2, and this fitd reads 1: upgrade fitd"):
        read(tmp_path / "bad", whole[:15] + b"\2" + whole[16:])
