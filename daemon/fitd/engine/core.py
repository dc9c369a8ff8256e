"""All inputs and fits of a config."""

import math
from typing import Any

from fitd.config import Config
from fitd.engine import feed, source
from fitd.engine.feed import Feed
from fitd.engine.frame_feed import FrameFeed
from fitd.engine.outside import Outside
from fitd.engine.slow_feed import SlowFeed
from fitd.engine.source import Source
from fitd.models.base import Model
from fitd.models.edges.model import Edges


def _kind_of_feed(model: Model) -> type[Feed]:
    return FrameFeed if isinstance(model, Edges) else SlowFeed if model.design().needs_rows else Feed


class Engine:
    def __init__(self, config: Config, run: str, outside: Outside) -> None:
        self.config, self.run, self.outside = config, run, outside
        self.feeds = {
            name: _kind_of_feed(fit)(name, run, fit, config.limits, outside)
            for name, fit in config.fits.items()
        }
        self.sources = {
            name: Source(
                name,
                options,
                [self.feeds[fit] for fit in config.fits_of(name)],
                [*self.feeds.values()],
                config.limits,
                outside,
            )
            for name, options in config.inputs.items()
        }

    def publish(self, most: int) -> bool:
        """Send up to so many waiting results of each fit, and say whether more wait."""
        more = False
        for each in self.feeds.values():
            if each.has_work:
                each.publish(most)
                more = more or each.has_work
        return more

    def tick(self) -> float:
        """Do what is due by now, and return when more will be."""
        soonest = math.inf
        for each in self.feeds.values():
            if each.deadline() <= self.outside.now:
                each.tick()
            soonest = min(soonest, each.deadline())
        return soonest

    def status(self) -> dict[str, Any]:
        inputs = {name: each.status() for name, each in self.sources.items()}
        fits = {name: each.status() for name, each in self.feeds.items()}
        counters = {name: sum(fit["counters"][name] for fit in fits.values()) for name in feed.COUNTERS}
        # A message that several fits refuse is one bad message, so the inputs have the last word.
        counters |= {
            name: sum(each["counters"][name] for each in inputs.values()) for name in source.COUNTERS
        }
        return {"run": self.run, "counters": counters, "inputs": inputs, "fits": fits}
