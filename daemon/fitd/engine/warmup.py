"""Load or compile every kernel that a config needs, before the first message has to wait for it."""

from collections.abc import Iterator

import numpy as np

from fitd.config import Config
from fitd.engine.feed import Feed
from fitd.engine.outside import nowhere
from fitd.numerics.census import count_values
from fitd.numerics.clock import to_seconds
from fitd.samples.batch import Batch
from fitd.samples.rows import warm_up_rows
from fitd.windows.store import make_readings


def _spare_feeds(config: Config) -> Iterator[Feed]:
    outside = nowhere()
    return (Feed("", "", model, config.limits, outside) for model in config.fits.values())


def warm_up(config: Config) -> None:
    warm_up_windows(config)
    warm_up_models(config)


def warm_up_windows(config: Config) -> None:
    for feed in _spare_feeds(config):
        record = {field.name: field.example() for field in feed.fitting.fields()}
        feed.fitting.ingest(Batch([{**record, feed.model.time: 1.0}], [b""]))


def warm_up_models(config: Config) -> None:
    count_values(np.frombuffer(b"\0", np.uint8), 1)
    warm_up_rows()
    to_seconds(np.zeros(0, np.complex128), 1.0)
    for feed in _spare_feeds(config):
        store = feed.fitting.windows.store
        feed.fitting.windows.usable(store.rows)
        reporter = feed.fitting.reporter
        (reporter.stencil or reporter.reader).read(make_readings(store, 0), store.rows, [])
