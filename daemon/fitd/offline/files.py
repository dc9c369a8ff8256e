"""The files of a run, and the topic of each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fitd.files import ReadOptions, Table, open_table
from fitd.files.recording import is_recording
from fitd.files.stream import STANDARD_INPUT
from fitd.models.base import Model


@dataclass
class File:
    path: Path
    topic: str
    options: ReadOptions
    has_own_topic: bool = False
    label: str = ""  # in messages, if not the path
    _peeked: Table | None = field(default=None, repr=False)

    @cached_property
    def is_recording(self) -> bool:
        return self.path != STANDARD_INPUT and is_recording(self.path)

    @cached_property
    def size(self) -> int:
        """Zero for a pipe."""
        return 0 if self.path == STANDARD_INPUT else self.path.stat().st_size

    def is_for(self, model: Model) -> bool:
        """Whether a table's rows are the fit's own."""
        return self.topic.startswith(model.topic) and self.topic not in model.joined_topics

    def for_elsewhere(self) -> "File":
        """For another process, in any folder."""
        return File(self.path.absolute(), self.topic, self.options, self.has_own_topic, str(self.path))

    def peek(self) -> Table:
        """The table that `open` will give next, as a pipe can't be opened twice."""
        self._peeked = self.open()
        return self._peeked

    def open(self) -> Table:
        table, self._peeked = self._peeked, None
        return table or open_table(self.path, self.options, self.label)


def name_files(
    arguments: Sequence[str], topic: str, joined: Collection[str], options: ReadOptions
) -> list[File]:
    """An argument is FILE or TOPIC=FILE. A file whose name is a joined topic has that topic."""
    files = []
    for text in arguments:
        own, _, rest = text.partition("=")
        if rest and not Path(text).exists() and (rest == "-" or Path(rest).exists()):
            files.append(File(Path(rest), own, options, has_own_topic=True))
        else:
            path = Path(text)
            own = next((name for name in (text, path.name, path.stem) if name in joined), topic)
            files.append(File(path, own, options))
    for file in files:
        file.size  # noqa: B018  a missing file is an error before any work
    return files
