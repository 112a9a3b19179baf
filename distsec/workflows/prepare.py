"""Everything ``tune`` does before Ray starts: read, choose columns, encode and split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from distsec.errors import InputError, listing
from distsec.situation.scale import Scale
from distsec.tables import splits
from distsec.tables.batch import Batch, find_name
from distsec.tables.labels import find_benign, find_benign_flag, read_classes
from distsec.tables.read import read_batches
from distsec.tables.roles import find_class_column, reason_to_drop
from distsec.tables.schema import Schema, infer_column
from distsec.tables.values import words
from distsec.workflows.judging import chosen_scale, clock, source_column
from distsec.workflows.options import TuneOptions


@dataclass(frozen=True)
class Development:
    """The training and validation rows, in order of time or else of the files."""

    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    parts: np.ndarray


@dataclass(frozen=True)
class TestRows:
    batches: list[Batch]
    y: np.ndarray
    groups: np.ndarray
    classes: list[str]
    """The model's classes, then any that only the test rows have."""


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
    batches, y = _take(everything, labelled), y[labelled]
    if not labelled.all() and not (_benign(found, label) or options.benign):
        raise InputError(
            f"Column {label!r} of {first.origin} is blank in {(~labelled).sum():,} rows and names "
            "no benign class. If blank means benign, pass --blank-class Normal; if those rows are "
            "unlabelled, name the benign class with --benign."
        )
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
    scale = chosen_scale(options, classes, Scale(benign=_benign(classes, label)))

    notes = []
    if not labelled.all():
        notes.append(f"{(~labelled).sum():,} rows have no class in {label!r} and are left out.")
    if aside := int((parts == splits.SET_ASIDE).sum()):
        notes.append(
            f"{aside:,} would-be test rows are identical to training rows and are set aside."
        )
    if options.test:
        test = _test_rows(
            list(read_batches([options.test])), inputs, label, classes, options.blank_class, notes
        )
        both = splits.twin_groups(np.vstack([development.x, inputs.encode_all(test.batches)]))
        if twins := int(np.isin(both[len(rows) :], both[: len(rows)]).sum()):
            notes.append(
                f"{twins:,} of the {len(test.y):,} rows of {options.test} are identical to "
                "training rows, which flatters the test figures."
            )
    else:
        test = _test_rows(
            _take(batches, parts == splits.TEST), schema, label, classes, options.blank_class, notes
        )
    names = np.full(len(labelled), "unlabelled", dtype=object)
    names[labelled] = splits.part_names(parts)
    return Prepared(label, classes, inputs, dropped, scale, development, test, names, notes)


def _benign(classes: Sequence[str], label: str) -> str | None:
    return find_benign(classes) or find_benign_flag(classes, label)


def _take(batches: Sequence[Batch], keep: np.ndarray) -> list[Batch]:
    pieces = np.split(keep, np.cumsum([len(batch) for batch in batches])[:-1])
    return [
        batch.filter(piece) for batch, piece in zip(batches, pieces, strict=True) if piece.any()
    ]


def _require_two_classes(classes: Sequence[str], subject: str) -> None:
    if len(classes) < 2:
        has = f"a single class, {classes[0]!r}" if classes else "no class"
        raise InputError(
            f"{subject} has {has}. Tuning needs at least two: add labelled flows of another "
            "class, or name another column with --label."
        )


def _named(batch: Batch, given: Iterable[str], option: str) -> set[str]:
    """The columns that an option names. ``a,b`` is two columns unless one has that name."""
    return {
        batch.resolve(name, option)
        for text in given
        for name in ([text] if find_name(text, batch.names) else text.split(","))
    }


def _choose_columns(
    batches: Sequence[Batch], label: str, options: TuneOptions
) -> tuple[Schema, dict[str, str]]:
    first = batches[0]
    drop, keep = _named(first, options.drop, "--drop"), _named(first, options.keep, "--keep")
    categorical = _named(first, options.categorical, "--categorical")
    if label in keep | categorical:
        raise InputError(f"{label!r} is the class column, so it cannot be a feature too.")
    if drop & keep:
        raise InputError(f"Both --drop and --keep name {listing(sorted(drop & keep))}.")
    columns, dropped = [], {}
    for name in first.names:
        if name == label:
            continue
        if name in drop:
            dropped[name] = "--drop"
        elif name not in keep | categorical and (reason := reason_to_drop(batches, name)):
            if not (reason == "empty" and name.startswith("Unnamed: ")):  # A trailing separator.
                dropped[name] = reason
        else:
            columns.append(infer_column(batches, name, categorical=name in categorical))
    if not columns:
        why = ", ".join(f"{name} ({reason})" for name, reason in dropped.items()) or "nothing"
        raise InputError(f"{first.origin} has no feature column. Dropped: {why}. See --keep.")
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


def _test_rows(
    batches: list[Batch],
    schema: Schema,
    label: str,
    classes: list[str],
    blank: str | None,
    notes: list[str],
) -> TestRows:
    """Check now that the test rows can be scored at the end."""
    known, y = read_classes(batches, label, classes, blank)
    if (y < 0).all():
        raise InputError(f"{batches[0].origin} has no class in column {label!r}.")
    if (y < 0).any():
        notes.append(f"{(y < 0).sum():,} test rows have no class in {label!r} and are left out.")
    batches = _take(batches, y >= 0)
    return TestRows(batches, y[y >= 0], splits.twin_groups(schema.encode_all(batches)), known)
