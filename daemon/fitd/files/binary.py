"""Parquet and WAV, whose libraries say what each column is."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import soundfile
from pyarrow import parquet

from fitd.files.nested import leaf_paths, with_leaves
from fitd.files.source import WHOLE, Batch, Reject, Slice, Source
from fitd.files.stream import BLOCK_BYTES

_BATCH_CELLS = 2**18
_CHANNELS = {1: ["v"], 2: ["left", "right"]}


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._schema = parquet.read_schema(path)
        self.names = self._schema.names
        self.most_slices = max(1, parquet.read_metadata(path).num_row_groups)

    def paths(self) -> list[str]:
        return list(leaf_paths(self._schema))

    def batches(self, names: Collection[str] | None, reject: Reject, part: Slice = WHOLE) -> Iterator[Batch]:
        wanted = list(self.names if names is None else names)
        rows = 0
        with parquet.ParquetFile(self._path, buffer_size=BLOCK_BYTES // 16, pre_buffer=False) as file:
            groups = part.of(file.num_row_groups)
            for batch in file.iter_batches(_BATCH_CELLS // max(4, len(wanted)) + 1, groups, wanted):
                places = np.arange(len(batch)) + rows + 1
                rows += len(batch)
                self.fraction = rows / file.metadata.num_rows
                yield Batch(with_leaves(pa.table(batch), wanted), places)


class Wav(Source):
    """`t` counts seconds from the first sample. Whole-number samples are scaled so that full scale is 1."""

    sample_rate: float

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            info = soundfile.info(path)
        except soundfile.LibsndfileError as error:
            raise ValueError(f"is not a WAV file that can be read: {error.error_string}") from None
        self.sample_rate = info.samplerate
        self.names = ["t", *_CHANNELS.get(info.channels, [f"ch{i + 1}" for i in range(info.channels)])]

    def batches(self, names: Collection[str] | None, reject: Reject, part: Slice = WHOLE) -> Iterator[Batch]:
        rows = 0
        with soundfile.SoundFile(self._path) as file:
            while len(block := file.read(_BATCH_CELLS // len(self.names), always_2d=True)):
                index = np.arange(len(block)) + rows
                rows += len(block)
                self.fraction = rows / file.frames
                columns = map(pa.array, [index / self.sample_rate, *block.T])
                yield Batch(dict(zip(self.names, columns, strict=True)), index + 1)
