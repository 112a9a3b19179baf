"""``distsec evaluate``: a saved model against labelled flows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from distsec.errors import InputError, listing
from distsec.models.metrics import confusion, summary
from distsec.tables.batch import Batch, find_name
from distsec.tables.labels import find_benign, read_classes
from distsec.tables.read import read_batches
from distsec.tables.roles import find_class_column
from distsec.workflows.load import SituationModel, load
from distsec.workflows.options import EvaluateOptions, PathLike


def evaluate(
    model: PathLike, data: PathLike | Sequence[PathLike], **options: Any
) -> dict[str, Any]:
    """Accuracy, macro-F1, false alarms and per-class figures. Options: ``label``, ``benign``."""
    parsed = EvaluateOptions.parse(model=model, data=data, **options)
    loaded = load(parsed.model)
    benign = find_benign(loaded.classes, parsed.benign) if parsed.benign else loaded.scale.benign
    classes, matrix, unlabelled = _compare(loaded, read_batches(parsed.data), parsed.label, benign)
    if not matrix[: len(loaded.classes)].any():
        found = listing(classes[len(loaded.classes) :]) or "none"
        raise InputError(
            f"No row of {listing(parsed.data)} has one of the model's classes "
            f"({listing(loaded.classes)}); found: {found}. Name the class column with --label."
        )
    notes = loaded.notes() + unknown_class_notes(classes[len(loaded.classes) :])
    if unlabelled:
        notes.append(f"{unlabelled:,} rows have no class and are left out.")
    if benign is None:
        notes.append("The benign class is unclear. Pass --benign to count false alarms.")
    return {**summary(matrix, classes, benign), "unlabelled": unlabelled, "notes": notes}


def unknown_class_notes(unknown: Sequence[str]) -> list[str]:
    note = f"The model never saw {listing(unknown)}; those rows count as errors."
    return [note] if unknown else []


def _compare(
    model: SituationModel, batches: Iterable[Batch], label: str | None, benign: str | None
) -> tuple[list[str], np.ndarray, int]:
    classes, unlabelled = model.classes, 0
    matrix = np.zeros((len(classes), len(classes)), dtype=np.int64)
    for batch in batches:
        predicted = model.classifier.score(batch).predictions
        if label:
            column = batch.resolve(label, "--label")
        else:
            column = find_name(model.manifest.label, batch.names) or find_class_column([batch])
        classes, y = read_classes([batch], column, classes, benign)
        matrix = np.pad(matrix, (0, len(classes) - len(matrix)))
        matrix += confusion(y[y >= 0], predicted[y >= 0], len(classes))
        unlabelled += int((y < 0).sum())
    return classes, matrix, unlabelled
