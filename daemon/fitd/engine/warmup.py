"""Load or compile every kernel that a config needs, before the first message has to wait for it."""

import numpy as np

from fitd.config import Config
from fitd.engine.feed import Feed
from fitd.engine.outside import Outside
from fitd.numerics.clock import to_seconds
from fitd.samples.batch import Batch


def warm_up(config: Config) -> None:
    outside = Outside(lambda topic, payload: None, lambda source, text: None)
    for model in config.fits.values():
        feed = Feed("", "", model, config.limits, outside)
        record = {field.name: field.example() for intake in feed.fitting.intakes for field in intake.fields()}
        feed.fitting.ingest(Batch([{**record, model.time: 1.0}], [b""]))
        for readings in feed.fitting.windows.read(np.zeros(1, np.int64)):
            feed.fitting.reporter.reader.read(readings, feed.fitting.windows.store.rows, [False])
        if model.time_unit:
            to_seconds(np.zeros(0, np.complex128), 1.0)
