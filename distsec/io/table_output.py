"""Writes a row for each flow: to one file, or to a folder of Parquet parts."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import pyarrow as pa

from distsec.core.errors import InputError, OptionError
from distsec.core.spelling import spell
from distsec.core.storage import Location
from distsec.io.batch import Batch
from distsec.io.output_file import IsOutput, require_replaceable, stamp
from distsec.io.read import Reading
from distsec.io.write import RenderedRows, render, table_suffix, write_parts, write_tables

_SUCCESS = "_SUCCESS"
"""Marks a folder as whole, as in Spark and Hive."""


class TableOutput(Protocol):
    """Where the rows go."""

    def prepare(self, table: pa.Table, batch: Batch) -> Any:
        """Do what any worker can for the table that was made from a batch."""

    def write(self, prepared: Iterable[Any]) -> int:
        """Take what ``prepare`` returned, in order, and count the rows."""


def require_free(out: Location, in_parts: bool, what: str, is_output: IsOutput) -> None:
    """Refuse a place that holds anything but, in a single file, earlier output of this kind."""
    if not in_parts:
        require_replaceable(out, what, is_output)
    elif out.is_file() or (out.is_folder() and out.listing()):
        problem = f"is not empty. With {spell('parts', True)}, name a new folder."
        raise OptionError("out", problem, out)


@contextmanager
def open_output(out: Location, in_parts: bool, what: str, flows: Reading) -> Iterator[TableOutput]:
    """Open ``out`` for a block, after which it is whole or else absent."""
    if not in_parts:
        yield _OneFile(out)
        stamp(out, what)
        return
    # An object store cannot rename a folder, so there only the mark says that it is whole.
    draft = out
    if out.is_local:
        suffix = f".{secrets.token_hex(4)}.partial"
        draft = replace(out, path=out.path + suffix, shown=out.shown.rstrip("/") + suffix)
    try:
        probe = draft / "_STARTED"
        probe.write_bytes(b"")
        by_workers = flows.executor.for_files([probe]).files_are_shared
        probe.remove()
        numbers = {str(file): number for number, file in enumerate(flows.files)}
        yield _Parts(draft, numbers, by_workers)
        (draft / _SUCCESS).write_bytes(b"")
        if out.is_local:
            draft.move_to(out)
    except BaseException:
        with suppress(InputError):
            draft.remove()
        raise


@dataclass(frozen=True)
class _OneFile:
    file: Location

    def prepare(self, table: pa.Table, batch: Batch) -> RenderedRows:
        return render(table, table_suffix(self.file.path))

    def write(self, prepared: Iterable[RenderedRows]) -> int:
        return write_parts(prepared, self.file)


@dataclass(frozen=True)
class _Parts:
    """A part is named after its first input row, so the order of names is that of the rows."""

    folder: Location
    file_numbers: Mapping[str, int]
    by_workers: bool
    """Whether the workers see the folder. Otherwise they send the tables back."""

    def prepare(self, table: pa.Table, batch: Batch) -> int | tuple[str, pa.Table]:
        name = f"part-{self.file_numbers[batch.origin]:06}-{batch.positions[0]:012}.parquet"
        return self._write(name, table) if self.by_workers else (name, table)

    def write(self, prepared: Iterable[Any]) -> int:
        return sum(self._write(*each) if isinstance(each, tuple) else each for each in prepared)

    def _write(self, name: str, table: pa.Table) -> int:
        return write_tables([table], self.folder / name)
