"""Reads files as batches, in this thread or wherever an executor runs."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from distsec.cluster.executor import Executor, Part
from distsec.cluster.tracing import named_like
from distsec.core.errors import InputError
from distsec.core.sources import Source
from distsec.core.storage import Location, open_source
from distsec.core.text import quoted_list
from distsec.io.batch import Batch
from distsec.io.names import alphanumeric_name
from distsec.io.read_settings import ReadSettings, Task
from distsec.io.read_warnings import ReadWarning, ReadWarnings
from distsec.io.readers.registry import reader_for_suffix

T = TypeVar("T")
BatchSource = Callable[[], Iterator[Batch]]
"""Gives the same batches anew at each call."""


class _Outcome(NamedTuple):
    """What became of one chunk of a file. If it has no rows, the value is None."""

    rows: int
    warnings: Sequence[ReadWarning]
    value: Any


@dataclass(frozen=True)
class Reading:
    """Some files, which can be read any number of times.

    Each way of reading them gives the same batches, in the same order, and none that is empty.
    """

    files: Sequence[Source]
    settings: ReadSettings = field(default_factory=ReadSettings)
    file_notes: Sequence[str] = ()
    """Which other files were given or found, and why they are not read."""
    warnings: ReadWarnings = field(default_factory=ReadWarnings)
    executor: Executor = field(default_factory=Executor)
    """Where ``map`` and ``hold`` read and work."""
    given: BatchSource | None = None
    """Gives the batches in place of the files, as for the body of a request."""
    rows_by_node: Counter[str] = field(default_factory=Counter)
    """Where the last pass of ``map`` or ``hold`` did its work."""

    def notes(self) -> list[str]:
        """Say what has been skipped or assumed so far."""
        return [*self.file_notes, *self.warnings.notes()]

    def on(self, executor: Executor) -> "Reading":
        """The same reading, with another executor."""
        return replace(self, executor=executor)

    def held_on(self, executor: Executor) -> "Reading":
        """Like ``on``, for results that Ray may have to make again, from the very same rows."""
        if not executor.is_remote:
            return self.on(executor)
        files = [file.as_it_is_now() if isinstance(file, Location) else file for file in self.files]
        return replace(self, files=files, executor=executor)

    def extended(self, extend: Callable[[Batch], Batch]) -> "Reading":
        """The same reading, with one more function that adds columns to each batch."""
        earlier = self.settings.extend
        both = partial(_in_turn, earlier, extend) if earlier else extend
        return replace(self, settings=replace(self.settings, extend=both))

    def __call__(self) -> Iterator[Batch]:
        """Yield the batches in this thread."""
        here = replace(self, executor=Executor(), rows_by_node=Counter())
        return here.map(lambda batch: batch)

    def first(self) -> Batch:
        """Read the first batch in this thread."""
        return next(self())

    def map(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """Apply a function to each batch, and yield the results in order."""
        return (value for value, _ in self._run(work, holds=False))

    def hold(self, work: Callable[[Batch], tuple[T, Any]]) -> Iterator[tuple[T, Any]]:
        """Like ``map``, for a function that returns a summary and a value that is not fetched.

        Yields each summary with the handle of its value, which the executor holds.
        """
        return self._run(work, holds=True)

    def can_select_columns(self) -> bool:
        """Whether ``select_columns`` would save work. This goes by the files' names."""
        readers = (reader_for_suffix(file.suffix) for file in self.files)
        return not self.settings.owners and any(reader.selects_columns for reader in readers)

    def select_columns(self, columns: Iterable[str]) -> "Reading":
        """Make a fresh reading that may leave out all other columns."""
        if self.settings.owners:  # Flows are compared by columns that the command may not need.
            return replace(self, warnings=ReadWarnings())
        settings = replace(self.settings, needed=frozenset(map(alphanumeric_name, columns)))
        return replace(self, settings=settings, warnings=ReadWarnings())

    def collect(self, results: Iterable[tuple[int, int, Sequence[ReadWarning], T]]) -> Iterator[T]:
        """Record the warnings of finished tasks, and yield the values of those that had rows.

        Each result is a file's index, a number of rows, their warnings and a value.
        """
        rows = [0] * len(self.files)
        for file, count, warnings, value in results:
            self.warnings.add(file, warnings)
            rows[file] += count
            if count:
                yield value
        if not any(rows):
            subject = f"{quoted_list(self.files)} are" if len(rows) > 1 else f"{self.files[0]} is"
            raise InputError(" ".join([f"{subject} empty: no rows.", *self.warnings.notes()]))
        for file, count in enumerate(rows):
            if not count and not self.warnings.has(file, "repeated_flows"):
                self.warnings.add(file, [ReadWarning("empty_files", str(self.files[file]), 1)])

    def _run(self, work: Callable[[Batch], Any], *, holds: bool) -> Iterator[tuple[Any, Any]]:
        if self.given:
            values = map(work, map(self.settings.extend or Batch.parse, self.given()))
            return values if holds else ((value, None) for value in values)
        return self.collect(self._results(work, holds))

    def _results(
        self, work: Callable[[Batch], Any], holds: bool
    ) -> Generator[tuple[int, int, Sequence[ReadWarning], Any], None, None]:
        apply = named_like(work, partial(_apply, self.settings, work, holds))
        self.rows_by_node.clear()
        with closing(self.executor.map_chunks(self._parts(), apply, holds=holds)) as results:
            for source, (rows, warnings, value), held, node in results:
                self.rows_by_node[node] += rows
                yield source, rows, warnings, (value, held)

    def _parts(self) -> Iterator[Part]:
        has_idle_workers = len(self.files) < self.executor.workers
        for index, file in enumerate(self.files):
            for part in self.settings.parts(file, self.executor):
                yield replace(part, source=index, hands_on=part.hands_on and has_idle_workers)


def _in_turn(
    first: Callable[[Batch], Batch], second: Callable[[Batch], Batch], batch: Batch
) -> Batch:
    return second(first(batch))


def _apply(settings: ReadSettings, work: Callable[[Batch], Any], holds: bool, task: Task) -> Any:
    batch = settings.batch(task)
    if not holds:
        return _Outcome(len(batch), batch.warnings, work(batch) if len(batch) else None)
    summary, held = work(batch) if len(batch) else (None, None)
    return _Outcome(len(batch), batch.warnings, summary), held


def read_batches(files: Sequence[Source | str]) -> Iterator[Batch]:
    """Read tables that are not logs, so that a last line that is cut off is an error."""
    for batch in Reading(list(map(open_source, files)))():
        for warning in batch.warnings:
            if warning.kind == "cut_lines":
                raise InputError(
                    f"{batch.origin}, line {warning.line} is cut off. Fix or remove it."
                )
        yield batch
