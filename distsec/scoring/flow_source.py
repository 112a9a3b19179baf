"""Opens the flows that a model is to score, in threads or across a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from distsec.cluster.choice import streaming_executor, uses_cluster
from distsec.data.schema import Schema
from distsec.io.options import FlowOptions
from distsec.io.read import Reading
from distsec.scoring.context import missing_span, scoring_reading, with_model_context
from distsec.scoring.results import ReadSummary


@contextmanager
def on_executor(reading: Reading, address: str | None) -> Iterator[Reading]:
    """Read on the cluster at ``address`` or, if the files are large, on one that is in use."""
    on_ray = bool(address) or uses_cluster(reading.files, address)
    # One thread, as in a worker or an endpoint: BLAS rounds by its number of threads.
    with streaming_executor(reading.files, address, on_ray) as executor, threadpool_limits(1):
        yield reading.on(executor)


@contextmanager
def open_flows(
    inputs: Schema, options: FlowOptions, address: str | None, also: Sequence[str] = ()
) -> Iterator[Reading]:
    """Open the flows of ``options``, with any context features that a model's inputs need.

    ``also`` names more columns that will be used.
    """
    reading = scoring_reading(inputs, options, also)
    first = reading.first()
    if not missing_span(inputs, first):
        inputs.encode(first)  # Refuses the wrong file before Ray starts.
    with on_executor(reading, address) as flows:
        yield with_model_context(inputs, options, flows, first)


def read_summary(flows: Reading) -> ReadSummary:
    """The ``skipped`` lines and, on a cluster, the rows that each of the ``nodes`` read."""
    summary = ReadSummary(skipped=flows.warnings.skipped())
    if flows.executor.is_remote:
        summary["nodes"] = dict(flows.rows_by_node)
    return summary
