"""Flow tables as examples for a network.

In a private run the header, the options and the known formats decide everything here. Cells can
cause a refusal or a note, but a row changes no example except its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from distsec.deep.grid import flow_grids
from distsec.errors import InputError, listing
from distsec.models.folder import Manifest
from distsec.situation.scale import Scale
from distsec.tables.batch import Batch, plain_name, take_rows
from distsec.tables.formats import Format
from distsec.tables.hashed import is_word, require_cells_stand_alone
from distsec.tables.labels import benign_of, declared_classes, read_classes
from distsec.tables.roles import (
    CONTEXT,
    class_column_by_name,
    find_class_column,
    reason_by_name,
    reason_to_drop,
)
from distsec.tables.schema import Column, Schema, infer_column
from distsec.tables.standalone import require_separate_rows, require_true_header
from distsec.workflows.flows.choices import chosen_scale, require_benign_beside_blanks
from distsec.workflows.flows.context import for_model
from distsec.workflows.flows.situation_model import portrait
from distsec.workflows.learning.batches import staged
from distsec.workflows.learning.columns import choose_columns
from distsec.workflows.learning.held_out import labelled_test_rows
from distsec.workflows.options import TrainOptions
from distsec.workflows.train.examples import Examples, Part, divide, listed_rows

_VALIDATION_SHARE = 0.1


def flow_examples(options: TrainOptions) -> Examples:
    reading, private = options.reading(), not options.no_privacy
    batches = list(staged(reading, options)())
    first, known, notes = batches[0], batches[0].format, reading.notes()
    label = _class_column(batches, known, options)
    listed, built_in = _class_list(label, known, options)
    if private:
        require_true_header(first, label, listed)
        require_separate_rows(batches, reading.remarks)
    found, y = read_classes(batches, label, listed, options.blank_class)
    classes = listed or found
    blanks = int((y < 0).sum())
    require_benign_beside_blanks(options, classes, label, first.origin, blanks)
    if built_in and blanks > len(y) / 2 and not options.benign:
        raise InputError(
            f"Column {label!r} of {first.origin} is blank in most rows. If blank means benign, "
            "pass --blank-class Normal; if those rows are unlabelled, pass --benign."
        )
    keep = listed_rows(y, found, len(classes), built_in, notes)
    # Before rows are left out, which could make another file the first.
    inputs, dropped = _choose_inputs(batches, label, known, options)
    batches = take_rows(batches, keep)
    x = inputs.encode_all(batches)
    if private:
        for batch in batches:
            for column in inputs.columns:
                for name in batch.sources(column.name) if column.kind != "hashed" else ():
                    require_cells_stand_alone(batch, name)
        notes += _column_notes(batches, inputs, x, options)
    else:
        inputs = inputs.fitted_to(x)

    test, test_classes = None, classes
    if options.test:
        reading = options.test_reading()
        held = list(for_model(inputs, options, reading)())
        notes += reading.notes()
        given = labelled_test_rows(held, inputs, label, classes, options.blank_class, notes)
        grids = flow_grids(inputs.encode_all(given.batches))
        test, test_classes = Part.of(grids, given.y, options.seed), given.classes
    rows = Part.of(flow_grids(x), y[keep], options.seed)
    training, validation, test, share = divide(
        rows, test, 0 if private else _VALIDATION_SHARE, options, notes
    )
    scale = chosen_scale(options, classes, Scale(benign=benign_of(classes, label)))
    examples = Examples(
        Manifest(
            kind="situation",
            inputs=inputs,
            label=label,
            classes=classes,
            synthetic=options.synthetic,
        ),
        training,
        validation,
        test,
        test_classes,
        share,
        notes,
        scale=scale,
        dropped=dropped,
    )
    if private:
        return examples
    is_held = np.isin(rows.hashes, validation.hashes)
    seen = is_held | np.isin(rows.hashes, training.hashes)
    _, distinct, copies = np.unique(rows.hashes[seen], return_index=True, return_counts=True)
    at, benign = np.flatnonzero(seen)[distinct], scale.benign_index(classes)
    drawn = portrait(inputs, x[at], rows.y[at], copies.astype(float), is_held[at], benign)
    return replace(examples, portrait=drawn)


def _class_column(batches: Sequence[Batch], known: Format | None, options: TrainOptions) -> str:
    first = batches[0]
    if options.label:
        return first.resolve(options.label, "--label")
    if known:
        given = declared_classes(options.classes) if options.classes else []
        fitting = (name for name, classes in known.classes.items() if set(classes) == set(given))
        wanted = next(fitting, next(iter(known.classes)))
        if names := [name for name in first.names if plain_name(name) == wanted]:
            return names[0]
    return find_class_column(batches) if options.no_privacy else class_column_by_name(first)


def _class_list(
    label: str, known: Format | None, options: TrainOptions
) -> tuple[list[str], str | None]:
    """The public classes, and the format that they come from. No class: take them from the data."""
    if options.classes:
        return declared_classes(options.classes), None
    if options.no_privacy:
        return [], None
    if known and known.classes.get(plain_name(label)):
        return list(known.classes[plain_name(label)]), known.name
    raise InputError(
        "A private model cannot take its classes from the data, where one rare row would show. "
        f"List the classes that {label!r} may hold with --classes A,B,..., or pass --no-privacy."
    )


def _choose_inputs(
    batches: Sequence[Batch], label: str, known: Format | None, options: TrainOptions
) -> tuple[Schema, dict[str, str]]:
    first = batches[0]
    words = first.named(options.categorical, "--categorical")
    numbers = first.named(options.numeric, "--numeric")
    if words & numbers:
        raise InputError(
            f"Both --categorical and --numeric name {listing(sorted(words & numbers))}."
        )
    reason = (
        partial(reason_to_drop, batches) if options.no_privacy else partial(reason_by_name, first)
    )
    names, dropped = choose_columns(batches, label, options, words | numbers, reason)
    if not options.no_privacy and (drawn := [n for n in names if CONTEXT.fullmatch(plain_name(n))]):
        raise InputError(
            f"A private run cannot use {listing(drawn)}, which one flow changes in many rows. "
            "Leave them out, or pass --no-privacy."
        )

    def column(name: str) -> Column:
        if name in words | numbers:
            return Column.declared(name, "hashed" if name in words else "number")
        if known and plain_name(name) in known.words:
            return Column.declared(name, "hashed")
        if known and known.numbers.fullmatch(plain_name(name)):
            return Column.declared(name, "number")
        if not options.no_privacy:
            return Column.declared(name, "mixed")
        is_number = infer_column(batches, name).kind == "number"
        return Column.declared(name, "number" if is_number else "hashed")

    return Schema(columns=list(map(column, names))), dropped


def _column_notes(
    batches: Sequence[Batch], inputs: Schema, x: np.ndarray, options: TrainOptions
) -> list[str]:
    """What a run without privacy would have acted on."""
    notes, kept = [], batches[0].named(options.keep, "--keep")
    mixed = [(c.name, x[:, j]) for j, c in enumerate(inputs.columns) if c.kind == "mixed"]
    reasons = {name: reason_to_drop(batches, name) for name, _ in mixed if name not in kept}
    if odd := [f"{name!r} ({why})" for name, why in reasons.items() if why not in (None, "empty")]:
        notes.append(
            f"A private run drops columns by name alone, and so uses {', '.join(odd)}. Consider "
            "--drop."
        )
    if both := [n for n, cells in mixed if 0 < is_word(cells).sum() < (~np.isnan(cells)).sum()]:
        notes.append(
            f"There are both numbers and words in {listing(both)}. If the words are mistakes, "
            "--numeric finds them."
        )
    return notes
