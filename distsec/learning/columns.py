"""Chooses the feature columns of a table, and says which they are."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial

import numpy as np

from distsec.core.errors import InputError
from distsec.core.spelling import spell
from distsec.core.text import quoted_list
from distsec.data.inference import CellCounts, has_words
from distsec.data.leaks import LeakFinder, leak_by_name
from distsec.data.roles import reason_to_drop
from distsec.data.schema import Column, Schema
from distsec.io.batch import Batch
from distsec.io.formats import FEATURES
from distsec.io.formats.cic import METERS, Meter, meter_by_header
from distsec.io.names import snake_case_name
from distsec.learning.options import LearningOptions
from distsec.learning.table import LabelledTable, Table, UsedRows

DropReason = Callable[[str], str | None]
"""Takes a column's name, and returns why it should be dropped, or None."""


def reasons_by_content(
    rows: LabelledTable, label: str, options: LearningOptions, *, finds_leaks: bool = True
) -> dict[str, str | None]:
    """Judge by names and cells the columns on which the options are silent."""
    first = rows.table.first
    settled = {label} | first.named(options.drop, "drop") | first.named(options.keep, "keep")
    names = [name for name in first.names if name not in settled]
    if first.is_sensor_log:  # Its features are the shared flow columns.
        return {name: reason_to_drop([first], name) for name in names}
    classes = rows.names.classes[: rows.used_classes]
    return rows.judge(partial(_reasons, names, classes, finds_leaks))


def _reasons(
    names: Sequence[str],
    classes: Sequence[str],
    finds_leaks: bool,
    first: Batch,
    sample: list[Batch],
    y: np.ndarray,
) -> dict[str, str | None]:
    reasons = {name: reason_to_drop([first, *sample], name) for name in names}
    if not finds_leaks:
        return reasons
    leaks = LeakFinder(sample, y, classes)
    return {name: why or leak_by_name(name) or leaks.reason(name) for name, why in reasons.items()}


def infer_columns(rows: LabelledTable, names: Sequence[str], categorical: Set[str]) -> list[Column]:
    """Tell numbers from categories by all rows. Numbers with some words among them are an error."""
    undeclared = [name for name in names if name not in categorical]
    with_words = set(categorical).union(*rows.map(_with_words, undeclared).collect())
    of_words = [name for name in names if name in with_words]
    columns = {name: Column(name=name, kind="number") for name in names}
    if of_words:
        counts = rows.map(_count_cells, of_words)
        columns |= rows.table.executor.get(counts.reduce(_category_columns, categorical))
    return list(columns.values())


def _with_words(rows: UsedRows, names: Sequence[str]) -> set[str]:
    return {name for name in names if len(rows.y) and has_words(rows.batch, name)}


def _count_cells(rows: UsedRows, names: Sequence[str]) -> dict[str, CellCounts]:
    return {n: CellCounts.of(rows.batch, n) if len(rows.y) else CellCounts() for n in names}


def _category_columns(
    batches: list[dict[str, CellCounts]], categorical: Set[str]
) -> dict[str, Column]:
    totals = {name: CellCounts.merged(each[name] for each in batches) for name in batches[0]}
    return {
        name: each.column(name, is_declared=name in categorical) for name, each in totals.items()
    }


def choose_columns(
    batches: Sequence[Batch],
    label: str,
    options: LearningOptions,
    typed: Set[str],
    reason_to_drop: DropReason,
) -> tuple[list[str], dict[str, str]]:
    """Return the features, and why each other column was dropped. ``typed`` ones are kept."""
    first = batches[0]
    drop = first.named(options.drop, "drop")
    keep = first.named(options.keep, "keep")
    if label in keep | typed:
        raise InputError(f"{label!r} is the class column, so it cannot be a feature too.")
    if drop & keep:
        names = quoted_list(sorted(drop & keep))
        raise InputError(f"Both {spell('drop')} and {spell('keep')} name {names}.")
    features = []
    dropped = {}
    for name in first.names:
        if name == label:
            continue
        sources = first.sources(name)
        if name in drop or any(first.find(source) in drop for source in sources):
            dropped[name] = spell("drop")
        elif name not in keep and _is_only_in_some(batches, name):
            dropped[name] = "not in every file"
        else:
            reason = None if name in keep | typed else reason_to_drop(name)
            is_trailing_separator = reason == "empty" and name.startswith("Unnamed: ")
            if not reason:
                features.append(name)
            elif not is_trailing_separator:
                dropped[first.display_name(name) if len(sources) == 1 else name] = reason
    if first.format and first.format.is_sensor:  # One order, whichever sensor comes first.
        features.sort(key=lambda name: (*FEATURES, name).index(name))
    if not features:
        why = ", ".join(f"{name} ({reason})" for name, reason in dropped.items()) or "nothing"
        raise InputError(
            f"{first.origin} has no feature column. Dropped: {why}. See {spell('keep')}."
        )
    for batch in batches:
        if missing := [name for name in features if not batch.find(name)]:
            noun = "column" if len(missing) == 1 else "columns"
            raise InputError(
                f"{batch.origin} lacks the feature {noun} {quoted_list(missing, 50)} of "
                f"{first.origin}. Give files of one kind, or see {spell('drop')}."
            )
    return features, dropped


def common_meter(table: Table, *, private: bool = False) -> Meter | None:
    """Find which CICFlowMeter wrote the flows. A private model records only what a header shows."""
    origins = {each.meter: each.header.origin for each in table.outlines if each.meter}
    if len(origins) > 1:
        both = " and ".join(f"{file} is from {METERS[meter]}," for meter, file in origins.items())
        raise InputError(f"{both} so one model cannot learn from both. Give files of one tool.")
    return meter_by_header(table.first) if private else next(iter(origins), None)


def _is_only_in_some(batches: Sequence[Batch], name: str) -> bool:
    log_format = batches[0].format
    is_optional = log_format is not None and snake_case_name(name) in log_format.optional_features
    return is_optional and not all(batch.find(name) for batch in batches)


def describe_dropped(dropped: Mapping[str, str]) -> str:
    """List the dropped columns, grouped by their reason."""
    by_reason = defaultdict(list)
    for name, reason in dropped.items():
        by_reason[reason].append(name)
    reasons = (f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
    return "; ".join(reasons) or "none"


def describe_columns(
    label: str, classes: Sequence[str], inputs: Schema, dropped: Mapping[str, str]
) -> list[str]:
    """Return the lines that tell a user which columns a run learns from."""
    categories = [column.name for column in inputs.columns if column.kind in ("category", "hashed")]
    if any(column.kind == "mixed" for column in inputs.columns):
        categories.append("each cell that is not a number")
    return [
        f"Class column: {label} ({', '.join(classes)})",
        f"Using {len(inputs.names)} columns: {', '.join(inputs.names)}",
        f"As categories: {', '.join(categories) or 'none'}",
        f"Dropped: {describe_dropped(dropped)}",
    ]
