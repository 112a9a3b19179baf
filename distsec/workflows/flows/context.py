"""``distsec context``, and the same stage within other commands: features from a host's flows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from distsec.errors import InputError, listing
from distsec.situation.windows import Window
from distsec.storage import Location
from distsec.tables.batch import Batch
from distsec.tables.column_types import faithful_types, with_types
from distsec.tables.context import Context
from distsec.tables.flow_keys import flow_keys
from distsec.tables.read import Read, Reading, read_batches
from distsec.tables.roles import (
    CONTEXT,
    find_peer_column,
    find_port_column,
    find_source_column,
    find_time_column,
    may_be_class,
)
from distsec.tables.schema import Schema
from distsec.tables.write import PARQUET_SUFFIXES, write_tables
from distsec.workflows.flows.choices import clock, source_column
from distsec.workflows.flows.output import keeps_stamps, output_file, require_replaceable, stamp
from distsec.workflows.options import ContextOptions, FlowOptions, PathLike

Apart = Callable[[Batch], np.ndarray]
"""Numbers each flow's capture. An address is another host in each."""
_WRITTEN = "context features"
_STATES = ("flow_state", "conn_state", "state")


def context(data: PathLike | Sequence[PathLike], **options: Any) -> dict[str, Any]:
    """Write the flows, in order and with their context features, to the file ``out``.

    Takes the options of ``distsec context``, and returns what it prints with ``--json``.
    """
    parsed = ContextOptions.parse(data=data, **options)
    file = output_file(parsed)
    reading = parsed.reading()
    stage = find_context(parsed.span, parsed, next(reading()), reading)
    output = _Output(stage, reading, file)
    require_replaceable(file, _WRITTEN, output.is_earlier_output)
    rows = write_tables(output.tables(output.types), file)
    stamp(file, _WRITTEN)
    return {
        "rows": rows,
        "out": str(file),
        "data": parsed.data,
        "columns": list(stage.names),
        "skipped": reading.remarks.skipped(),
        "notes": reading.notes(),
    }


class _Output:
    """What ``context`` writes. No flow is read before it is needed, so a refusal is quick."""

    def __init__(self, stage: Context, reading: Read, file: Location) -> None:
        self._stage = stage
        self._reading = reading
        self._file = file

    @cached_property
    def _read(self) -> Read:
        return with_context(self._stage, self._reading)

    @cached_property
    def types(self) -> dict[str, pa.DataType]:
        return faithful_types(self._read())

    def tables(self, names: Iterable[str]) -> Iterator[pa.Table]:
        types = {name: self.types[name] for name in names}
        return (with_types(batch, types) for batch in self._read())

    def is_earlier_output(self, rows: Batch) -> bool:
        """``rows`` are the first ones of the file that is in the way."""
        others = [name for name in rows.names if not CONTEXT.fullmatch(name)]
        if others == rows.names or not set(others) <= set(self.types):
            return False
        if not keeps_stamps(self._file):
            return True
        # An editor's saving removes the stamp, and people label flows in this file.
        old = [flow_keys(batch, None) for batch in read_batches([str(self._file)])]
        new = [flow_keys(Batch.of(table), None) for table in self.tables(others)]
        return bool(np.isin(np.concatenate(old), np.concatenate(new)).all())


def find_context(
    span: str, options: FlowOptions, first: Batch, reread: Callable[[], Iterable[Batch]]
) -> Context:
    window, needed_by = Window.parse(span), f"Context over {span}"
    times, host = clock(options, first, reread, needed_by), source_column(options, first)
    if host is None:
        raise InputError(
            f"{needed_by} needs a source host column, and {first.origin} shows none. Name it with "
            "--source."
        )
    state = next(filter(None, map(first.find, _STATES)), None)
    peer, port = find_peer_column(first), find_port_column(first)
    return Context(str(window), window.size, times, host, peer, port, state)


def missing_span(inputs: Schema, first: Batch) -> str | None:
    """The span of the context features that a model needs, if they are all that a file lacks."""
    missing = [CONTEXT.fullmatch(name) for name in inputs.names if not first.find(name)]
    spans = {found and found[2] for found in missing}
    return spans.pop() if len(spans) == 1 else None


def scoring_reading(inputs: Schema, options: FlowOptions, also: Sequence[str] = ()) -> Reading:
    """The flows of ``options``. Of Parquet, only the columns that scoring may use are read."""
    reading = options.reading()
    if not any(Location.of(uri).suffix in PARQUET_SUFFIXES for uri in options.data):
        return reading
    first = next(reading())
    named = [getattr(options, name, None) for name in ("time", "source", "by", "label")]
    found = [find_time_column(first), find_source_column(first), "date", *_STATES]
    found += [find_peer_column(first), find_port_column(first), *filter(may_be_class, first.names)]
    used = [*inputs.names, *also, *filter(None, named + found)]
    if not all(first.find(name) for name in (*inputs.names, *filter(None, named))):
        used += first.names  # A message will list them, or context features are made from them.
    return reading.only([*used, *(own for name in used for own in first.sources(name))])


def for_model(inputs: Schema, options: FlowOptions, read: Read, apart: Apart | None = None) -> Read:
    """``read`` itself, unless the model needs context features that the files lack."""
    first = next(read())
    if span := missing_span(inputs, first):
        return with_context(find_context(span, options, first, read), read, apart)
    inputs.require_columns(first)
    return read


def with_context(stage: Context, read: Read, apart: Apart | None = None) -> Read:
    """Reads all the flows once now, and keeps only their features."""
    features = stage.features([stage.facts(batch, apart and apart(batch)) for batch in read()])

    def read_again() -> Iterator[Batch]:
        done, origins = 0, []
        for batch in read():
            origins = [batch.origin]
            if (done := done + len(batch)) > len(features):
                break
            yield stage.attached(batch, features[done - len(batch) : done])
        if done != len(features):
            raise InputError(f"{listing(origins)} changed while it was read. Give a copy of it.")

    return read_again
