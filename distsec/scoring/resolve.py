"""Resolves options against the model and the data: threat scale, class, time and source column."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from distsec.core.errors import InputError
from distsec.core.spelling import spell
from distsec.core.text import quoted_list
from distsec.data.labels import benign_of, find_benign, read_classes
from distsec.data.roles import find_class_column, find_source_column, find_time_column
from distsec.io.batch import Batch
from distsec.io.names import find_alphanumeric
from distsec.io.options import FlowOptions
from distsec.io.times import TimeReader
from distsec.methods.situation.threat_scale import ThreatScale, read_threats
from distsec.scoring.options import ThreatOptions

Reread = Callable[[], Iterable[Batch]]
"""Gives the flows again from their start."""


def chosen_threat_scale(
    options: ThreatOptions, classes: Sequence[str], default: ThreatScale
) -> ThreatScale:
    """Replace the parts of ``default`` that the options give."""
    benign = find_benign(classes, options.benign) if options.benign else default.benign
    impacts = read_threats(options.threats, classes, benign) if options.threats else default.given
    harmless = [name for name, impact in (impacts or {}).items() if impact == 1]
    if benign is None and len(harmless) == 1:
        benign = harmless[0]
    return ThreatScale(benign=benign, given=impacts, cuts=options.levels or default.cuts)


def class_column(batch: Batch, learned: str) -> str:
    """Find the column that a model learned from, in any spelling, or else the usual one."""
    return (
        batch.find(learned) or find_alphanumeric(learned, batch.names) or find_class_column([batch])
    )


def true_classes(
    batch: Batch, learned: str, known: Sequence[str], label: str | None, blank: str | None
) -> tuple[list[str], np.ndarray]:
    """Read the classes of flows that a model is tested on, as ``read_classes`` does."""
    column = batch.resolve(label, "label") if label else class_column(batch, learned)
    return read_classes(batch, column, known, blank)


def require_known_class(data: Sequence[object], known: Sequence[str], found: Sequence[str]) -> None:
    """Refuse to test on flows in which no ``known`` class was ``found``."""
    if not set(known) & set(found):
        raise InputError(
            f"No row of {quoted_list(data)} has one of the model's classes ({quoted_list(known)}); "
            f"found: {quoted_list(found) or 'none'}. Name the class column with {spell('label')}."
        )


def time_column(options: FlowOptions, batch: Batch) -> str | None:
    """Find the column that says when a flow began, unless the options name it."""
    return batch.resolve(options.time, "time") if options.time else find_time_column(batch)


def source_column(options: FlowOptions, batch: Batch) -> str | None:
    """Find the column of the source host, unless the options name it."""
    return batch.resolve(options.source, "source") if options.source else find_source_column(batch)


def time_reader(
    options: FlowOptions, batch: Batch, reread: Reread | None, needed_by: str
) -> TimeReader:
    """Make a reader of the time column. ``needed_by`` begins the message if there is none."""
    name = time_column(options, batch)
    if name is None:
        raise InputError(
            f"{needed_by} needs a time column, and {batch.origin} shows none. Name it with "
            f"{spell('time')}."
        )
    return TimeReader(name, options.date_order, reread, options.first_hour)


def require_benign_if_blanks(
    options: ThreatOptions, classes: Sequence[str], label: str, origin: str, blanks: int
) -> None:
    """Refuse blank labels if no class is benign: some data sets leave benign rows blank."""
    if blanks and classes and not (benign_of(classes, label) or options.benign):
        raise InputError(
            f"Column {label!r} of {origin} is blank or Background in {blanks:,} rows and names no "
            f"benign class. If those rows are benign, pass {spell('blank_class', 'Normal')}; if "
            f"they are unlabelled, name the benign class with {spell('benign')}."
        )


def unlabelled_note(count: int, what: str, label: str = "") -> str:
    """Say that ``count`` of ``what``, such as "test rows", have no class."""
    where = f" in {label!r}" if label else ""
    return (
        f"{count:,} {what} have no class{where} (blank, or Background) and are left out; see "
        f"{spell('blank_class')}."
    )


def unknown_class_notes(unknown: Sequence[str]) -> list[str]:
    """Name the classes of labelled flows that the model lacks, if there are any."""
    note = f"The model never saw {quoted_list(unknown, 30)}; those rows count as errors."
    return [note] if unknown else []
