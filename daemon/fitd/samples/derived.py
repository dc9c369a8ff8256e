"""Columns that are computed once rows have their keys and times: expressions, joined fields and waves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitd.numerics.compiler import Floats, Ints
from fitd.numerics.layout import TIME, TIME_LOW, WEIGHT
from fitd.samples.batch import Batch
from fitd.samples.expressions import interpret
from fitd.samples.fields import Equals, Field, Has, Record, Wave, explain_field
from fitd.samples.join import Complain, Joiner
from fitd.samples.lags import Past
from fitd.samples.options import SampleOptions
from fitd.samples.table import Table, record_of, row_messages, sigma_to_weight
from fitd_client.arithmetic import Expression, Lag, Match

Mask = NDArray[np.bool_]


class Verdict(NamedTuple):
    """What became of a table's rows. Those that are filtered or unmatched have been made unusable."""

    filtered: Mask
    unmatched: Mask
    reportable: Mask  # worth a complaint, if unusable
    undecided: Mask  # `when` is neither true nor false


class _Term(NamedTuple):
    text: str
    meaning: Expression | str

    def variables(self) -> Iterator[str | Match]:
        return iter([self.meaning]) if isinstance(self.meaning, str) else variables_of(self.meaning)

    def compute(self, values: dict[Any, Any], inputs: dict[Field, Floats]) -> Any:
        if isinstance(self.meaning, str):
            return values[self.meaning]
        column = self.meaning.evaluate(values)
        if (has := inputs.get(Has(self.text))) is None:
            return column
        return np.where(has, inputs[Field(self.text)], column)


def variables_of(expression: Expression) -> Iterator[str | Match]:
    yield from expression.names
    for extra in expression.extras:
        yield from variables_of(extra.of) if isinstance(extra, Lag) else [extra]


def is_derived(source: Field, options: SampleOptions) -> bool:
    if type(source) is not Field:
        return isinstance(source, Wave)
    meaning = interpret(source.name)
    return not isinstance(meaning, str) or meaning == options.time or _join_of(meaning, options) is not None


def _join_of(variable: str, options: SampleOptions) -> str | None:
    name, _, rest = variable.partition(".")
    return name if rest and name in options.join else None


class Deriver:
    def __init__(self, options: SampleOptions, places: list[tuple[int, Field]]) -> None:
        self._options = options
        self._places = [(place, source, self._term_of(source)) for place, source in places]
        self._when = self._term_of(Field(options.when)) if options.when else None
        self._terms = [*filter(None, [self._when]), *(term for _, _, term in self._places)]
        self._own: dict[str | Match, Field] = {}
        joined: dict[str, dict[Any, Field]] = {}
        variables = dict.fromkeys(used for term in self._terms for used in term.variables())
        for used in variables:
            field = Field(used) if isinstance(used, str) else Equals(*used)
            if name := _join_of(field.name, options):
                joined.setdefault(name, {})[used] = replace(field, name=field.name[len(name) + 1 :])
            elif used != options.time:
                self._own[used] = field
        self.joiners = [Joiner(name, options, fields) for name, fields in joined.items()]
        self.uses_time = bool(joined) or options.time in variables
        self.past = Past([term.meaning for term in self._terms if not isinstance(term.meaning, str)])
        self._namesakes = [Field(term.text) for term in self._terms if not isinstance(term.meaning, str)]

    def _term_of(self, source: Field) -> _Term:
        if not isinstance(source, Wave):
            return _Term(source.name, interpret(source.name))
        return self._term_of(source.x) if source.x else _Term(self._options.time, self._options.time)

    def inputs(self, records: Sequence[Record]) -> list[Field]:
        """The fields to read. One that is named exactly as an expression is written takes its place."""
        present = [field for field in self._namesakes if field.occurs(records)]
        return [*self._own.values(), *present, *(Has(field.name) for field in present)]

    def needs(self, records: Sequence[Record]) -> list[Field]:
        """The fields that these records can't do without."""
        terms = [term for term in self._terms if not Field(term.text).occurs(records)]
        return [self._own[used] for term in terms for used in term.variables() if used in self._own]

    def derive(self, batch: Batch, table: Table, slots: Ints, complain: Complain) -> Verdict:
        """Fill in the table's rows. There is a slot for each."""
        rows, keyed = table.rows, slots >= 0
        values: dict[Any, Any] = {used: table.inputs[field] for used, field in self._own.items()}
        values[self._options.time] = rows[:, TIME]
        unmatched = filtered = undecided = np.zeros(len(rows), np.bool_)
        for joiner in self.joiners:
            unmatched = unmatched | joiner.match(rows, row_messages(batch, table), values, complain)
        has_past = self.past.advance(slots, values) >= self.past.reach if self.past else True
        self._fill(table, values)
        if self._when:
            truth = self._when.compute(values, table.inputs)
            filtered, undecided = keyed & (truth == 0), keyed & np.isnan(truth)
            # Without a time a row can't move `value`; without a weight it still can.
            rows[filtered | undecided, TIME] = math.nan
        if self.joiners:
            unmatched &= keyed & ~filtered
            rows[unmatched, WEIGHT] = math.nan
        return Verdict(filtered, unmatched, keyed & has_past & ~(filtered | unmatched), undecided)

    def _fill(self, table: Table, values: dict[Any, Any]) -> None:
        rows = table.rows
        for place, source, term in self._places:
            if not isinstance(source, Wave):
                column = term.compute(values, table.inputs)
                is_sigma = place == WEIGHT and self._options.sigma
                rows[:, place] = sigma_to_weight(column) if is_sigma else column
            elif not source.sine:  # whose place is the next
                low = rows[:, TIME_LOW] if term.meaning == self._options.time else 0.0
                rows[:, place], rows[:, place + 1] = source.both_at(term.compute(values, table.inputs), low)

    def explain(self, batch: Batch, table: Table, verdict: Verdict, row: int) -> str | None:
        """Why a row was skipped, if a computed column is the cause."""
        if self._when and verdict.undecided[row]:
            return self._explain_term(self._when, batch, table, row)
        for place, _, term in self._places:
            if math.isfinite(table.rows[row, TIME]) and not math.isfinite(table.rows[row, place]):
                return self._explain_term(term, batch, table, row)
        return None

    def _explain_term(self, term: _Term, batch: Batch, table: Table, row: int) -> str:
        record = record_of(table, row)
        if Field(term.text).occurs([batch.records[record]]):
            return explain_field(Field(term.text), batch.records[record], batch.dtype)
        for field in filter(None, map(self._own.get, term.variables())):
            if math.isnan(table.inputs[field][row]):
                return f"in {term.text!r}, {explain_field(field, batch.records[record], batch.dtype)}"
        return f"{term.text!r} gives no usable number"

    def save(self, slots: Ints) -> dict[str, Any]:
        return {"past": self.past.save(slots), "joins": [each.references.save() for each in self.joiners]}

    def restore(self, saved: dict[str, Any]) -> None:
        self.past.restore(saved["past"])
        for joiner, columns in zip(self.joiners, saved["joins"], strict=True):
            joiner.references.restore(columns)
