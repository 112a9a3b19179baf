"""What a flow classifier offers to the commands that use it."""

from typing import NamedTuple, Protocol

import numpy as np

from distsec.tables.batch import Batch


class Scores(NamedTuple):
    probabilities: np.ndarray
    """Rows by classes."""
    predictions: np.ndarray
    """Each row's class index under the model's decision rule, which need not be the likeliest."""
    gaps: np.ndarray
    """For each input column, how many rows had a missing value or an unseen category."""


class Scorer(Protocol):
    """A row's scores never depend on the rows beside it."""

    @property
    def classes(self) -> list[str]: ...

    def score(self, batch: Batch) -> Scores: ...
