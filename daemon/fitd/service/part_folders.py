"""Where a daemon on workers keeps state: `shards/PART/EPOCH/` in the state folder, and a list of the parts.

Each start of a part has a new epoch, and the checkpoints move to its folder. So whatever an older copy still
writes goes nowhere. While the list names any parts, they hold the state, and no plain checkpoint counts.
"""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from fitd.config import Config
from fitd.service.state_folder import StateFolder

Place = tuple[str, str]  # an input's name, and one of its endpoints
Tie = tuple[str, Place, Place]  # a fit, and two places that have brought it the same key


class Ledger(msgspec.Struct):
    epoch: int = 0
    parts: dict[str, list[Place]] = {}
    ties: list[Tie] = []


def keeping_state_in(folder: Path, config: Config) -> Config:
    return replace(config, state=config.state.model_copy(update={"dir": str(folder)}))


class PartFolders:
    """With checkpoints off, it touches no file."""

    def __init__(self, config: Config) -> None:
        self._root, self._is_kept = config.state_folder / "shards", config.state.enabled
        self._file, self.ledger = self._root / "parts.json", Ledger()
        if self._is_kept and self._file.exists():
            try:
                self.ledger = msgspec.json.decode(self._file.read_bytes(), type=Ledger)
            except msgspec.DecodeError as error:
                raise ValueError(
                    f"{self._file} is damaged ({error}): mend it, or move its folder away"
                ) from None

    def save_ledger(self) -> None:
        if self._is_kept:
            self._root.mkdir(mode=0o700, exist_ok=True)
            with (draft := self._file.with_suffix(".new")).open("wb") as file:
                file.write(msgspec.json.encode(self.ledger))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._file)
            StateFolder(self._root).sync()

    def next_epoch(self) -> int:
        self.ledger.epoch += 1
        self.save_ledger()
        return self.ledger.epoch

    def path(self, part: str, epoch: int) -> Path:
        return self._root / part / str(epoch)

    def open(self, part: str, epoch: int) -> Path:
        """The part's folder for a new epoch, with its newest checkpoints."""
        new = self.path(part, epoch)
        if self._is_kept:
            olds = sorted(new.parent.glob("[0-9]*"), key=lambda old: int(old.name), reverse=True)
            new.mkdir(mode=0o700, parents=True)
            for old in map(StateFolder, olds):
                if not any(new.iterdir()):
                    for file in (old.newest, old.previous):
                        with suppress(FileNotFoundError):
                            file.replace(new / file.name)
                    StateFolder(new).sync()
                self._remove(old.path)
            StateFolder(new.parent).sync()
        return new

    def adopt(self, parts: dict[str, list[Place]]) -> None:
        """From now on, these hold the state."""
        for folder in self._root.glob("*/"):
            StateFolder(folder).sync()
        self.ledger.parts = parts
        self.save_ledger()
        for folder in self._root.glob("*/"):
            if folder.is_dir() and folder.name not in parts:
                self._remove(folder)

    def _remove(self, folder: Path) -> None:
        for kept in [*folder.rglob("damaged-*"), *folder.rglob("unused-*")]:
            if kept.is_file():
                kept.replace(self._root.parent / kept.name)
        shutil.rmtree(folder, ignore_errors=True)  # an old copy may be writing there
