"""Fields within fields, named by their path: `imu.accel.x`."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from fitd.files.source import columns_of


def leaf_paths(fields: Iterable[pa.Field], prefix: str = "") -> Iterator[str]:
    """Every field's, at any depth."""
    for field in fields:
        yield prefix + field.name
        if pa.types.is_struct(field.type):
            yield from leaf_paths(field.type, f"{prefix}{field.name}.")


def with_leaves(table: pa.Table, paths: Iterable[str]) -> dict[str, pa.Array]:
    """The columns at these paths. One that the table lacks is empty."""
    columns = columns_of(table)
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
        columns = columns_of(table) | columns
    return {path: columns[path] if path in columns else pa.nulls(len(table)) for path in paths}
