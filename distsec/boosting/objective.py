"""What tuning maximises, and the decision rule that is part of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from distsec.boosting.rows import Rows
from distsec.models.metrics import accuracy, confusion, macro_f1

ACCURACY_SLACK = 0.005
_POWERS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
_PENALTY = 10.0
_STEPS = (0.5, 0.7, 0.85, 1.2, 1.5, 2.0, 3.0)
_WORTHWHILE = 0.001


class Outcome(NamedTuple):
    """Held-out figures after ``rounds``, predicting the largest probability / prior^power."""

    rounds: int
    power: float
    accuracy: float
    macro_f1: float
    log_loss: float = 0.0


def judged(probabilities: np.ndarray, held: Rows, rule: np.ndarray) -> Outcome:
    """The figures of predicting the largest probability times ``rule``."""
    matrix = _confusion((probabilities * rule).argmax(axis=1), held)
    return Outcome(0, 0.0, accuracy(matrix), macro_f1(matrix))


def outcomes(
    probabilities: np.ndarray, held: Rows, prior: np.ndarray, rounds: int
) -> list[Outcome]:
    """One outcome for each rule that no milder rule beats on both counts."""
    found: list[Outcome] = []
    loss = _log_loss(probabilities, held)
    for power in _POWERS:
        new = judged(probabilities, held, prior**-power)._replace(
            rounds=rounds, power=power, log_loss=loss
        )
        if not any(o.accuracy >= new.accuracy and o.macro_f1 >= new.macro_f1 for o in found):
            found.append(new)
    return found


def _log_loss(probabilities: np.ndarray, held: Rows) -> float:
    right = np.maximum(probabilities[np.arange(len(held)), held.y], 1e-15)
    return float(-np.average(np.log(right), weights=held.weight))


def best_accuracy(found: Iterable[Outcome]) -> float:
    return max((outcome.accuracy for outcome in found), default=0.0)


@dataclass(frozen=True)
class Objective:
    """Macro-F1 among outcomes within half a point of the best accuracy seen, or accuracy."""

    name: Literal["macro-f1", "accuracy"] = "macro-f1"

    def score(self, outcome: Outcome, top_accuracy: float) -> float:
        """Falls off steeply, not abruptly, below the accuracy floor."""
        if self.name == "accuracy":
            return outcome.accuracy
        shortfall = max(0.0, top_accuracy - ACCURACY_SLACK - outcome.accuracy)
        return outcome.macro_f1 - _PENALTY * shortfall

    def steadied(self, outcome: Outcome, top_accuracy: float) -> float:
        """The score less the log loss, as a better guess at how a model does on new rows.

        A few rows of a rare class move macro-F1 by points, and a search led by it alone drifts
        toward lucky, badly fitted models. Log loss hardly feels those rows.
        """
        return self.score(outcome, top_accuracy) - outcome.log_loss * (self.name == "macro-f1")

    def best_score(self, found: Iterable[Outcome], top_accuracy: float) -> float:
        return max(self.score(outcome, top_accuracy) for outcome in found)

    def rank(self, outcome: Outcome, top_accuracy: float) -> tuple[bool, float, float, int]:
        """For choosing: an outcome below the floor never beats one above it."""
        allowed = outcome.accuracy >= top_accuracy - ACCURACY_SLACK
        return allowed, self.score(outcome, top_accuracy), outcome.accuracy, -outcome.rounds

    def best(self, found: Sequence[Outcome], top_accuracy: float) -> Outcome:
        return max(found, key=lambda outcome: self.rank(outcome, top_accuracy))

    def fit_rule(
        self, probabilities: np.ndarray, held: Rows, prior: np.ndarray, top_accuracy: float
    ) -> tuple[np.ndarray, Outcome]:
        """A multiplier for each class's probability: a power of the prior, then class by class.

        A rule fitted right up to the accuracy floor would be under it on half of new data, so
        each is judged with its accuracy lowered by 1.645 standard errors of what it changes.
        """
        likeliest = probabilities.argmax(axis=1) == held.y

        def judge(predicted: np.ndarray) -> tuple[bool, float]:
            matrix = _confusion(predicted, held)
            changed = held.weight[(predicted == held.y) != likeliest]
            cautious = accuracy(matrix) - 1.645 * np.sqrt(np.sum(changed**2)) / held.weight.sum()
            return self.rank(Outcome(0, 0, cautious, macro_f1(matrix)), top_accuracy)[:2]

        power = max(_POWERS, key=lambda p: judge((probabilities * prior**-p).argmax(axis=1)))
        rule = prior**-power
        allowed, score = judge((probabilities * rule).argmax(axis=1))
        for k in [*np.argsort(prior)] * 2:
            rivals = probabilities * rule
            own = rivals[:, k].copy()
            rivals[:, k] = 0
            rival, height = rivals.argmax(axis=1), rivals.max(axis=1)
            verdict, step = max((judge(np.where(own * s > height, k, rival)), s) for s in _STEPS)
            if verdict > (allowed, score + _WORTHWHILE):
                allowed, score = verdict
                rule[k] *= step
        return rule / rule.min(), judged(probabilities, held, rule)


def _confusion(predicted: np.ndarray, held: Rows) -> np.ndarray:
    return confusion(held.y, predicted, held.classes, held.weight)
