"""A tuned classifier: feature map, forest and decision rule."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from distsec.boosting.feature_map import FeatureMap
from distsec.boosting.forest import Forest
from distsec.models.folder import Array, Stored
from distsec.models.scorer import Scores
from distsec.tables.schema import Schema


class _Settings(Stored):
    features: FeatureMap
    rule: Array


@dataclass(frozen=True)
class BoostedClassifier:
    inputs: Schema
    classes: list[str]
    features: FeatureMap
    forest: Forest
    rule: np.ndarray
    """The prediction is the class with the largest probability times its entry here."""

    def score(self, x: np.ndarray) -> Scores:
        probabilities = self.forest.predict(self.features.apply(x, self.inputs.category_counts))
        return Scores(probabilities, (probabilities * self.rule).argmax(axis=1))

    def to_files(self) -> dict[str, bytes]:
        settings = _Settings(features=self.features, rule=self.rule)
        return {
            "forest.txt": self.forest.text.encode(),
            "classifier.json": settings.model_dump_json().encode(),
        }

    @classmethod
    def from_files(
        cls, inputs: Schema, classes: list[str], files: Mapping[str, bytes]
    ) -> "BoostedClassifier":
        """Raises ValueError, KeyError or IndexError if the parts do not fit together."""
        settings = _Settings.model_validate_json(files["classifier.json"])
        forest = Forest(files["forest.txt"].decode())
        probe = settings.features.apply(np.zeros((1, len(inputs.columns))), inputs.category_counts)
        if probe.shape[1] != forest.features:
            raise ValueError("the input columns do not fit the forest")
        if settings.rule.shape != (len(classes),) or forest.classes != len(classes):
            raise ValueError("the classes do not fit the forest")
        return cls(inputs, classes, settings.features, forest, settings.rule)
