"""The one way in for tables: CSV or Parquet files to a stream of batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from distsec.errors import InputError
from distsec.storage import Location, Source
from distsec.tables.batch import Batch, check_width
from distsec.tables.delimited import Block, cut_delimited

PARQUET = b"PAR1"
_PARQUET_ROWS = 65_536
Piece = Block | Batch


def read_batches(uris: Sequence[str]) -> Iterator[Batch]:
    """The rows of each file in turn, in batches that are never empty."""
    files = [Location.of_file(uri) for uri in uris]
    for file in files:
        yield from read_source(file)


def read_source(file: Source) -> Iterator[Batch]:
    rows = 0
    for batch in map(batch_of, cut(file)):
        rows += len(batch)
        if len(batch):
            yield batch
    if not rows:
        raise no_rows(file)


def cut(file: Source) -> Iterator[Piece]:
    """The part of reading that must go through a file in order. It is the quick part."""
    with _explained(str(file)), file.open_file() as source:
        if source.read(4) == PARQUET:
            yield from _read_parquet(source, str(file))
        else:
            yield from cut_delimited(file)


def batch_of(piece: Piece) -> Batch:
    """The rest of reading. The batch may be empty."""
    with _explained(piece.origin):
        return piece.batch() if isinstance(piece, Block) else piece


def no_rows(file: object) -> InputError:
    return InputError(f"{file} is empty: it has a header but no rows.")


@contextmanager
def _explained(origin: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {origin}: {error}") from error


def _read_parquet(source: pa.NativeFile, origin: str) -> Iterator[Batch]:
    before = 0
    for rows in pq.ParquetFile(source).iter_batches(_PARQUET_ROWS):
        batch = Batch.of(rows, origin)
        check_width(len(batch.names), origin)
        yield replace(batch, positions=batch.positions + before)
        before += len(batch)
