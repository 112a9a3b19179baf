"""The one way in for tables: CSV or Parquet files to a stream of batches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from distsec.errors import InputError
from distsec.storage import Location, Source
from distsec.tables.batch import Batch, check_width
from distsec.tables.delimited import read_delimited

PARQUET = b"PAR1"
_PARQUET_ROWS = 65_536


def read_batches(uris: Sequence[str]) -> Iterator[Batch]:
    """The rows of each file in turn, in batches that are never empty."""
    files = [Location.of_file(uri) for uri in uris]
    for file in files:
        yield from read_source(file)


def read_source(file: Source) -> Iterator[Batch]:
    rows = 0
    for batch in _read_file(file):
        check_width(len(batch.names), str(file))
        rows += len(batch)
        if len(batch):
            yield batch
    if not rows:
        raise InputError(f"{file} is empty: it has a header but no rows.")


def _read_file(file: Source) -> Iterator[Batch]:
    try:
        with file.open_file() as source:
            if source.read(4) == PARQUET:
                yield from _read_parquet(source, str(file))
            else:
                yield from read_delimited(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {file}: {error}") from error


def _read_parquet(source: pa.NativeFile, origin: str) -> Iterator[Batch]:
    before = 0
    for rows in pq.ParquetFile(source).iter_batches(_PARQUET_ROWS):
        batch = Batch.of(rows, origin)
        yield replace(batch, positions=batch.positions + before)
        before += len(batch)
