"""Classification figures, all from confusion matrices (true class by predicted class)."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from typing_extensions import TypedDict

_BOOTSTRAP_SAMPLES = 300
RowOutcomes = Counter[tuple[Any, ...]]
"""Distinct rows by their outcome: for each class among its copies, the prediction and the copies.

Unlike the rows themselves, these are few, and those of different rows add up.
"""


class ClassFigures(TypedDict):
    """The figures of one class."""

    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    false_alarms: int | None
    """The benign rows that were taken for this class."""


class Confusion(TypedDict):
    """A confusion matrix, with a row for each true class."""

    classes: list[str]
    counts: list[list[int]]


class ClassificationReport(TypedDict):
    """Overall and per-class figures. A ratio with nothing to divide by is None."""

    rows: int
    accuracy: float
    macro_f1: float
    false_alarm_rate: float | None
    detection_rate: float | None
    per_class: dict[str, ClassFigures]
    confusion: Confusion


class Intervals(TypedDict):
    """The lower and upper bounds of 90% intervals."""

    accuracy_interval: list[float]
    macro_f1_interval: list[float]


def confusion_matrix(
    y: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Count the rows, or sum their weights, by true and predicted class."""
    return np.bincount(y * classes + predicted, weights, classes**2).reshape(classes, classes)


def accuracy(matrix: np.ndarray) -> float:
    """The share of rows that were predicted correctly."""
    return float(np.trace(matrix) / matrix.sum())


def macro_f1(matrix: np.ndarray) -> float:
    """The mean F1 of the classes that occur or are predicted, as in scikit-learn."""
    both = matrix.sum(axis=0) + matrix.sum(axis=1)
    return float(np.mean(2 * np.diag(matrix)[both > 0] / both[both > 0]))


def classification_report(
    matrix: np.ndarray, classes: Sequence[str], benign: str | None
) -> ClassificationReport:
    """Work out all figures. Those on false alarms and detection need the ``benign`` class."""
    true = matrix.sum(axis=1)
    predicted = matrix.sum(axis=0)
    hits = np.diag(matrix)
    false_alarm_rate = None
    detection_rate = None
    if benign is not None:
        b = classes.index(benign)
        attacks = true.sum() - true[b]
        false_alarm_rate = _ratio(true[b] - hits[b], true[b])
        detection_rate = _ratio(attacks - (predicted[b] - hits[b]), attacks)
    return {
        "rows": int(matrix.sum()),
        "accuracy": accuracy(matrix),
        "macro_f1": macro_f1(matrix),
        "false_alarm_rate": false_alarm_rate,
        "detection_rate": detection_rate,
        "per_class": {
            name: {
                "rows": int(true[k]),
                "precision": _ratio(hits[k], predicted[k]),
                "recall": _ratio(hits[k], true[k]),
                "f1": _ratio(2 * hits[k], true[k] + predicted[k]),
                "false_alarms": None if benign in (None, name) else int(matrix[b, k]),
            }
            for k, name in enumerate(classes)
        },
        "confusion": {"classes": list(classes), "counts": matrix.astype(np.int64).tolist()},
    }


def row_outcomes(hashes: np.ndarray, y: np.ndarray, predicted: np.ndarray) -> RowOutcomes:
    """Count the distinct rows by their outcome. All copies of a row must be among these."""
    frame = pd.DataFrame({"row": hashes, "y": y, "predicted": predicted})
    cells = frame.groupby(list(frame)).size().reset_index(name="copies")
    is_mixed = cells["row"].duplicated(keep=False)
    plain = cells[~is_mixed].value_counts(["y", "predicted", "copies"]).reset_index()
    outcomes: RowOutcomes = Counter()
    for *cell, rows in plain.to_numpy().tolist():
        outcomes[(tuple(cell),)] += rows
    mixed = cells[is_mixed].itertuples(index=False, name=None)
    for _, row_cells in groupby(mixed, itemgetter(0)):
        outcomes[tuple(cell[1:] for cell in row_cells)] += 1
    return outcomes


def outcome_matrices(outcomes: Sequence[Sequence[Sequence[int]]], classes: int) -> csr_array:
    """For each outcome, the flat confusion matrix of one distinct row that has it."""
    cells = [(number, *cell) for number, outcome in enumerate(outcomes) for cell in outcome]
    number, y, predicted, copies = np.array(cells, np.int64).T
    return csr_array((copies, (number, y * classes + predicted)), (len(outcomes), classes**2))


def sorted_outcomes(outcomes: RowOutcomes) -> tuple[list[tuple[Any, ...]], np.ndarray]:
    """The outcomes in an order that does not depend on the rows', and the number of each."""
    ordered = sorted(outcomes)
    return ordered, np.array([outcomes[outcome] for outcome in ordered])


def distinct_rows_by_class(outcomes: RowOutcomes) -> Counter[int]:
    """The number of distinct rows in which each class occurs."""
    counts: Counter[int] = Counter()
    for outcome, rows in outcomes.items():
        counts.update(dict.fromkeys((y for y, _, _ in outcome), rows))
    return counts


def accuracy_ceiling(outcomes: RowOutcomes) -> float:
    """The best accuracy that any classifier can have, given identical rows of different classes."""
    best = total = 0
    for outcome, rows in outcomes.items():
        by_class: Counter[int] = Counter()
        for y, _, copies in outcome:
            by_class[y] += copies
        best += rows * max(by_class.values())
        total += rows * by_class.total()
    return best / total


def bootstrap_intervals(outcomes: RowOutcomes, classes: int, seed: int) -> Intervals:
    """Bootstrap 90% intervals. Identical rows are drawn together: they are one observation."""
    rng = np.random.default_rng(seed)
    ordered, rows = sorted_outcomes(outcomes)
    matrices = outcome_matrices(ordered, classes)
    figures = []
    for drawn in rng.multinomial(rows.sum(), rows / rows.sum(), _BOOTSTRAP_SAMPLES):
        matrix = (drawn @ matrices).reshape(classes, classes)
        figures.append((accuracy(matrix), macro_f1(matrix)))
    bounds = np.quantile(figures, [0.05, 0.95], axis=0).T.tolist()
    return {"accuracy_interval": bounds[0], "macro_f1_interval": bounds[1]}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
