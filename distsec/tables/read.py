"""Files to a stream of batches."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from distsec.errors import InputError, listing
from distsec.storage import Location, Source
from distsec.tables.batch import Batch, check_width
from distsec.tables.cutter import Cutter
from distsec.tables.delimited import Block
from distsec.tables.formats import ETHERNET, Format, find_format, standard
from distsec.tables.json_lines import JsonBlock
from distsec.tables.remarks import Remark, Remarks
from distsec.tables.text import LATER, read_lines

PARQUET = b"PAR1"
CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2", ".lz4": "lz4"}
_PARQUET_ROWS = 65_536
T = TypeVar("T")
Read = Callable[[], Iterator[Batch]]
"""Gives the same batches anew at each call."""
Piece = Block | JsonBlock | Batch


@dataclass(frozen=True)
class Reading:
    """Some files, which can be read any number of times."""

    files: Sequence[Source]
    link_header: int = ETHERNET
    passed_over: Sequence[str] = ()
    """Other files of the folders that these came from."""
    remarks: Remarks = field(default_factory=Remarks)

    def notes(self) -> list[str]:
        others = (
            f"Passed over files that hold no flows of a known format: {listing(self.passed_over)}."
        )
        return [others] * bool(self.passed_over) + self.remarks.notes()

    def __call__(self) -> Iterator[Batch]:
        """The rows of each file in turn, in batches that are never empty."""
        parsed = ((file, batch_of(piece, self.link_header)) for file, piece in self.pieces())
        return self.noted((file, len(batch), batch.remarks, batch) for file, batch in parsed)

    def pieces(self) -> Iterator[tuple[int, Piece]]:
        return ((number, piece) for number, file in enumerate(self.files) for piece in cut(file))

    def noted(self, results: Iterable[tuple[int, int, Sequence[Remark], T]]) -> Iterator[T]:
        """Takes each piece's file, rows, remarks and a value; gives the values that have rows."""
        rows = [0] * len(self.files)
        for file, count, remarks, value in results:
            self.remarks.add(file, remarks)
            rows[file] += count
            if count:
                yield value
        if not any(rows):
            why = " ".join(self.remarks.notes())
            names = listing(self.files) if len(rows) > 1 else str(self.files[0])
            raise InputError(
                f"{names} {'are' if len(rows) > 1 else 'is'} empty: no rows. {why}".strip()
            )
        for file in (file for file, count in enumerate(rows) if not count):
            self.remarks.add(file, [Remark("empty_files", str(self.files[file]), 1)])


def read_batches(uris: Sequence[str]) -> Iterator[Batch]:
    """A table that is not flows, and has no line to spare."""
    return read_whole(Reading([Location.of_file(uri) for uri in uris]))


def read_whole(reading: Reading) -> Iterator[Batch]:
    for batch in reading():
        if cut_off := [remark for remark in batch.remarks if remark.kind == "cut_lines"]:
            raise InputError(
                f"{batch.origin}, line {cut_off[0].line} is cut off. Mend or remove it."
            )
        yield batch


def cut(file: Source) -> Generator[Piece, None, None]:
    """The part of reading that must go through a file in order. It is the quick part."""
    with explained(str(file)), file.open_file() as source:
        if source.read(4) == PARQUET:
            yield from _read_parquet(source, str(file))
        elif source.size():
            cutter = Cutter(str(file))
            for lines in read_lines(file):
                yield from cutter.pieces(lines)


def batch_of(piece: Piece, link_header: int = ETHERNET) -> Batch:
    """The rest of reading. The batch may be empty."""
    with explained(piece.origin):
        return standard(piece if isinstance(piece, Batch) else piece.batch(), link_header)


def format_of(piece: Piece) -> Format | None:
    """Without parsing its rows, any of which may be broken."""
    if isinstance(piece, JsonBlock):
        return piece.format
    names = piece.layout.header if isinstance(piece, Block) else piece.table.flatten().column_names
    return find_format(names)


def expected_rows(file: Location) -> float:
    """From Parquet's own count, or from the start of a text file."""
    with explained(str(file)), file.open_file() as raw:
        if raw.read(4) == PARQUET:
            return pq.ParquetFile(raw).metadata.num_rows
        pieces = [piece for piece in islice(cut(file), 2) if not isinstance(piece, Batch)]
        rows, size = sum(len(batch_of(p)) for p in pieces), sum(len(p.lines.text) for p in pieces)
        raw.seek(0)
        codec = CODECS.get(file.suffix)
        stream = pa.CompressedInputStream(raw, codec) if codec else raw
        unpacked = len(stream.read(4 * LATER))
        return rows * unpacked / max(size, 1) * raw.size() / max(raw.tell(), 1)


@contextmanager
def explained(origin: str) -> Iterator[None]:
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
