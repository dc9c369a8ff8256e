"""What the front knows of each key: how many results it has had, and which part owns it."""

from collections import Counter, defaultdict
from collections.abc import Collection

from fitd_client.wire import result_topic


class KeyBook:
    def __init__(self) -> None:
        self.numbers: Counter[bytes] = Counter()  # the last `seq`, by topic
        self.owners: defaultdict[str, dict[str, str]] = defaultdict(dict)  # of fits that are in several parts

    def claim(self, part: str, fit: str, keys: list[str]) -> dict[str, str]:
        """Returns the other parts that own some of these already, each with one such key."""
        owners = self.owners[fit]
        return {owner: key for key in keys if (owner := owners.setdefault(key, part)) != part}

    def forget(self, part: str, fit: str, keys: list[str]) -> None:
        for key in keys:
            if self.owners[fit].get(key, part) == part:
                self.owners[fit].pop(key, None)
                self.numbers.pop(result_topic(fit, key), None)

    def numbers_of(self, fits: Collection[str]) -> dict[str, dict[str, int]]:
        found: dict[str, dict[str, int]] = {fit: {} for fit in fits}
        for topic, number in self.numbers.items():
            _, fit, key = topic[:-1].decode().split("/", 2)
            if fit in found:
                found[fit][key] = number
        return found
