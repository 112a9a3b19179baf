"""``distsec context``, and the same stage within other commands: features from a host's flows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from distsec.errors import InputError, listing
from distsec.situation.windows import Window
from distsec.tables.batch import Batch
from distsec.tables.contents import is_readable
from distsec.tables.context import Context
from distsec.tables.read import Read
from distsec.tables.roles import CONTEXT, find_peer_column, find_port_column
from distsec.tables.schema import Schema
from distsec.tables.values import numbers, try_numbers, words
from distsec.tables.write import write_tables
from distsec.workflows.flows.choices import clock, source_column
from distsec.workflows.flows.output import output_file
from distsec.workflows.options import ContextOptions, FlowOptions, PathLike

Apart = Callable[[Batch], np.ndarray]
"""Numbers each flow's capture. An address is another host in each."""
_STATES = ("flow_state", "conn_state", "state")


def context(data: PathLike | Sequence[PathLike], **options: Any) -> dict[str, Any]:
    """Write the flows, in order and with their context features, to the file ``out``.

    Takes the options of ``distsec context``, and returns what it prints with ``--json``.
    """
    parsed = ContextOptions.parse(data=data, **options)
    file = output_file(parsed, "context features", lambda names: any(map(CONTEXT.fullmatch, names)))
    reading = parsed.reading()
    stage = find_context(parsed.span, parsed, next(reading()), reading)
    read = with_context(stage, reading)
    is_number: dict[str, bool] = {}
    for batch in read():
        for name in batch.names:
            if is_readable(column := batch.column(name)):
                plain = not pa.types.is_temporal(column.type) and is_number.get(name, True)
                is_number[name] = plain and not try_numbers(batch, name)[1].any()
    rows = write_tables((_typed(batch, is_number) for batch in read()), file)
    return {
        "rows": rows,
        "out": str(file),
        "data": parsed.data,
        "columns": list(stage.names),
        "skipped": reading.remarks.skipped(),
        "notes": reading.notes(),
    }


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


def _typed(batch: Batch, is_number: dict[str, bool]) -> pa.Table:
    """The same columns and types for every batch, whatever its file had."""
    columns = {}
    for name, numeric in is_number.items():
        if name not in batch.names or not is_readable(batch.column(name)):
            columns[name] = pa.nulls(len(batch), pa.float64() if numeric else pa.string())
        elif numeric:
            columns[name] = pa.array(numbers(batch, name), from_pandas=True)
        else:
            columns[name] = words(batch, name, {"", "-"}).array()
    return pa.table(columns)
