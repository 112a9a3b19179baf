"""Adds features drawn from a host's other flows, as a stage before scoring or learning."""

from collections.abc import Sequence

from distsec.core.errors import InputError
from distsec.core.spelling import spell
from distsec.data.host_context import HostContext
from distsec.data.roles import (
    find_peer_column,
    find_port_column,
    find_source_column,
    find_time_column,
)
from distsec.data.schema import Schema
from distsec.data.spread_context import CaptureNumbers, with_context
from distsec.io.batch import Batch
from distsec.io.column_names import CONTEXT, may_be_class
from distsec.io.options import FlowOptions
from distsec.io.read import Reading
from distsec.methods.situation.windows import Window
from distsec.scoring.resolve import Reread, source_column, time_reader

_STATE_COLUMNS = ("flow_state", "conn_state", "state")


def find_context(span: str, options: FlowOptions, first: Batch, reread: Reread) -> HostContext:
    """Find the columns from which context features over ``span`` are made."""
    needed_by = f"Context over {span}"
    window = Window.parse(span)
    times = time_reader(options, first, reread, needed_by)
    host = source_column(options, first)
    if host is None:
        raise InputError(
            f"{needed_by} needs a source host column, and {first.origin} shows none. Name it with "
            f"{spell('source')}."
        )
    peer = find_peer_column(first)
    port = find_port_column(first)
    state = next(filter(None, map(first.find, _STATE_COLUMNS)), None)
    return HostContext(str(window), window.size, times, host, peer, port, state)


def missing_span(inputs: Schema, first: Batch) -> str | None:
    """The span of the context features that a model needs, if they are all that a file lacks."""
    matches = [CONTEXT.fullmatch(name) for name in inputs.names if not first.find(name)]
    spans = {match[2] if match else None for match in matches}
    return spans.pop() if len(spans) == 1 else None


def scoring_reading(inputs: Schema, options: FlowOptions, also: Sequence[str] = ()) -> Reading:
    """Open the flows of ``options``. Of Parquet, only the columns that scoring may use are read."""
    reading = options.reading()
    if not reading.can_select_columns():
        return reading
    first = reading.first()
    named = [getattr(options, option, None) for option in ("time", "source", "by", "label")]
    required = [*inputs.names, *filter(None, named)]
    finders = (find_time_column, find_source_column, find_peer_column, find_port_column)
    used = [*required, *also, "date", *_STATE_COLUMNS, *filter(may_be_class, first.names)]
    used += filter(None, (find(first) for find in finders))
    if not all(map(first.find, [*required, *filter(CONTEXT.fullmatch, also)])):
        used += first.names  # A message will list them, or context features are made from them.
    return reading.select_columns(
        [*used, *(source for name in used for source in first.sources(name))]
    )


def with_model_context(
    inputs: Schema,
    options: FlowOptions,
    flows: Reading,
    first: Batch,
    captures: CaptureNumbers | None = None,
) -> Reading:
    """Add the context features that a model needs, if the ``first`` batch lacks them."""
    if span := missing_span(inputs, first):
        return with_context(find_context(span, options, first, flows), flows, captures)
    inputs.require_columns(first)
    return flows
