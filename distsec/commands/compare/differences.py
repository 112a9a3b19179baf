"""The paired bootstrap. Both models are judged on each resample, so most of the noise cancels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from distsec.commands.compare.result import ClassDifferences, Difference, Differences, Verdict
from distsec.models.metrics import (
    RowOutcomes,
    classification_report,
    outcome_matrices,
    sorted_outcomes,
)

_SAMPLES = 1000
_QUANTILES = (0.025, 0.975)
_Figures = dict[tuple[str | None, str], float]
"""By class and name. An overall figure has no class."""


class Comparison(NamedTuple):
    """The differences between two models."""

    overall: Differences
    per_class: dict[str, ClassDifferences]


def paired_differences(
    outcomes: RowOutcomes, classes: Sequence[str], benign: str | None, seed: int
) -> Comparison:
    """Compare two models, given outcomes whose predictions are made by ``joint_prediction``.

    Identical rows are drawn together: a flood is one observation.
    """
    ordered, rows = sorted_outcomes(outcomes)
    of_each = [_matrices_of_one(ordered, side, len(classes)) for side in (0, 1)]

    def figures_of_both(drawn: np.ndarray) -> list[_Figures]:
        return [
            _figures((drawn @ each).reshape(len(classes), -1), classes, benign) for each in of_each
        ]

    model, candidate = figures_of_both(rows)
    resampled: dict[tuple[str | None, str], list[float]] = {key: [] for key in model}
    rng = np.random.default_rng(seed)
    for _ in range(_SAMPLES):
        first, second = figures_of_both(rng.multinomial(rows.sum(), rows / rows.sum()))
        for key in first.keys() & second.keys():
            resampled[key].append(second[key] - first[key])

    class_rows = (rows @ of_each[0]).reshape(len(classes), -1).sum(axis=1).tolist()
    result = Comparison({}, {})
    for name, count in zip(classes, class_rows, strict=True):
        result.per_class[name] = {"rows": count, "figures": {}}
    for key, differences in resampled.items():
        class_name, figure = key
        group = result.overall if class_name is None else result.per_class[class_name]["figures"]
        group[figure] = _difference(figure, model[key], candidate[key], differences)
    return result


def joint_prediction(first: np.ndarray, second: np.ndarray, classes: int) -> np.ndarray:
    """Join the classes that two models predict into one number for each row."""
    return first * classes + second


def disagreement(outcomes: RowOutcomes, classes: int) -> float:
    """The share of the rows for which the two models predict different classes."""
    by_agreement: Counter[bool] = Counter()
    for outcome, rows in outcomes.items():
        for _, joint, copies in outcome:
            first, second = divmod(joint, classes)
            by_agreement[first == second] += rows * copies
    return by_agreement[False] / by_agreement.total()


def _matrices_of_one(outcomes: list[tuple[Any, ...]], side: int, classes: int) -> csr_array:
    """The flat confusion matrix of each outcome, under one of the two models."""
    own = [[(y, divmod(joint, classes)[side], n) for y, joint, n in each] for each in outcomes]
    return outcome_matrices(own, classes)


def _figures(matrix: np.ndarray, classes: Sequence[str], benign: str | None) -> _Figures:
    """Leave out each figure that has nothing to divide by. That is the same for both models."""
    report = classification_report(matrix, classes, benign)
    figures: dict[tuple[str | None, str], float | None] = {
        (None, "macro_f1"): report["macro_f1"],
        (None, "detection_rate"): report["detection_rate"],
        (None, "false_alarm_rate"): report["false_alarm_rate"],
        (None, "accuracy"): report["accuracy"],
    }
    for k, (name, of_class) in enumerate(report["per_class"].items()):
        if of_class["rows"]:
            figures[name, "f1"] = of_class["f1"]
        if benign is None or name == benign:
            continue
        b = classes.index(benign)
        if of_class["rows"]:
            figures[name, "detection_rate"] = 1 - matrix[k, b] / of_class["rows"]
        if matrix[b].any():
            figures[name, "false_alarm_rate"] = matrix[b, k] / matrix[b].sum()
    return {key: float(value) for key, value in figures.items() if value is not None}


def _difference(figure: str, model: float, candidate: float, resampled: list[float]) -> Difference:
    low, high = np.quantile(resampled, _QUANTILES).tolist()
    verdict: Verdict = "within chance"
    if low > 0 or high < 0:
        is_higher = low > 0
        verdict = "worse" if is_higher == (figure == "false_alarm_rate") else "better"
    return {
        "model": model,
        "candidate": candidate,
        "difference": candidate - model,
        "interval": [low, high],
        "verdict": verdict,
    }
