"""Results wait on their worker's disk until all shares are done, and are then fetched a piece at a time."""

import pickle
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, NamedTuple

from distributed import Client, Worker, get_worker

_PIECE = 2**22  # bytes


class Spool(NamedTuple):
    worker: str
    path: str


def open_spool(folder_name: str) -> tuple[Spool, IO[bytes]]:
    """Within a task."""
    worker = get_worker()
    (folder := Path(worker.local_directory, folder_name)).mkdir(0o700, exist_ok=True)
    file = NamedTemporaryFile(dir=folder, delete=False)  # noqa: SIM115
    return Spool(worker.address, file.name), file


def fetch(client: Client, spool: Spool, target: IO[bytes]) -> Iterator[Any]:
    """Copies all of it now, so that no result is shown unless all are at hand. Returns its pickled items."""
    while piece := _fetch_piece(client, spool, target.tell()):
        target.write(piece)
    return _items(target)


def _fetch_piece(client: Client, spool: Spool, start: int) -> bytes:
    try:
        piece: bytes = client.run(_read, spool.path, start, workers=[spool.worker])[spool.worker]
    except OSError as error:
        raise OSError(
            f"the worker {spool.worker} was lost with its results, so none is shown: {error}"
        ) from None
    return piece


def remove_spools(client: Client, folder_name: str) -> None:
    client.run(_remove, folder_name, on_error="ignore")


def _read(path: str, start: int) -> bytes:
    with Path(path).open("rb") as file:
        file.seek(start)
        return file.read(_PIECE)


def _items(file: IO[bytes]) -> Iterator[Any]:
    size = file.tell()
    file.seek(0)
    while file.tell() < size:
        yield pickle.load(file)


def _remove(folder_name: str, dask_worker: Worker) -> None:
    shutil.rmtree(Path(dask_worker.local_directory, folder_name), ignore_errors=True)
