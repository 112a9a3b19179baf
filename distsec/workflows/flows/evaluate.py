"""``distsec evaluate``: a saved model against labelled flows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distsec.errors import InputError, listing
from distsec.models.metrics import confusion, summary
from distsec.tables.labels import find_benign, read_classes
from distsec.tables.read import Read
from distsec.workflows.flows.choices import class_column, unknown_class_notes, unlabelled_note
from distsec.workflows.flows.context import for_model, scoring_reading
from distsec.workflows.flows.scoring import Scoring
from distsec.workflows.flows.situation_model import SituationModel
from distsec.workflows.load import load
from distsec.workflows.options import EvaluateOptions, PathLike


def evaluate(
    model: PathLike, data: PathLike | Sequence[PathLike], **options: Any
) -> dict[str, Any]:
    """Accuracy, macro-F1, false alarms and per-class figures.

    Takes the options of ``distsec evaluate``, and returns what it prints with ``--json``.
    """
    parsed = EvaluateOptions.parse(model=model, data=data, **options)
    loaded = load(parsed.model, "situation")
    benign = find_benign(loaded.classes, parsed.benign) if parsed.benign else loaded.scale.benign
    scoring = Scoring(loaded)
    reading = scoring_reading(loaded.manifest.inputs, parsed, [loaded.manifest.label])
    classes, matrix = _compare(
        loaded, scoring, parsed, for_model(loaded.manifest.inputs, parsed, reading)
    )
    unlabelled = scoring.rows - int(matrix.sum())
    if not matrix[: len(loaded.classes)].any():
        found = listing(classes[len(loaded.classes) :]) or "none"
        raise InputError(
            f"No row of {listing(parsed.data)} has one of the model's classes "
            f"({listing(loaded.classes)}); found: {found}. Name the class column with --label."
        )
    notes = reading.notes() + scoring.notes() + unknown_class_notes(classes[len(loaded.classes) :])
    if unlabelled:
        notes.append(unlabelled_note(unlabelled, "rows"))
    if benign is None:
        notes.append("The benign class is unclear. Pass --benign to count false alarms.")
    return {
        **summary(matrix, classes, benign),
        "unlabelled": unlabelled,
        "skipped": reading.remarks.skipped(),
        "drift": scoring.drift(),
        "notes": notes,
    }


def _compare(
    model: SituationModel, scoring: Scoring, options: EvaluateOptions, read: Read
) -> tuple[list[str], np.ndarray]:
    classes = model.classes
    matrix = np.zeros((len(classes), len(classes)), dtype=np.int64)
    for batch in read():
        predicted = scoring.score(batch).predictions
        if options.label:
            column = batch.resolve(options.label, "--label")
        else:
            column = class_column(batch, model.manifest.label)
        classes, y = read_classes([batch], column, classes, options.blank_class)
        matrix = np.pad(matrix, (0, len(classes) - len(matrix)))
        matrix += confusion(y[y >= 0], predicted[y >= 0], len(classes))
    return classes, matrix
