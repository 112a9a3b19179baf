"""Tells what a column is for: the class, a time, a host, or something that is not a feature."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from distsec.core.errors import InputError
from distsec.core.spelling import spell
from distsec.core.text import quoted_list
from distsec.data.contents import (
    holds_addresses,
    holds_anything,
    holds_times,
    identifies_rows,
    is_address,
)
from distsec.data.labels import is_benign_name
from distsec.io import column_names as patterns
from distsec.io.batch import Batch
from distsec.io.column_names import (
    declared_time_column,
    is_calendar_folder,
    is_context,
    matching,
    may_be_class,
)
from distsec.io.formats import FEATURES
from distsec.io.names import snake_case_name
from distsec.io.times import looks_like_time
from distsec.io.values import is_readable, parse_number, text_cells

_TARGET = re.compile("target|y")
_ROW_ID = re.compile(
    r"(flow|row|record|event|session|conn|connection|community|pk_?seq)?_?(id|uid|uuid|index|idx)"
    r"|no|row|(row|record)_?(no|num|number)|unnamed_\d+|index_level_\d+"
)
_END_TIME = re.compile(
    r"ltime|te|(.+_)?(end|last)(_?(time|ts|seen|switched|(milli)?seconds))?(_ms)?"
)
_OTHER_TIME = re.compile(
    r"date|ltime|(flow_)?(end|last)_?(time|ts|seen|switched)?|flow_end_(milli)?seconds"
    r"|.+_(timestamp|(first|last)_seen(_ms)?)"
)
_TYPICAL_ROWS = 1000
_NON_FEATURES = {
    "second label": (patterns.CLASS, patterns.LABEL_LIKE),
    "row id": (_ROW_ID,),
    "source port": (patterns.SOURCE_PORT,),
    "address": (patterns.ANY_HOST,),
    "timestamp": (patterns.START_TIME, _OTHER_TIME),
    "site-dependent": (re.compile(r"local_(orig|resp)"),),
}


def find_class_column(batches: Sequence[Batch]) -> str:
    """Of the columns named like a label, find the one with benign traffic and the most classes."""
    first = batches[0]
    if declared := declared_class_column(first):
        return declared
    named = matching(patterns.CLASS, first.names)
    perhaps = [n for n in first.names if may_be_class(n) and snake_case_name(n) != "prediction"]
    classes = {name: _distinct(batches, name) for name in perhaps}
    has_benign = {name: any(map(is_benign_name, found)) for name, found in classes.items()}
    candidates = named + [name for name in perhaps if has_benign[name]]
    candidates = candidates or matching(_TARGET, perhaps)
    if candidates:
        return max(candidates, key=lambda name: (has_benign[name], len(classes[name])))
    if first.format:
        raise InputError(
            f"{first.origin} ({first.format.name}) has no labels. Give labelled flows, or name "
            f"their class column with {spell('label')}."
        )
    raise InputError(
        f"{first.origin} has no class column that distsec knows by name. Pass {spell('label')} "
        f"with one of {quoted_list(first.original_names, 50)}."
    )


def class_column_by_name(batch: Batch) -> str:
    """Find the one column that is named like a label. No cell is looked at."""
    if declared := declared_class_column(batch):
        return declared
    names = matching(patterns.CLASS, batch.names) or matching(_TARGET, batch.names)
    if len(names) != 1:
        raise InputError(
            f"The header of {batch.origin} does not show which column holds the class. Pass "
            f"{spell('label')} with one of {quoted_list(names or batch.names, 50)}."
        )
    return names[0]


def declared_class_column(batch: Batch) -> str | None:
    """The class column that a batch's format declares, if the batch has it."""
    return next(filter(None, map(batch.find, batch.format.classes)), None) if batch.format else None


def find_time_column(batch: Batch) -> str | None:
    """Find the column that says when a flow began."""
    declared = declared_time_column(batch)
    if declared and holds_anything(batch, declared):
        return declared
    names = [name for name in batch.names if holds_anything(batch, name)]
    if named := matching(patterns.START_TIME, names):
        return named[0]
    ends_last = sorted(names, key=lambda name: bool(_END_TIME.fullmatch(snake_case_name(name))))
    return next((name for name in ends_last if holds_times(batch, name)), None)


