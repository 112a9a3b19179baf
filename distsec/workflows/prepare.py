"""Everything ``tune`` does before Ray starts: read, choose columns, encode and split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from distsec.errors import InputError
from distsec.situation.scale import Scale
from distsec.tables import splits
from distsec.tables.batch import Batch, take_rows
from distsec.tables.labels import benign_of, read_classes
from distsec.tables.read import read_batches
from distsec.tables.roles import find_class_column, reason_to_drop
from distsec.tables.schema import Schema, infer_column
from distsec.tables.values import words
from distsec.workflows.columns import choose_columns
from distsec.workflows.held_out import TestRows, labelled_test_rows, twins_note
from distsec.workflows.judging import (
    chosen_scale,
    clock,
    require_benign_beside_blanks,
    source_column,
)
from distsec.workflows.options import TuneOptions


@dataclass(frozen=True)
class Development:
    """The training and validation rows, in order of time or else of the files."""

    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    parts: np.ndarray


@dataclass(frozen=True)
class Prepared:
    label: str
    classes: list[str]
    inputs: Schema
    dropped: dict[str, str]
    scale: Scale
    development: Development
    test: TestRows
    part_names: np.ndarray
    """For each row of the data, the part that it went to."""
    notes: list[str]


def prepare(options: TuneOptions) -> Prepared:
    everything = list(read_batches(options.data))
    first = everything[0]
    label = (
        first.resolve(options.label, "--label") if options.label else find_class_column(everything)
    )
    found, y = read_classes(everything, label, blank=options.blank_class)
    labelled = y >= 0
    batches, y = take_rows(everything, labelled), y[labelled]
    require_benign_beside_blanks(options, found, label, first.origin, int((~labelled).sum()))
    _require_two_classes(found, f"Column {label!r} of {first.origin}")
    schema, dropped = _choose_columns(batches, label, options)
    # Rare categories merge first, or rows that differ only in them would pass for distinct.
    schema = schema.fitted_to(schema.encode_all(batches))
    x = schema.encode_all(batches)
    groups = splits.twin_groups(x)
    parts, order = _split(batches, groups, y, options)

    # From here on, all that the model knows comes from the development rows.
    rows = order[splits.is_development(parts[order])]
    present = np.unique(y[rows])
    classes = [found[k] for k in present]
    _require_two_classes(classes, f"With --split {options.split}, the training part")
    inputs = schema.fitted_to(x[rows])
    development = Development(
        inputs.encode_all(batches)[rows],
        np.searchsorted(present, y[rows]),
        groups[rows],
        parts[rows],
    )
    scale = chosen_scale(options, classes, Scale(benign=benign_of(classes, label)))

    notes = []
    if not labelled.all():
        notes.append(f"{(~labelled).sum():,} rows have no class in {label!r} and are left out.")
    if aside := int((parts == splits.SET_ASIDE).sum()):
        notes.append(
            f"{aside:,} would-be test rows are identical to training rows and are set aside."
        )
    if options.test:
        test = labelled_test_rows(
            list(read_batches([options.test])), inputs, label, classes, options.blank_class, notes
        )
        both = splits.twin_groups(np.vstack([development.x, test.x]))
        if twins := int(np.isin(both[len(rows) :], both[: len(rows)]).sum()):
            notes.append(twins_note(twins, len(test.y), options.test))
    else:
        test = labelled_test_rows(
            take_rows(batches, parts == splits.TEST),
            schema,
            label,
            classes,
            options.blank_class,
            notes,
        )
    names = np.full(len(labelled), "unlabelled", dtype=object)
    names[labelled] = splits.part_names(parts)
    return Prepared(label, classes, inputs, dropped, scale, development, test, names, notes)


def _require_two_classes(classes: Sequence[str], subject: str) -> None:
    if len(classes) < 2:
        has = f"a single class, {classes[0]!r}" if classes else "no class"
        raise InputError(
            f"{subject} has {has}. Tuning needs at least two: add labelled flows of another "
            "class, or name another column with --label."
        )


def _choose_columns(
    batches: Sequence[Batch], label: str, options: TuneOptions
) -> tuple[Schema, dict[str, str]]:
    categorical = batches[0].named(options.categorical, "--categorical")
    names, dropped = choose_columns(
        batches[0], label, options, categorical, partial(reason_to_drop, batches)
    )
    columns = [infer_column(batches, name, categorical=name in categorical) for name in names]
    return Schema(columns=columns), dropped


def _split(
    batches: Sequence[Batch], groups: np.ndarray, y: np.ndarray, options: TuneOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's part, and the order in which the rows happened."""
    first, with_test, order = batches[0], options.test is None, np.arange(len(y))
    if options.split == "time":
        read = clock(options, first, lambda: batches, "--split time")
        times = np.concatenate([read(batch) for batch in batches])
        order = np.argsort(times, kind="stable")
        parts = splits.split_by_time(groups, times, with_test=with_test)
        lack = "too few distinct times"
    elif options.split == "host":
        source = source_column(options, first)
        if source is None:
            raise InputError(
                f"--split host needs a source host column, and {first.origin} shows none. "
                "Name it with --source."
            )
        hosts = np.concatenate([words(batch, source).rows() for batch in batches])
        parts = splits.split_by_host(groups, hosts, with_test=with_test, seed=options.seed)
        lack = f"too few hosts with rows of their own ({len(set(hosts)):,} in {source!r})"
    else:
        parts = splits.split_rows(groups, y, with_test=with_test, seed=options.seed)
        lack = f"too few distinct rows ({groups.max() + 1:,}); a class needs {splits.FOLDS + 1}"
    wanted = [splits.VALIDATION, *([splits.TEST] if with_test else [])]
    if not (np.isin(wanted, parts).all() and np.isin(parts, range(splits.VALIDATION)).any()):
        raise InputError(
            f"Cannot split {first.origin} into training, validation and test rows: it has {lack}. "
            "Add data, or choose another --split."
        )
    return parts, order
