"""Rows as Parquet, with a schema that does not depend on what the rows hold."""

import json
from collections.abc import Iterator
from dataclasses import is_dataclass
from itertools import islice
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq

from firstfault.batch.rows import COLUMNS, Row

_ROWS_A_GROUP = 2000


def write(rows: Iterator[bytes], path: Path) -> None:
    schema = pa.schema({name: _arrow_type(kind) for name, kind in COLUMNS.items()})
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while group := [json.loads(row) for row in islice(rows, _ROWS_A_GROUP)]:
            writer.write_table(pa.Table.from_pylist(group, schema))


def read(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        for group in pq.ParquetFile(file).iter_batches(_ROWS_A_GROUP):
            yield from group.to_pylist()


def _arrow_type(kind: Any) -> Any:
    if get_origin(kind) is list:
        return pa.list_(_arrow_type(get_args(kind)[0]))
    if type(None) in get_args(kind):
        return _arrow_type(get_args(kind)[0])
    if is_dataclass(kind):
        return pa.struct({name: _arrow_type(part) for name, part in get_type_hints(kind).items()})
    return {int: pa.int64(), float: pa.float64()}.get(kind, pa.string())
