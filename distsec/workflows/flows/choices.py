"""Reads the options that the flow commands share: the scale, the clock, the source host."""

from collections.abc import Callable, Iterable, Sequence

from distsec.errors import InputError, listing
from distsec.situation.scale import Scale, only_harmless, read_threats
from distsec.tables.batch import Batch, find_bare
from distsec.tables.labels import benign_of, find_benign
from distsec.tables.roles import find_class_column, find_source_column, find_time_column
from distsec.tables.times import TimeReader
from distsec.workflows.options import FlowOptions, ScaleOptions


def chosen_scale(options: ScaleOptions, classes: Sequence[str], default: Scale) -> Scale:
    """``default``, with whatever the options replace."""
    benign = find_benign(classes, options.benign) if options.benign else default.benign
    given = read_threats(options.threats, classes, benign) if options.threats else default.given
    return Scale(
        benign=benign or only_harmless(given or {}),
        given=given,
        cuts=options.levels or default.cuts,
    )


def require_benign_beside_blanks(
    options: ScaleOptions, classes: Sequence[str], label: str, origin: str, blanks: int
) -> None:
    """Some data sets leave the class of benign rows blank."""
    if blanks and classes and not (benign_of(classes, label) or options.benign):
        raise InputError(
            f"Column {label!r} of {origin} is blank or Background in {blanks:,} rows and names no "
            "benign class. If those rows are benign, pass --blank-class Normal; if they are "
            "unlabelled, name the benign class with --benign."
        )


def unlabelled_note(count: int, what: str, label: str = "") -> str:
    where = f" in {label!r}" if label else ""
    return (
        f"{count:,} {what} have no class{where} (blank, or Background) and are left out; see "
        "--blank-class."
    )


def class_column(batch: Batch, learned: str) -> str:
    """The column that a model learned from, however it is spelled here, or else the usual one."""
    return batch.find(learned) or find_bare(learned, batch.names) or find_class_column([batch])


def time_column(options: FlowOptions, batch: Batch) -> str | None:
    return batch.resolve(options.time, "--time") if options.time else find_time_column(batch)


def source_column(options: FlowOptions, batch: Batch) -> str | None:
    if options.source:
        return batch.resolve(options.source, "--source")
    return find_source_column(batch)


def clock(
    options: FlowOptions, batch: Batch, reread: Callable[[], Iterable[Batch]], needed_by: str
) -> TimeReader:
    name = time_column(options, batch)
    if name is None:
        raise InputError(
            f"{needed_by} needs a time column, and {batch.origin} shows none. Name it with --time."
        )
    return TimeReader(name, options.date_order, reread, options.first_hour)


def unknown_class_notes(unknown: Sequence[str]) -> list[str]:
    note = f"The model never saw {listing(unknown, 30)}; those rows count as errors."
    return [note] if unknown else []
