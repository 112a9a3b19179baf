"""Streams a delimited text file as batches of text cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from distsec.errors import InputError
from distsec.storage import Source
from distsec.tables.batch import Batch, check_width, unique_names
from distsec.tables.layout import Layout, Row, find_layout

MAX_LINE = 100_000
"""Characters in one line."""
_SAMPLE = 1 << 20
_BLOCK = 1 << 23
ENCODINGS = ["utf-8", "windows-1252"]  # The first that fits, unless a byte-order mark decides.


@dataclass(frozen=True)
class Block:
    """Whole rows of a file as text, with all that it takes to parse them anywhere."""

    text: str
    line: int
    layout: Layout
    origin: str
    encoding: str

    def batch(self) -> Batch:
        """Blank rows and repeats of the header are no rows."""
        layout, names = self.layout, unique_names(self.layout.header)
        table, lines = _parse(self.text, names, layout, self.origin, self.line)
        unclear = layout.decimal is None and layout.separator == ";"
        batch = Batch(table, self.origin, lines, "line", layout.decimal, unclear, self.encoding)
        blank = _rows_equal_to(table, [""] * len(names))
        return batch.filter(~(blank | _rows_equal_to(table, layout.header)))


def cut_delimited(source: Source) -> Iterator[Block]:
    """Yield at least one block."""
    origin = str(source)
    with _open_text(source) as text:
        block = _next_block(text, _SAMPLE, origin, 1)
        layout = find_layout(block, origin)
        check_width(len(layout.header), origin)
        block = "".join(block.split("\n", layout.header_line)[layout.header_line :])
        line = layout.header_line + 1
        while True:
            yield Block(block, line, layout, origin, text.encoding)
            line += block.count("\n")
            if not (block := _next_block(text, _BLOCK, origin, line)):
                return


@contextmanager
def read_cells(source: Source) -> Iterator[tuple[Layout, Iterator[Row]]]:
    """The layout, and every row that holds anything: titles and notes too."""
    origin = str(source)

    def rows(block: str) -> Iterator[Row]:
        line = 1
        while block:
            yield from _split(block, layout.separator, origin, line)
            line += block.count("\n")
            block = _next_block(text, _SAMPLE, origin, line)

    with _open_text(source) as text:
        first = _next_block(text, _SAMPLE, origin, 1)
        layout = find_layout(first, origin)
        yield layout, rows(first)


@contextmanager
def _open_text(file: Source) -> Iterator[TextIO]:
    with file.open_stream() as stream:
        head = stream.read(_SAMPLE)
    if len(head) == _SAMPLE:
        head = head.rpartition(b"\n")[0]  # Whole lines, so that no character is cut in two.
    start = UnicodeDammit(head, user_encodings=ENCODINGS)
    if "\0" in (start.unicode_markup or ""):
        raise InputError(f"{file} is not text. Give a CSV or Parquet file.")
    try:
        with (
            file.open_stream() as stream,
            io.TextIOWrapper(stream, encoding=start.original_encoding) as text,
        ):
            yield text
    except UnicodeError as error:
        raise InputError(f"{file} changes encoding partway. Save it as UTF-8.") from error


def _next_block(text: TextIO, size: int, origin: str, line: int) -> str:
    """About ``size`` characters, ending at a line end outside quotes."""
    block = text.read(size).removeprefix("\ufeff") + text.readline(MAX_LINE + 1)
    quotes, rest = block.count('"'), ""
    while quotes % 2 and len(rest) < MAX_LINE and (more := text.readline(MAX_LINE + 1)):
        quotes += more.count('"')
        rest += more
    block += rest
    start = 0
    while len(block) - start > MAX_LINE:
        end = block.rfind("\n", start, start + MAX_LINE + 1)
        if end < 0:
            line += block.count("\n", 0, start)
            raise InputError(f"{origin}, line {line} is over the limit of {MAX_LINE:,} characters.")
        start = end + 1
    return block


def _parse(
    block: str, names: list[str], layout: Layout, origin: str, line: int
) -> tuple[pa.Table, np.ndarray]:
    """A block as a table, and the line on which each row starts."""
    line_count = block.count("\n") + (not block.endswith("\n"))
    # Arrow is fast, but tells neither lines nor where a quote after a space begins.
    if not _has_spaced_quote(block, layout.separator):
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK // 4),
                pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            if table.num_rows == line_count:
                return table, np.arange(line, line + line_count)
        except pa.ArrowInvalid:
            pass
    return _parse_by_line(block, names, layout, origin, line)


def _has_spaced_quote(block: str, separator: str) -> bool:
    start = f"(^|{re.escape(separator)})"
    return ' "' in block and bool(re.search(f'{start} +"', block, re.MULTILINE))


def _parse_by_line(
    block: str, names: list[str], layout: Layout, origin: str, line: int
) -> tuple[pa.Table, np.ndarray]:
    width = len(names)
    named = max(i for i, name in enumerate(layout.header) if name.strip()) + 1
    rows, lines = [], []
    for start, cells in _split(block, layout.separator, origin, line):
        if len(cells) < named or any(cell.strip() for cell in cells[width:]):
            raise wrong_width(f"{origin}, line {start}", len(cells), named)
        rows.append(cells[:width])
        lines.append(start)
    longest = max(rows, key=len, default=[])
    if len(longest) * len(rows) > 10 * len(block):  # Padding all rows to it would take gigabytes.
        raise wrong_width(f"{origin}, line {lines[rows.index(longest)]}", len(longest), named)
    arrays = [pa.array(column, pa.string()) for column in zip_longest(*rows, fillvalue="")]
    arrays += [pa.repeat("", len(rows))] * (width - len(arrays))
    return pa.table(arrays, names=names), np.array(lines, dtype=np.int64)


def wrong_width(where: str, cells: int, named: int) -> InputError:
    return InputError(
        f"{where} has {cells} cells, but the header has {named}. Mend or remove that line."
    )


def _split(block: str, separator: str, origin: str, line: int) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True, strict=True)
    start = line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield start, cells
            start = line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{origin}, line {start}: broken quotes ({error}).") from error


def _rows_equal_to(table: pa.Table, cells: list[str]) -> np.ndarray:
    equal = np.ones(table.num_rows, dtype=bool)
    for column, cell in zip(table.columns, cells, strict=True):
        if not equal.any():
            break
        equal &= pc.equal(pc.utf8_trim(column, " \t\xa0\ufeff"), cell.strip()).to_numpy()
    return equal
