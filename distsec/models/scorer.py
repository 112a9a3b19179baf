"""What a flow classifier offers to the commands that use it."""

from typing import NamedTuple, Protocol

import numpy as np


class Scores(NamedTuple):
    probabilities: np.ndarray
    """Rows by classes."""
    predictions: np.ndarray
    """Each row's class index under the model's decision rule, which need not be the likeliest."""


class Scorer(Protocol):
    """A row's scores never depend on the rows beside it."""

    @property
    def classes(self) -> list[str]: ...

    def score(self, x: np.ndarray) -> Scores:
        """``x`` holds rows as the manifest's ``inputs`` encode them."""
