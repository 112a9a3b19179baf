"""A flow classifier with all that turns its scores into situation values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from distsec.boosting.classifier import BoostedClassifier
from distsec.models.folder import Manifest, Stored, write_model
from distsec.models.scorer import Scores
from distsec.situation.estimator import ShareEstimator
from distsec.situation.scale import Scale
from distsec.storage import Location
from distsec.tables.batch import Batch


class _Situation(Stored):
    scale: Scale
    estimator: ShareEstimator


@dataclass(frozen=True)
class SituationModel:
    manifest: Manifest
    classifier: BoostedClassifier
    estimator: ShareEstimator
    scale: Scale

    @property
    def classes(self) -> list[str]:
        return self.manifest.classes

    def predict(self, rows: object) -> pa.Table:
        """``prediction`` and each ``p_<class>`` for a DataFrame, Arrow table or dict of columns."""
        return self.tabulate(self.score(Batch.of(rows)))

    def score(self, batch: Batch) -> Scores:
        return self.classifier.score(self.manifest.inputs.encode(batch))

    def tabulate(self, scores: Scores) -> pa.Table:
        return pa.table(
            [pa.array(self.classes).take(scores.predictions), *scores.probabilities.T],
            names=["prediction", *(f"p_{name}" for name in self.classes)],
        )

    def save(self, folder: Location) -> None:
        situation = _Situation(scale=self.scale, estimator=self.estimator).model_dump_json()
        files = {**self.classifier.to_files(), "situation.json": situation.encode()}
        write_model(folder, self.manifest, files)

    @classmethod
    def from_files(cls, manifest: Manifest, files: Mapping[str, bytes]) -> Self:
        classifier = BoostedClassifier.from_files(manifest.inputs, manifest.classes, files)
        situation = _Situation.model_validate_json(files["situation.json"])
        if len(situation.estimator.rates) != len(manifest.classes):
            raise ValueError("the classes do not fit the estimator")
        named = {situation.scale.benign, *(situation.scale.given or ())} - {None}
        if not named <= set(manifest.classes):
            raise ValueError("the classes do not fit the threat impacts")
        return cls(manifest, classifier, situation.estimator, situation.scale)
