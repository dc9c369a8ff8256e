"""All inputs and fits of a config."""

from typing import Any

from fitd.config import Config
from fitd.engine import feed, source
from fitd.engine.feed import Feed
from fitd.engine.frame_feed import FrameFeed
from fitd.engine.identity import identity
from fitd.engine.outside import Outside
from fitd.engine.slow_feed import SlowFeed
from fitd.engine.source import Source
from fitd.fits.memory import Budget
from fitd.models.base import Model
from fitd.models.edges.model import Edges


def _kind_of_feed(model: Model) -> type[Feed]:
    return FrameFeed if isinstance(model, Edges) else SlowFeed if model.design().needs_rows else Feed


class Engine:
    def __init__(self, config: Config, run: str, outside: Outside) -> None:
        self.config, self.run, self.outside = config, run, outside
        self.feeds = {name: self._make_feed(name) for name in config.fits}
        self.sources = {name: self._make_source(name) for name in config.inputs}
        self._share_memory()

    def _share_memory(self) -> None:
        Budget(self.config.limits.max_memory, [each.fitting.account for each in self.feeds.values()])

    def _make_feed(self, name: str) -> Feed:
        fit = self.config.fits[name]
        return _kind_of_feed(fit)(name, self.run, fit, self.config.limits, self.outside)

    def _make_source(self, name: str) -> Source:
        own, config = [self.feeds[fit] for fit in self.config.fits_of(name)], self.config
        return Source(name, config.inputs[name], own, [*self.feeds.values()], config.limits, self.outside)

    def reconfigure(self, config: Config) -> dict[str, list[str]]:
        """Returns the fits that were `kept`, `started` afresh and `removed`."""
        before, self.config = self.config, config
        outcome: dict[str, list[str]] = {"kept": [], "started": [], "removed": []}
        old_feeds = dict(self.feeds)
        self.feeds.clear()
        for name, fit in config.fits.items():
            old = old_feeds.get(name)
            is_kept = old is not None and identity(old.model) == identity(fit)
            outcome["kept" if is_kept else "started"].append(name)
            if old and old.model == fit and before.limits == config.limits:
                self.feeds[name] = old_feeds.pop(name)
                continue
            self.feeds[name] = self._make_feed(name)
            if is_kept:
                self.feeds[name].take_over(old_feeds.pop(name))
        for name, old in old_feeds.items():
            old.retire()
            outcome["removed"] += [name] * (name not in config.fits)
        self._share_memory()
        old_sources, self.sources = self.sources, {name: self._make_source(name) for name in config.inputs}
        for name in old_sources.keys() & self.sources.keys():
            self.sources[name].take_over(old_sources[name])
        return outcome

    def publish(self, most: int) -> bool:
        """Send up to so many waiting results of each fit, and say whether more wait."""
        more = False
        for each in self.feeds.values():
            if each.has_work:
                each.publish(most)
                more = more or each.has_work
        return more

    def tick(self) -> None:
        """Do what is due by now."""
        for each in self.feeds.values():
            if each.deadline() <= self.outside.now:
                each.tick()

    def deadline(self) -> float:
        """When more will be due."""
        return min(map(Feed.deadline, self.feeds.values()))

    def status(self) -> dict[str, Any]:
        inputs = {name: each.status() for name, each in self.sources.items()}
        fits = {name: each.status() for name, each in self.feeds.items()}
        return {"run": self.run, "counters": total_counters(inputs, fits), "inputs": inputs, "fits": fits}


def total_counters(inputs: dict[str, Any], fits: dict[str, Any]) -> dict[str, int]:
    """A message that several fits refuse is one bad message, so the inputs have the last word."""
    return {
        name: sum(section["counters"][name] for section in sections.values())
        for sections, names in ((fits, feed.COUNTERS), (inputs, source.COUNTERS))
        for name in names
    }
