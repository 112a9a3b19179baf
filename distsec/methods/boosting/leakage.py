"""Checks for leakage: a column that predicts the class as well as the model does is suspect."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from distsec.methods.boosting.rows import Rows
from distsec.models.metrics import accuracy, confusion_matrix, macro_f1

_SAMPLE_ROWS = 20_000


class ColumnScore(TypedDict):
    """The validation figures of a small decision tree on one column."""

    column: str
    accuracy: float
    macro_f1: float
    attack_or_not: float | None
    """The accuracy in telling attack from benign, if the benign class is known."""


def one_column_scores(
    rows: Rows, names: Sequence[str], benign: int | None, seed: int
) -> list[ColumnScore]:
    """Score each column on its own, and return the most accurate first."""
    from sklearn.tree import DecisionTreeClassifier  # Showing a result needs only the type above.

    train, validation = (part.sample(_SAMPLE_ROWS, seed) for part in rows.hold_out())
    scores = []
    for j, name in enumerate(names):
        # Ranks, because the tree works in float32 and would merge large neighbouring values.
        values = np.unique(train.x[:, j])
        leaves = max(64, rows.categories[j] + 1)
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=seed)
        tree.fit(np.searchsorted(values, train.x[:, [j]]), train.y, train.weight)
        predicted = tree.predict(np.searchsorted(values, validation.x[:, [j]]))
        matrix = confusion_matrix(validation.y, predicted, rows.classes, validation.weight)
        agrees = (predicted == benign) == (validation.y == benign)
        binary_accuracy = float(np.average(agrees, weights=validation.weight))
        score: ColumnScore = {
            "column": name,
            "accuracy": accuracy(matrix),
            "macro_f1": macro_f1(matrix),
            "attack_or_not": None if benign is None else binary_accuracy,
        }
        scores.append(score)
    return sorted(scores, key=lambda score: -score["accuracy"])
