"""What a flow classifier offers to the commands that use it."""

from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa


class Scores(NamedTuple):
    probabilities: np.ndarray
    """Rows by classes."""
    predictions: np.ndarray
    """Each row's class index under the model's decision rule, which need not be the likeliest."""

    def to_table(self, classes: list[str]) -> pa.Table:
        return pa.table(
            [pa.array(classes).take(self.predictions), *self.probabilities.T],
            names=["prediction", *(f"p_{name}" for name in classes)],
        )


class Scorer(Protocol):
    """A row's scores never depend on the rows beside it."""

    @property
    def classes(self) -> list[str]: ...

    def score(self, x: np.ndarray) -> Scores:
        """``x`` holds rows as the manifest's ``inputs`` encode them."""

    def to_files(self) -> dict[str, bytes]:
        """Its part of a model folder."""
