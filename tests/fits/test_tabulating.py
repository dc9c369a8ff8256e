"""Records that are read together give the rows that each would give alone, whichever way they are read."""

import math

import numpy as np
import pytest

from fitd.samples.batch import Batch
from fitd.samples.fields import Field
from fitd.samples.options import SampleOptions
from fitd.samples.table import Tabulator

ARRIVAL = 77.0


def described(numbers, dtype="<f4", **changes):
    data = np.array(numbers, dtype).tobytes()
    fields = {"nd": True, "type": dtype, "shape": [len(numbers)], "data": data, **changes}
    return {name.encode(): value for name, value in fields.items()}


FORMS = {
    "bytes": lambda numbers: np.array(numbers, ">i4").tobytes(),
    "msgpack-numpy": described,
    "list": lambda numbers: np.array(numbers).tolist(),
    "array": lambda numbers: np.array(numbers, np.float32),
    "backwards": lambda numbers: np.array(numbers[::-1], float)[::-1],
    "unaligned": lambda numbers: np.frombuffer(b"\0" + np.array(numbers, float).tobytes(), offset=1),
}
ODD = [
    *(None, 3, True, "4", "off", 10**400, {}, [], [[1, 2]], [1, None], [1, 2, 3], b"", b"12345"),
    *(np.ones((2, 2)), np.ones((2, 1)), np.ones(2, np.int8), np.array(5.0), [1e12, 2], [1e12, 1e12]),
    *(described([1, 2], "<i2"), described([1], nd=False), described([1, 2], type=["f"])),
    *(described([1, 2], shape=shape) for shape in ([3], [2.0], [1, 2], 2, None)),
    described([1, 2], data="12345678"),
]


def tabulate(records, uses_time=True, x="x", **options):
    tabulator = Tabulator(SampleOptions(**options), [(3, Field(x)), (4, Field("y"))], uses_time, 5)
    batch = Batch(records, [b""] * len(records), None, [ARRIVAL] * len(records), np.dtype(">i4"))
    return tabulator.tabulate(batch)


@pytest.mark.parametrize("lengths", [[3], [0], [2, 0, 1], [1] * 2000, [63, 64, 65, 0, 2000], [5000]], ids=len)
@pytest.mark.parametrize("one_time", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_batches_lie_end_to_end(form, one_time, lengths):
    x = np.arange(sum(lengths))
    parts, pack = np.split(x, np.cumsum(lengths)[:-1]), FORMS[form]
    records = [{"t": i if one_time else pack(p + 9), "x": pack(p), "y": -i} for i, p in enumerate(parts)]
    numbers = np.arange(len(lengths)).repeat(lengths)
    table = tabulate(records, sigma=0.5)
    assert table.lengths.tolist() == lengths
    np.testing.assert_array_equal(
        table.rows, np.c_[4 + 0 * x, 0 * x, numbers if one_time else x + 9, x, -numbers]
    )


@pytest.mark.parametrize("uses_time", [False, True])
@pytest.mark.parametrize("field", ["x", "t"])
@pytest.mark.parametrize("form", [*FORMS, "single"])
def test_an_odd_value_touches_no_other_record(form, field, uses_time):
    good = dict.fromkeys("txy", FORMS[form]([6, 7]) if form in FORMS else 6.0)
    for odd in ODD:
        records = [good, {**good, field: odd}, good]
        table, alone = tabulate(records, uses_time), [tabulate([record], uses_time) for record in records]
        np.testing.assert_array_equal(table.rows, np.concatenate([each.rows for each in alone]), repr(odd))
        assert table.refused == ({1: alone[1].refused[0]} if alone[1].refused else {})


@pytest.mark.parametrize("shape", [[3], [2.0], None])
def test_a_wrong_shape_is_refused(shape):
    table = tabulate([{"t": 1, "x": described([1, 2], shape=shape), "y": 1}] * 2)
    assert len(table.rows) == (4 if shape is None else 0)
    assert all("not a msgpack-numpy array" in cause for cause in table.refused.values())


def test_bytes_that_are_whole_only_together_are_refused():
    table = tabulate([{"t": 1, "x": bytes(6), "y": 1}] * 2)
    assert list(table.refused) == [0, 1]


def test_a_fit_without_time_stamps_rows_whose_times_do_not_match():
    assert tabulate([{"t": [1, 2], "x": 1, "y": 1}], False).rows[:, 2].tolist() == [ARRIVAL]
    assert tabulate([{"t": [1, 2], "x": [1, 2, 3], "y": 1}], False).rows[:, 2].tolist() == [ARRIVAL] * 3
    assert tabulate([{"t": [1, math.nan], "x": [1, 2], "y": 1}], False).rows[:, 2].tolist() == [1, ARRIVAL]


def test_many_integer_nanoseconds_lose_nothing():
    nanoseconds = 1_800_000_000 * 10**9 + np.arange(3000)
    records = [{"t": part, "x": 1, "y": 1} for part in np.split(nanoseconds, 3)]
    rows = tabulate(records, time_unit="ns").rows
    np.testing.assert_allclose((rows[:, 2] - 1.8e9 + rows[:, 1]) * 1e9, np.arange(3000), atol=1e-9)


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        ({"a": {"b": [0, 2]}, "a.b[1]": 3}, 3),
        ({"a": {"b": "12"}}, math.nan),
        ({"a": {"b": {1: 5}}}, math.nan),
        ({"a": {"b": FORMS["bytes"]([4, 5])}}, 5),
        ({"a": {"b": [0]}}, math.nan),
        ({"a": 1}, math.nan),
    ],
)
def test_a_path_among_regular_records(odd, expected):
    records = [{"t": 1, "y": 1, **record} for record in ({"a": {"b": [0, 1]}}, odd)]
    np.testing.assert_array_equal(tabulate(records, x="a.b[1]").rows[:, 3], [1, expected])
