"""The figures and notes that ``tune`` and ``train`` both give for their test rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from distsec.core.spelling import spell
from distsec.core.text import quoted_list
from distsec.io.batch import Batch
from distsec.io.formats.unsw import UNSW
from distsec.learning.unsw import OFFICIAL_TEST_ROWS, OFFICIAL_TRAINING_ROWS
from distsec.methods.situation.windows import THIN_WINDOW_FLOWS, Window
from distsec.models.metrics import (
    ClassificationReport,
    Intervals,
    RowOutcomes,
    accuracy_ceiling,
    bootstrap_intervals,
    classification_report,
    outcome_matrices,
    sorted_outcomes,
)

MIN_ROWS_TO_EVALUATE = 10
"""Distinct test rows of a class. With fewer, one row moves its recall by over ten points."""
_TIMELINE_WINDOWS = 80


class HeldOutFigures(ClassificationReport, Intervals):
    """The figures of a new model on its test rows."""

    ceiling: float
    """The best accuracy that any classifier can have on these rows."""


def held_out_figures(
    outcomes: RowOutcomes, classes: Sequence[str], benign: str | None, seed: int
) -> HeldOutFigures:
    """Evaluate the predictions for the test rows."""
    ordered, rows = sorted_outcomes(outcomes)
    matrices = outcome_matrices(ordered, len(classes))
    matrix = (rows @ matrices).reshape(len(classes), len(classes))
    return {
        **classification_report(matrix, classes, benign),
        **bootstrap_intervals(outcomes, len(classes), seed),
        "ceiling": accuracy_ceiling(outcomes),
    }


def timeline_window(rows: int) -> Window:
    """Choose a round window size that cuts so many rows into about 80 windows."""
    return Window(max(THIN_WINDOW_FLOWS, int(float(f"{rows / _TIMELINE_WINDOWS:.1g}"))))


def window_means(window: Window, values: np.ndarray) -> np.ndarray:
    """Average consecutive values over each window."""
    numbers = window.numbers_of(np.arange(len(values)))
    return np.bincount(numbers, values) / np.bincount(numbers)


def situation_errors(
    windows: Sequence[Mapping[str, Any]], estimates: np.ndarray
) -> dict[str, float]:
    """Compare estimates with a timeline's true values, which are at least 1. MAPE is a share.

    The last window is left out if it has few flows: one wrong row there would outweigh all others.
    """
    if len(windows) > 1 and windows[-1]["flows"] < THIN_WINDOW_FLOWS:
        windows = windows[:-1]
    true = np.array([window["true"] for window in windows])
    error = np.abs(estimates[: len(true)] - true)
    figures = {"mape": error / true, "mae": error, "mse": error**2}
    means = {name: float(values.mean()) for name, values in figures.items()}
    return means | {"rmse": means["mse"] ** 0.5}


def small_class_notes(small: Sequence[str]) -> list[str]:
    """Return a note on the classes that are too small to evaluate, if any."""
    note = f"Too small to evaluate, with under {MIN_ROWS_TO_EVALUATE} distinct test rows"
    return [f"{note}: {quoted_list(small, 100)}."] if small else []


def swapped_files_notes(first: Batch, rows: int, test_rows: int | None) -> list[str]:
    """Return a note if a run seems to learn from UNSW-NB15's official test file by mistake."""
    if first.format is not UNSW or rows != OFFICIAL_TEST_ROWS:
        return []
    is_misnamed = "train" in first.origin.rpartition("/")[2].lower()
    if test_rows != OFFICIAL_TRAINING_ROWS and not is_misnamed:
        return []
    return [
        f"UNSW-NB15's official files look swapped: {first.origin} has the {rows:,} rows of the "
        f"test file, and the training file has {OFFICIAL_TRAINING_ROWS:,}. Many mirrors swap their "
        f"names. For the official split, learn from the larger and give the smaller as "
        f"{spell('test')}."
    ]


def duplicates_note(duplicates: int, rows: int, origin: str) -> str:
    """Word the note on test rows that are identical to training rows."""
    return (
        f"{duplicates:,} of the {rows:,} rows of {origin} are identical to training rows, which "
        "flatters the test figures."
    )
