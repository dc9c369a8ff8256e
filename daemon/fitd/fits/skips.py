"""Count the rows of a fit that were no samples, by cause, and complain of the last."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from fitd.fits.memory import Account
from fitd.numerics.compiler import Ints
from fitd.samples.batch import Batch
from fitd.samples.derived import Verdict
from fitd.samples.intake import Intake
from fitd.samples.keys import REFUSED, UNLABELLED
from fitd.samples.table import Table, record_of
from fitd.windows.admit import SAMPLED
from fitd.windows.bank import Runs, WindowBank

PAUSED = -3  # the slot of a row that is passed over


class Skips:
    def __init__(
        self,
        counters: Counter[str],
        windows: WindowBank,
        account: Account,
        complain: Callable[[bytes, str, bool], None],
    ) -> None:
        self._counters, self._windows, self._account, self._complain = counters, windows, account, complain
        self.last: tuple[int, int] | None = None  # the record and row behind the latest complaint

    def count_homeless(self, intake: Intake, batch: Batch, table: Table, slots: Ints) -> None:
        self._counters["ignored"] += int(np.count_nonzero(slots == PAUSED))
        if (rows := np.flatnonzero(slots == UNLABELLED)).size:
            self._counters["bad_samples"] += len(rows)
            record = record_of(table, rows[-1])
            self.last = record, int(rows[-1])
            self._complain(batch.topics[record], intake.explain_label(batch, record), False)
        if (rows := np.flatnonzero(slots == REFUSED)).size:
            self._counters["refused_keys"] += len(rows)
            cause = self._account.explain_refusal()
            self._complain(batch.topics[record_of(table, rows[-1])], cause, False)

    def count_excused(self, verdict: Verdict, runs: Runs, order: Ints | None) -> int:
        """The rows that the window skipped through no fault of theirs."""
        filtered, unmatched = (
            int(np.count_nonzero(verdict.filtered)),
            int(np.count_nonzero(verdict.unmatched)),
        )
        self._counters["filtered"] += filtered
        if unmatched:
            self._counters["unmatched"] += unmatched
            rows = np.flatnonzero(verdict.unmatched if order is None else verdict.unmatched[order])
            runs.effects[runs.stops.searchsorted(rows, "right")] = SAMPLED  # their keys are not silent
        return filtered + unmatched

    def complain_of_row(
        self, intake: Intake, batch: Batch, table: Table, verdict: Verdict | None, row: int
    ) -> None:
        cause = None
        if verdict and intake.deriver:
            if not verdict.reportable[row]:
                usable = self._windows.usable(table.rows)
                if not (others := np.flatnonzero(verdict.reportable & ~usable)).size:
                    return
                row = others[-1]
            cause = intake.deriver.explain(batch, table, verdict, row)
        record = record_of(table, row)
        self.last = record, row
        cause = cause or intake.tabulator.explain(batch, record, table.rows[row])
        self._complain(batch.topics[record], cause, False)
