"""Scores a stream of batches, and notices when they are not what the model was tuned on."""

import numpy as np

from distsec.errors import listing
from distsec.models.scorer import Scores
from distsec.tables.batch import Batch
from distsec.workflows.situation_model import SituationModel

_UNUSUAL = 0.25
"""How far a column's share of gaps may exceed its share in training without a note."""
_FEWEST = 30


def score_apart(model: SituationModel, batch: Batch) -> tuple[Scores, np.ndarray]:
    """A batch's scores, and its gaps for ``Scoring.add``."""
    x = model.manifest.inputs.encode(batch)
    return model.classifier.score(x), model.manifest.inputs.gaps(x)


class Scoring:
    def __init__(self, model: SituationModel) -> None:
        self.rows, self._model = 0, model
        self._gaps = np.zeros(len(model.manifest.inputs.columns))
        self._unchecked: list[np.ndarray] = []

    def score(self, batch: Batch) -> Scores:
        return self.score_encoded(self._model.manifest.inputs.encode(batch))

    def score_encoded(self, x: np.ndarray) -> Scores:
        self.count(x)
        return self._model.classifier.score(x)

    def count(self, x: np.ndarray) -> None:
        """Take note of encoded rows that are scored elsewhere."""
        self.rows += len(x)
        self._unchecked.append(x)
        if self.rows >= _FEWEST:
            self._gaps += sum(map(self._model.manifest.inputs.gaps, self._unchecked))
            self._unchecked = []

    def add(self, rows: int, gaps: np.ndarray) -> None:
        """Take note of rows that are encoded elsewhere, by the schema's count of their gaps."""
        self.rows += rows
        self._gaps += gaps

    def notes(self) -> list[str]:
        manifest, notes = self._model.manifest, []
        if manifest.synthetic:
            notes.append("This model was tuned on synthetic flows, not on real traffic.")
        if self.rows < _FEWEST:
            return notes
        unusual = [
            column.name
            for column, gaps in zip(manifest.inputs.columns, self._gaps, strict=True)
            if gaps >= _FEWEST and gaps / self.rows > column.gaps + _UNUSUAL
        ]
        if unusual:
            notes.append(
                f"Far more values than in training are missing or unseen in {listing(unusual)}, so "
                "these results may be wrong. Check how the flows were exported."
            )
        return notes
