"""Parquet."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from .table import Table


class Parquet(Table):
    def _open(self) -> pa.Schema:
        with self._file() as file:
            self.expected_rows = file.metadata.num_rows
            return pa.schema([(field.name, _plain(field.type)) for field in file.schema_arrow])

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        fields = [self.schema.field(at) for at in positions]
        with self._file() as file:
            for batch in file.iter_batches(rows, columns=[field.name for field in fields]):
                yield [batch[field.name].cast(field.type) for field in fields]

    def _file(self) -> parquet.ParquetFile:
        # Otherwise a whole row group is fetched at once, and a file may be a single one.
        return parquet.ParquetFile(pa.OSFile(str(self.path)), buffer_size=2**20, pre_buffer=False)


def _plain(kind: pa.DataType) -> pa.DataType:
    """The ordinary type for the same values."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    return {pa.string_view(): pa.string(), pa.float16(): pa.float32()}.get(kind, kind)
