"""A lone record takes a short cut to its rows. They must be those that it gives in company."""

from itertools import product

import numpy as np
import pytest

from fitd.samples.batch import Batch
from fitd.samples.fields import Field
from fitd.samples.options import SampleOptions
from fitd.samples.table import Tabulator

VALUES = [
    *(1.5, 7, np.nan, 1e12, None),
    *map(
        np.array, ([], [2.0], [1.0, 2.0], [np.nan, 3.0], [1.0, 1e12], [1.0, 2.0, 3.0], [[1.0, 2.0]], [1, 2])
    ),
    np.array([4.0, 5.0], ">f8"),
]


@pytest.mark.parametrize("uses_time", [False, True])
def test_the_same_rows_as_in_company(uses_time):
    tabulator = Tabulator(SampleOptions(), [(3, Field("x")), (4, Field("y"))], uses_time, 5)
    tabulator.most_rows = 2
    for values in product(VALUES, VALUES, VALUES[:1] + VALUES[5:8]):
        record = dict(zip("txy", values, strict=True))
        alone, two = (tabulator.tabulate(Batch([record] * n, [b""] * n, None, [9.0] * n)) for n in (1, 2))
        np.testing.assert_array_equal(np.tile(alone.rows, (2, 1)), two.rows, repr(record))
        assert alone.refused.get(0) == two.refused.get(0)
