"""A table that a person keeps in a spreadsheet, read whole from CSV, xlsx or Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Literal

import numpy as np
import pyarrow as pa

from distsec.errors import InputError, listing
from distsec.storage import Source
from distsec.tables.batch import Batch, find_name, unique_names
from distsec.tables.delimited import read_cells, wrong_width
from distsec.tables.layout import Row, find_header, no_header
from distsec.tables.quantities import parse_quantity
from distsec.tables.read import check_width, read_source

MAX_ROWS, MAX_CELLS = 500_000, 10_000_000
_HEAD = 200
_CHUNK = 10_000
_FOOTNOTE = re.compile(
    r"\s*([*©†¹²³]|#(?!\d)|```|((data )?sources?|notes?|quelle|fuente) ?:)", re.I
)
_NUMBERED = re.compile(r"(19|20)?\d\d?")


@dataclass(frozen=True)
class Sheet:
    batch: Batch
    notes: list[str]
    """What was passed over that the user may have meant to count."""


def read_sheet(
    source: Source,
    is_header: Callable[[list[str]], bool],
    *,
    sheet: str | None = None,
    ragged: bool = False,
) -> Sheet:
    """The table in a file. Titles, footnotes, blank rows and repeats of the header are no rows.

    ``is_header`` picks the sheet and the header row; where nothing passes, their shape does.
    ``ragged`` lets a line stop before its last cells.
    """
    origin = str(source)
    try:
        with source.open_file() as file:
            magic = file.read(4)
            if magic == b"PK\x03\x04":
                return _read_workbook(file, origin, is_header, sheet)
        if sheet is not None:
            raise InputError(f"--sheet needs an xlsx workbook, and {origin} is none.")
        if magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{origin} is an old or locked workbook. Save it as xlsx or CSV.")
        if magic == b"PAR1":
            return Sheet(join_batches(read_source(source)), [])
        with read_cells(source) as (layout, rows):
            found = _tabulate(rows, origin, "line", is_header, ragged)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {origin}: {error}") from error
    unclear = layout.decimal is None and layout.separator == ";"
    return Sheet(replace(found.batch, decimal=layout.decimal, point_unclear=unclear), found.notes)


def join_batches(batches: Iterable[Batch]) -> Batch:
    """Batches of one table as one, within the limits of a sheet."""
    parts, rows = [], 0
    for batch in batches:
        parts.append(batch)
        rows += len(batch)
        _check_size(rows, len(batch.names), batch.origin)
    if not rows:
        raise InputError(f"{parts[0].origin} is empty: it has a header but no rows.")
    return replace(
        parts[0],
        table=pa.concat_tables(part.table for part in parts),
        positions=np.concatenate([part.positions for part in parts]),
    )


def _check_size(rows: int, columns: int, origin: str) -> None:
    check_width(columns, origin)
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(f"{origin} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")


def _read_workbook(
    file: pa.NativeFile, origin: str, is_header: Callable[[list[str]], bool], wanted: str | None
) -> Sheet:
    from distsec.tables.workbook import open_workbook  # openpyxl is slow to import.

    with open_workbook(file, origin) as sheets:
        names = list(sheets) if wanted is None else [find_name(wanted, sheets) or ""]
        if names == [""]:
            raise InputError(f"{origin} has no sheet {wanted!r} (--sheet), only {listing(sheets)}.")
        heads = {name: head for name in names if (head := list(islice(sheets[name], _HEAD)))}
        if not heads:
            raise InputError(f"{origin} is empty.")
        tables = [name for name, head in heads.items() if _named_header(head, is_header) >= 0]
        tables = tables or [name for name, head in heads.items() if _holds_numbers(head)]
        name, *others = tables or list(heads)
        where = f"{origin}, sheet {name!r}" if len(sheets) > 1 else origin
        found = _tabulate(chain(heads[name], sheets[name]), where, "row", is_header, True)
    notes = [f"Read the sheet {name!r}, not {listing(others)}; see --sheet."] * bool(others)
    # Numbers are stored with a point, and only a cell typed as text can have a decimal comma.
    return Sheet(replace(found.batch, decimal=None), notes + found.notes)


def _tabulate(
    rows: Iterator[Row],
    origin: str,
    unit: Literal["line", "row"],
    is_header: Callable[[list[str]], bool],
    ragged: bool,
) -> Sheet:
    head = list(islice(rows, _HEAD))
    at = _named_header(head, is_header)
    if at < 0:
        at = _likeliest_header(head, origin, unit)
    header = _full_header(head, at)
    width = max(_width(cells) for _, cells in head[at:]) if unit == "row" else len(header)
    check_width(width, origin)
    header = header[:width] + [""] * (width - len(header))
    body = _Body(header, origin, unit, ragged)
    batch = join_batches(body.batches(chain(head[at + 1 :], rows)))
    unused = [
        name
        for name, cell in zip(batch.names, header, strict=True)
        if not cell and not any(word.strip() for word in batch.column(name).unique().to_pylist())
    ]
    notes = [f"Passed over as notes: {listing(body.footnotes, 3)}."] * bool(body.footnotes)
    return Sheet(replace(batch, table=batch.table.drop_columns(unused)), notes)


def _named_header(head: list[Row], is_header: Callable[[list[str]], bool]) -> int:
    return next((i for i, (_, cells) in enumerate(head[:30]) if is_header(cells)), -1)


def _likeliest_header(head: list[Row], origin: str, unit: str) -> int:
    at = find_header(head)
    line, header = head[at]
    numbers = [cell.strip() for cell in header if _is_number(cell)]
    # Years or 1, 2, 3 can name columns, but they do so in order.
    numbered = len(numbers) > 1 and all(map(_NUMBERED.fullmatch, numbers))
    if numbered and (min(map(int, numbers)) > 1900 or set(np.diff(list(map(int, numbers)))) == {1}):
        return at
    if numbers and 2 * len(numbers) >= _filled(header) and not header[-1].strip().isalpha():
        raise no_header(origin, f"{unit} {line}")
    # A row of group names, or a title with commas, can stand over the true header.
    below = head[at + 1][1] if at + 2 < len(head) else []
    upper = [cell.strip() for cell in header] + [""] * len(below)
    lower = {i: cell.strip() for i, cell in enumerate(below) if cell.strip()}
    tells_more = any(i and (not upper[i] or upper.count(upper[i]) > 1) for i in lower)
    is_names = len(set(lower.values())) == len(lower) > 1 and not any(map(_is_number, below))
    return at + (tells_more and is_names)


def _full_header(head: list[Row], at: int) -> list[str]:
    """A name in a cell that is merged over two rows stands in the upper one."""
    line, header = head[at]
    above = head[at - 1][1] if at and head[at - 1][0] == line - 1 else []
    above = above if _filled(above) > 1 else []
    padded = above + [""] * len(header)
    return [" ".join((cell.strip() or padded[i]).split()) for i, cell in enumerate(header)]


class _Body:
    """Turns the rows under a header into batches."""

    def __init__(
        self, header: list[str], origin: str, unit: Literal["line", "row"], ragged: bool
    ) -> None:
        self.footnotes: list[str] = []
        self._header, self._origin, self._unit, self._ragged = header, origin, unit, ragged

    def batches(self, rows: Iterator[Row]) -> Iterator[Batch]:
        names, table = unique_names(self._header), self._table_rows(rows)
        while True:
            chunk = list(islice(table, min(_CHUNK, MAX_CELLS // 10 // len(names))))
            columns = (
                zip(*(cells for _, cells in chunk), strict=True) if chunk else [()] * len(names)
            )
            arrays = [pa.array(column, pa.string()) for column in columns]
            lines = np.array([line for line, _ in chunk], dtype=np.int64)
            yield Batch(pa.table(arrays, names=names), self._origin, lines, self._unit)
            if not chunk:
                return

    def _table_rows(self, rows: Iterator[Row]) -> Iterator[Row]:
        """A lone cell is a footnote if it reads like one, or stands apart below the table."""
        header, width, named = self._header, len(self._header), _width(self._header)
        apart: list[Row] = []
        last = None
        for line, cells in rows:
            if (
                cells[0].strip() == header[0]
                and [c.strip() for c in cells[:named]] == header[:named]
            ):
                continue
            lone = width > 1 and _filled(cells) == 1
            prose = len(cells) < named and not self._ragged  # Cut up at its commas.
            if (lone or (prose and not any(map(_is_number, cells[1:-1])))) and _FOOTNOTE.match(
                cells[0]
            ):
                self.footnotes.append(" ".join(cells).strip()[:40])
            elif lone and (apart or (last and line > last + 1)):
                apart.append((line, cells))
            else:
                for held, row in (*apart, (line, cells)):
                    short = len(row) < named and not self._ragged and _filled(row) > 1
                    if short or (len(row) > width and _width(row) > width):
                        raise wrong_width(f"{self._origin}, {self._unit} {held}", len(row), named)
                    yield held, row[:width] + [""] * (width - len(row))
                apart, last = [], line
        self.footnotes += ["".join(cells).strip()[:40] for _, cells in apart]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _width(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)


def _is_number(cell: str) -> bool:
    values = (parse_quantity(cell, mark)[0] for mark in ".,")
    return any(value is not None and not np.isnan(value) for value in values)


def _holds_numbers(head: list[Row]) -> bool:
    return sum(_filled(cells) > 1 and any(map(_is_number, cells)) for _, cells in head) > 1
