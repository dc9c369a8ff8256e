"""Split a config into parts that need nothing of each other. The number of workers has no say in this."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

from fitd.config import Config
from fitd.service.part_folders import Place, Tie
from fitd.socket_options import TCP, is_loopback


@dataclass(frozen=True)
class Part:
    """Some fits, on what comes through some endpoints."""

    places: frozenset[Place]
    fits: frozenset[str]

    @property
    def name(self) -> str:
        digest = hashlib.sha256(repr([sorted(self.places), sorted(self.fits)]).encode()).hexdigest()
        return f"{min(self.fits)[:40]}-{digest[:8]}"

    def config(self, whole: Config) -> Config:
        inputs = {}
        for name, options in whole.inputs.items():
            ends = {
                way: [end for end in getattr(options, way) if (name, end) in self.places]
                for way in ("bind", "connect")
            }
            if any(ends.values()):
                inputs[name] = options.model_copy(update=ends)
        return replace(whole, inputs=inputs, fits={n: fit for n, fit in whole.fits.items() if n in self.fits})

    def is_local(self, config: Config) -> bool:
        """Whether its endpoints mean what the config says on the front's machine alone."""
        return any(
            end in config.inputs[name].bind or not (tcp := TCP.fullmatch(end)) or is_loopback(tcp[1])
            for name, end in self.places
        )

    def describe(self) -> str:
        ends = ", ".join(end for _, end in sorted(self.places))
        return f"{', '.join(sorted(self.fits))} on {ends}"


def split(config: Config, ties: Iterable[Tie] = ()) -> list[Part]:
    """Local parts come first, so that few shards have any."""
    places = [(name, end) for name, each in config.inputs.items() for end in (*each.bind, *each.connect)]
    parts = []
    for name, fit in config.fits.items():
        read = [place for place in places if name in config.fits_of(place[0])]
        groups = (
            [places] if fit.join else [[place] for place in read]
        )  # a joined topic may come from anywhere
        groups += [ends for tied, *ends in ties if tied == name and set(ends) <= set(read)]
        parts += [Part(frozenset(group), frozenset([name])) for group in groups]
    while len(merged := _merge(config, parts)) < len(parts):
        parts = merged
    if unread := set(places).difference(*(part.places for part in parts)):
        parts[0] = Part(parts[0].places | unread, parts[0].fits)
    return sorted(parts, key=lambda part: (not part.is_local(config), sorted(part.places), part.name))


def _merge(config: Config, parts: list[Part]) -> list[Part]:
    merged: list[Part] = []
    for part in parts:
        for i, other in enumerate(merged):
            if any(_clash(config, place, part, other) for place in part.places & other.places):
                merged[i] = Part(part.places | other.places, part.fits | other.fits)
                break
        else:
            merged.append(part)
    return merged


def _clash(config: Config, place: Place, *pair: Part) -> bool:
    """Whether both would want one socket, or one message."""
    topics = (
        [topic for name in part.fits for topic in (config.fits[name].topic, *config.fits[name].joined_topics)]
        for part in pair
    )
    return not _filters(config, place) or any(a.startswith(b) or b.startswith(a) for a, b in product(*topics))


def _filters(config: Config, place: Place) -> bool:
    options = config.inputs[place[0]]
    return options.socket == "sub" and place[1] not in options.bind


def describe_split(config: Config, parts: list[Part]) -> str:
    if len(parts) > 1:
        lines = [f"on workers: {len(parts)} parts, so up to {len(parts)} workers can share the load"]
        return "\n  ".join([*lines, *(f"part {part.name}: {part.describe()}" for part in parts)])
    if any(fit.join for fit in config.fits.values()):
        why = "a fit with a join reads every input, and no other fit can do without its messages"
    elif len(parts[0].places) > 1:
        why = "its other endpoints have no fit, or have brought the same keys"
    elif not _filters(config, *parts[0].places):
        why = "it has one endpoint, and only a SUB that connects can be split by topic"
    else:
        why = "it has one endpoint, and no two fits have topic prefixes that exclude each other"
    return f"on workers: can't be split, as {why}"
