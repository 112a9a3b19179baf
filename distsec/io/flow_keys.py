"""Tells when two files hold the same flow, whatever their formats."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from distsec.core.errors import InputError
from distsec.core.option_types import DateOrder
from distsec.io.batch import Batch
from distsec.io.column_names import (
    endpoint_columns,
    is_calendar_folder,
    is_context,
    may_be_class,
    start_column_by_name,
)
from distsec.io.formats.flow_columns import has_protocol
from distsec.io.names import folded_name
from distsec.io.times import TimeReader
from distsec.io.values import is_readable, text_cells, try_numbers

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def flow_times(batch: Batch) -> np.ndarray | None:
    """Read each row's time, if the rows identify their flows by a time, a host and a port.

    Rows without all three may be alike and still be different flows.
    """
    name = start_column_by_name(batch)
    endpoints = endpoint_columns(batch.names)
    if not (name and len(batch) and endpoints["source"] and endpoints["source_port"]):
        return None
    for order in get_args(DateOrder):  # The times are only compared, so either order will do.
        with suppress(InputError):
            return TimeReader(name, order, None, first_hour=0)(batch)
    return None


def flow_keys(batch: Batch, times: np.ndarray | None) -> np.ndarray:
    """Hash each row. Labels, context features and calendar folders do not identify a flow."""
    if times is not None and batch.is_sensor_log:
        return _sensor_keys(batch, times)
    names = [n for n in batch.names if not (is_context(n) or is_calendar_folder(batch, n))]
    keys = np.zeros(len(batch), np.uint64)
    if times is not None:
        time = start_column_by_name(batch)
        names = [name for name in names if name != time and not may_be_class(name)]
        keys = pd.util.hash_array(times)
    for name in sorted(names, key=folded_name):
        if is_readable(batch.column(name)):
            keys = _mixed(keys, _cell_hashes(batch, name))
    return keys


def _sensor_keys(batch: Batch, times: np.ndarray) -> np.ndarray:
    """Hash only what two sensors on one link would agree on."""
    keys = pd.util.hash_array(times)
    for name in filter(batch.names.__contains__, ("src_ip", "dst_ip", "proto")):
        keys = _mixed(keys, _word_hashes(batch, name))
    has_ports = has_protocol(batch, "tcp") | has_protocol(batch, "udp")
    is_whole_second = times % 10**6 == 0  # That may hold two flows between the same ports.
    rows_by_column = {"src_port": has_ports, "dst_port": has_ports, "src_ip_bytes": is_whole_second}
    for name, rows in rows_by_column.items():
        if name in batch.names:
            keys = _mixed(keys, _cell_hashes(batch, name) * rows)
    return keys


def _mixed(keys: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(keys * _MIXER + hashes)


def _cell_hashes(batch: Batch, name: str) -> np.ndarray:
    """Hash a column. A number has one hash however it is spelled or stored."""
    values, is_word = try_numbers(batch, name)
    hashes = pd.util.hash_array(np.nan_to_num(values + 0.0, nan=-np.pi))
    return np.where(is_word, _word_hashes(batch, name), hashes) if is_word.any() else hashes


def _word_hashes(batch: Batch, name: str) -> np.ndarray:
    cells = text_cells(batch, name)
    folded = np.array([word.casefold() for word in cells.distinct], dtype=object)
    return pd.util.hash_array(folded, categorize=False)[cells.index]


@dataclass(frozen=True)
class SharedFlows:
    """Some flows of each file, with the one file, its owner, from which each is to be read.

    They are the first flows of every file, and all that files are known to share. An overlap
    begins with the first flows of one of its files, so these are enough to notice any.
    """

    files: Sequence[str]
    keys: np.ndarray
    """The hashes of the flows, in ascending order."""
    owner: np.ndarray
    """For each key, the index of its owner in ``files``."""
    is_last_known: np.ndarray
    """For each key, whether its file goes on with flows that are not known here."""
    times: np.ndarray
    compared: frozenset[str]
    """Files that were read whole, so that all they share with others is known."""
    private: bool

    def without_duplicates(self, batch: Batch) -> Batch:
        """Remove the flows that are read from another file, or refuse if that is not enough."""
        times = flow_times(batch)
        if times is None:
            return batch
        file = self.files.index(batch.origin) if batch.origin in self.files else -1
        # Comparing times first saves hashing nearly all rows.
        is_near = (self.times >= times.min()) & (self.times <= times.max())
        is_candidate = np.isin(times, self.times[is_near & (self.owner != file)])
        if not is_candidate.any():
            return batch
        keys = flow_keys(batch.filter(is_candidate), times[is_candidate])
        indexes = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_owned_elsewhere = (self.keys[indexes] == keys) & (self.owner[indexes] != file)
        indexes = indexes[is_owned_elsewhere]
        rows = np.flatnonzero(is_candidate)[is_owned_elsewhere]
        may_go_on = self.is_last_known[indexes].any() and batch.origin not in self.compared
        if len(rows) and (self.private or may_go_on):
            where = f"{batch.origin}, from {batch.unit} {batch.positions[rows[0]]} on,"
            raise overlap_error(where, self.files[self.owner[indexes[0]]])
        is_duplicate = np.isin(np.arange(len(batch)), rows)
        return batch.warn_about("repeated_flows", is_duplicate).filter(~is_duplicate)


def overlap_error(one: str, other: str) -> InputError:
    """Make the error for two files that share flows."""
    return InputError(
        f"{one} repeats flows of {other}, which would count twice. Leave one of the files out, "
        "or remove the overlap."
    )
