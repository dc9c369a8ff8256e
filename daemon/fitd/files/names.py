"""Find the columns that a user's words name."""

from collections.abc import Sequence


class Names:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self._exact = set(names)

    def column(self, name: str) -> str | None:
        """The exact one, or else the only one in another letter case."""
        if name in self._exact:
            return name
        found = [known for known in self._names if known.casefold() == name.casefold()]
        return found[0] if len(found) == 1 else None

    def span(self, name: str) -> list[str] | None:
        """For `r0..r359`, those two columns and all that lie between them in the file."""
        first, last = (self.column(end.strip()) for end in name.partition("..")[::2])
        if first is None or last is None:
            return None
        start, end = self._names.index(first), self._names.index(last)
        return self._names[start : end + 1] if start <= end else self._names[end : start + 1][::-1]
