"""``distsec evaluate``: a saved model against labelled flows."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from distsec.commands.evaluate.options import EvaluateOptions
from distsec.commands.evaluate.result import EvaluateResult
from distsec.core.progress import Progress
from distsec.core.spelling import spell
from distsec.data.labels import merge_classes
from distsec.io.batch import Batch
from distsec.models.load import load
from distsec.models.metrics import classification_report, confusion_matrix
from distsec.scoring.flow_source import open_flows, read_summary
from distsec.scoring.input_monitor import InputMonitor, InputStats, input_stats
from distsec.scoring.model import SituationModel
from distsec.scoring.resolve import (
    require_known_class,
    true_classes,
    unknown_class_notes,
    unlabelled_note,
)


def run(options: EvaluateOptions, progress: Progress) -> EvaluateResult:
    """Score labelled flows, and compare the predictions with their classes."""
    model = load(options.model, "situation")
    benign = model.benign_class(options.benign)
    monitor = InputMonitor(model)
    with open_flows(
        model.manifest.inputs, options, options.address, [model.manifest.label]
    ) as flows:
        work = partial(_confusion, model, options.label, options.blank_class)
        classes, matrix = _merged(model, monitor, flows.map(work))
    unknown = classes[len(model.classes) :]
    present = [name for name, row in zip(classes, matrix, strict=True) if row.any()]
    require_known_class(options.data, model.classes, present)
    notes = flows.notes() + monitor.notes() + unknown_class_notes(unknown)
    unlabelled = monitor.rows - int(matrix.sum())
    if unlabelled:
        notes.append(unlabelled_note(unlabelled, "rows"))
    if benign is None:
        notes.append(f"The benign class is unclear. Pass {spell('benign')} to count false alarms.")
    return {
        **classification_report(matrix, classes, benign),
        "unlabelled": unlabelled,
        **read_summary(flows),
        "drift": monitor.drift(),
        "notes": notes,
    }


class _Confusion(NamedTuple):
    """One batch's confusion matrix. Its classes are the model's, then any that only it has."""

    classes: list[str]
    matrix: np.ndarray
    stats: InputStats


def _confusion(
    model: SituationModel, label: str | None, blank: str | None, batch: Batch
) -> _Confusion:
    x = model.manifest.inputs.encode(batch)
    predicted = model.classifier.score(x).predictions
    classes, y = true_classes(batch, model.manifest.label, model.classes, label, blank)
    matrix = confusion_matrix(y[y >= 0], predicted[y >= 0], len(classes))
    return _Confusion(classes, matrix, input_stats(model, x, batch).summary())


def _merged(
    model: SituationModel, monitor: InputMonitor, batches: Iterable[_Confusion]
) -> tuple[list[str], np.ndarray]:
    classes = model.classes
    matrix = np.zeros((len(classes), len(classes)), dtype=np.int64)
    for batch in batches:
        monitor.add(batch.stats)
        classes, indexes = merge_classes(classes, batch.classes)
        matrix = np.pad(matrix, (0, len(classes) - len(matrix)))
        np.add.at(matrix, np.ix_(indexes, indexes), batch.matrix)
    # Sorted, since the order in which new classes are met depends on where batches end.
    known = len(model.classes)
    order = [*range(known), *sorted(range(known, len(classes)), key=classes.__getitem__)]
    return [classes[k] for k in order], matrix[np.ix_(order, order)]
