"""Refuses input in which a flow is there twice, which would double its privacy cost."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from distsec.cluster.partitions import Shuffle, records_of, starts_of
from distsec.core.errors import InputError
from distsec.io.batch import Batch
from distsec.io.flow_keys import flow_keys, flow_times
from distsec.learning.table import Table

_ROWS_BEYOND_CHANCE = 100
_NEARLY_ALL = 0.9


class _Repeats(NamedTuple):
    rows: int
    first: int
    """The index of the first among all rows."""


def require_flows_once(table: Table) -> None:
    """Refuse a flow that joined logs hold twice, and a copy of a table."""
    origins = list(dict.fromkeys(header.origin for header in table.headers))
    numbers = {origin: number for number, origin in enumerate(origins)}
    files = table.batches.each(numbers[each.header.origin] for each in table.outlines)
    starts = starts_of(table.sizes)
    records = table.batches.map(_records, files, table.batches.each(starts))
    buckets = Shuffle(records.joined(table.blocks(), np.concatenate), sum(table.sizes)).buckets
    repeats, copies = zip(*buckets.summaries(_compare, len(origins)), strict=True)

    if count := sum(each.rows for each in repeats):
        row = min(each.first for each in repeats if each.rows)
        number = int(np.searchsorted(starts, row, side="right")) - 1
        where = table.executor.run(Batch.where, table.batches.handles[number], row - starts[number])
        raise InputError(
            f"{where} repeats an earlier flow, which would count twice. Remove the repeats "
            f"({count:,} in all)."
        )
    # Some rows of a table are alike by nature, but nearly all only in a copy.
    for origin, (distinct, *copied) in zip(origins, np.sum(copies, axis=0).T, strict=True):
        if distinct >= _ROWS_BEYOND_CHANCE and max(copied) >= _NEARLY_ALL * distinct:
            raise InputError(
                f"Most rows of {origin} are there twice or are in another file too, so their flows "
                "would count twice. Give each flow once."
            )


def _records(batch: Batch, file: int, start: int) -> np.ndarray:
    """Hash a sensor's flows if they have times, and the rows of any other table."""
    # A copy is a copy in whichever partition it lies.
    batch = replace(batch, table=batch.table.drop_columns(list(batch.folder_columns)))
    times = flow_times(batch) if batch.is_sensor_log else None
    has_keys = times is not None or not batch.is_sensor_log
    keys = flow_keys(batch, times) if has_keys else np.empty(0, np.uint64)
    return records_of(
        keys,
        row=start + np.arange(len(keys)),
        file=np.full(len(keys), file, np.int32),
        is_flow=np.full(len(keys), batch.is_sensor_log),
    )


def _compare(records: np.ndarray, files: int) -> tuple[_Repeats, np.ndarray]:
    """Find repeated flows. Count each table's distinct rows, those elsewhere, and those doubled."""
    flows = records[records["is_flow"]]
    repeated = flows["row"][pd.Series(flows["key"]).duplicated().to_numpy()]
    rows = records[~records["is_flow"]]
    groups = pd.factorize(rows["key"])[0]
    pairs, own_copies = np.unique(groups * files + rows["file"], return_counts=True)
    group, file = np.divmod(pairs, files)
    is_elsewhere = np.bincount(groups)[group] > own_copies
    counts = [np.bincount(file, marks, files) for marks in (None, is_elsewhere, own_copies == 2)]
    return _Repeats(len(repeated), int(repeated[0]) if len(repeated) else 0), np.array(counts)