def find_source_column(batch: Batch) -> str | None:
    """Find the column that says which host began a flow."""
    return _find_host(batch, patterns.SOURCE_HOST)


def find_peer_column(batch: Batch) -> str | None:
    """Find the column of the destination host."""
    return _find_host(batch, patterns.DESTINATION_HOST)


def find_port_column(batch: Batch) -> str | None:
    """Find the column of the destination port."""
    return next(iter(matching(patterns.DESTINATION_PORT, batch.names)), None)


def _find_host(batch: Batch, pattern: re.Pattern[str]) -> str | None:
    names = matching(pattern, batch.names)
    return next((n for n in names if holds_addresses(batch, n)), names[0] if names else None)


def reason_to_drop(batches: Sequence[Batch], name: str) -> str | None:
    """Say why a column is not a feature by default. None if it is one.

    ``batches`` are the first batch, and then any sample of all rows. The sample also counts where
    the first is small or one partition.
    """
    first = batches[0]
    if first.is_sensor_log:
        return reason_by_name_or_format(first, name)
    batches = [batch for batch in batches if batch.find(name)]
    if not is_readable(first.column(name)):
        return "nested or binary"
    if not any(holds_anything(batch, name) for batch in batches):
        return "empty"
    if reason := reason_by_name_or_format(first, name):
        return reason
    may_be_label = patterns.PERHAPS_CLASS.fullmatch(snake_case_name(name))
    if may_be_label and any(map(is_benign_name, _distinct(batches, name))):
        return "second label"
    reason = _reason_by_cells(first, name)
    is_typical = len(first) >= _TYPICAL_ROWS and holds_anything(first, name)
    if reason or len(batches) == 1 or (is_typical and not first.folder_columns):
        return reason
    return _reason_by_cells(_joined_column(batches[1:], name), name)


def _reason_by_cells(batch: Batch, name: str) -> str | None:
    if holds_addresses(batch, name):
        return "address"
    if holds_times(batch, name):
        return "timestamp"
    return "row id" if identifies_rows(batch, name) else None


def _joined_column(batches: Sequence[Batch], name: str) -> Batch:
    """One column of several batches, as text."""
    cells = (text_cells(batch, name) for batch in batches)
    words = [pa.array(each.distinct, pa.string()).take(each.index) for each in cells]
    return replace(Batch.of({name: pa.concat_arrays(words)}), decimal=batches[0].decimal)


def reason_by_name(batch: Batch, name: str) -> str | None:
    """Like ``reason_to_drop``, but from a column's name and stored type alone."""
    if batch.is_sensor_log:
        return reason_by_name_or_format(batch, name)
    stored = batch.table.schema.field(name).type
    if pa.types.is_nested(stored) or "binary" in str(stored):
        return "nested or binary"
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return "timestamp"
    if patterns.PERHAPS_CLASS.fullmatch(snake_case_name(name)):
        return "perhaps a label"
    return reason_by_name_or_format(batch, name)


def reason_by_name_or_format(batch: Batch, name: str) -> str | None:
    """Say why a column's name or format rules it out as a feature, whatever its cells hold."""
    plain = snake_case_name(name)
    for reason, ruled_out in _NON_FEATURES.items():
        if any(pattern.fullmatch(plain) for pattern in ruled_out):
            return reason
    if is_calendar_folder(batch, name):
        return "timestamp"
    if batch.is_sensor_log and name not in FEATURES and not is_context(name):
        uses = [new for new, old in batch.derived_from.items() if name in old and new in FEATURES]
        return f"used in {uses[0]}" if uses else "no shared flow column"
    return batch.format.non_features.get(plain) if batch.format else None


def looks_like_value(name: str, batch: Batch) -> bool:
    """Whether a column's name is a number, an address or a time."""
    if any(map(str.isdigit, name)) and parse_number(name, batch.decimal or ".") is not None:
        return True
    return is_address(name, batch) or looks_like_time(name)


def _distinct(batches: Sequence[Batch], name: str) -> set[str]:
    found = (text_cells(batch, name).distinct for batch in batches if batch.find(name))
    return {word.casefold() for distinct in found for word in distinct} - {""}
