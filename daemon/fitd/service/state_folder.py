"""The files in the state folder. Whenever the process dies, a whole checkpoint is among them."""

import errno
import fcntl
import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.newest, self.previous, self.draft = (path / f"checkpoint{end}" for end in ("", ".old", ".new"))
        self._lock: int | None = None

    def lock(self) -> None:
        """Until `close`, or for as long as the process lives."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(
                f"another fitd keeps its state in {self.path}: stop it, or set dir under [state]"
            ) from None
        _sync(self.path.parent)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)

    def sync(self) -> None:
        _sync(self.path)

    def promote_draft(self) -> None:
        with suppress(FileNotFoundError):
            self.newest.replace(self.previous)
        self.draft.replace(self.newest)
        self.sync()

    def drop_draft(self) -> None:
        with suppress(OSError):
            self.draft.unlink()

    def set_aside(self, file: Path) -> Path:
        return file.rename(self._new_name("damaged"))

    def keep_copy(self, file: Path) -> Path:
        copy = self._new_name("unused")
        try:
            copy.hardlink_to(file)  # takes no room, and a checkpoint is never written in place
        except OSError:
            shutil.copy(file, copy)
        return copy

    def _new_name(self, why: str) -> Path:
        return self.path / f"{why}-{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(8)}"


def _sync(folder: Path) -> None:
    """Make its names survive a power cut. A parent may be closed to us, and some file systems refuse."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EROFS):
            raise
    finally:
        os.close(descriptor)
