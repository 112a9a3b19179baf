"""What tuning maximises. A ``top_accuracy`` is the best accuracy among the outcomes compared."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from distsec.methods.boosting.rows import Rows
from distsec.methods.boosting.rule import Rule, rules_for_f1
from distsec.models.metrics import accuracy, macro_f1

_ACCURACY_SLACK = 0.005
_ACCURACY_PENALTY = 10.0
_PRIOR_POWERS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
_NEGLIGIBLE_LOG_LOSS = 0.02
_ROUNDS_PENALTY = 0.02
_LEAST_LOSS_NOISE = 0.005
_MIN_RULE_GAIN = 0.001


class Outcome(NamedTuple):
    """Held-out figures after ``rounds``, under some decision rule."""

    rounds: int
    accuracy: float
    macro_f1: float
    log_loss: float = 0.0

    @property
    def loss_penalty(self) -> float:
        """It grows by 0.01 for each percent of log loss, unless that is too small to matter."""
        return math.log1p(self.log_loss / _NEGLIGIBLE_LOG_LOSS)


class Noise(NamedTuple):
    """How far two equally good fits may differ on some validation rows, by chance."""

    accuracy: float
    macro_f1: float
    loss_penalty: float

    @classmethod
    def of(cls, class_rows: np.ndarray) -> "Noise":
        """Estimate it from the distinct rows of each class. A share of n varies by 0.5 / √n."""
        rows = class_rows[class_rows > 0]
        overall = 0.5 / math.sqrt(rows.sum())
        by_class = math.sqrt(np.sum(0.25 / rows)) / len(rows)
        return cls(overall / 2, by_class, max(2 * overall, _LEAST_LOSS_NOISE))


def evaluate_rule(rule: Rule, probabilities: np.ndarray, held_out: Rows) -> Outcome:
    """Return the accuracy and macro-F1 of a rule's predictions."""
    matrix = rule.confusion(probabilities, held_out)
    return Outcome(0, accuracy(matrix), macro_f1(matrix))


def outcomes(
    probabilities: np.ndarray, held_out: Rows, prior: np.ndarray, rounds: int
) -> list[Outcome]:
    """Evaluate dividing the probabilities by several powers of the prior, from 0 up.

    A power is left out if a lower one is as good in both accuracy and macro-F1.
    """
    kept: list[Outcome] = []
    log_loss = float(log_loss_by_row(probabilities, held_out).sum())
    for power in _PRIOR_POWERS:
        new = evaluate_rule(Rule.of(prior**-power), probabilities, held_out)
        if not any(old.accuracy >= new.accuracy and old.macro_f1 >= new.macro_f1 for old in kept):
            kept.append(new._replace(rounds=rounds, log_loss=log_loss))
    return kept


def log_loss_by_row(probabilities: np.ndarray, held_out: Rows) -> np.ndarray:
    """Return what each row adds to the log loss."""
    of_true_class = np.maximum(probabilities[np.arange(len(held_out)), held_out.y], 1e-15)
    # A class that the fit never saw would only add a large constant.
    was_learned = probabilities.max(axis=0) > 1e-12
    weight = np.where(was_learned[held_out.y], held_out.weight, 0)
    return -weight * np.log(of_true_class) / held_out.weight.sum()


def best_accuracy(outcomes: Iterable[Outcome]) -> float:
    """Return the highest accuracy of any outcome, or 0 if there is none."""
    return max((outcome.accuracy for outcome in outcomes), default=0.0)


@dataclass(frozen=True)
class Objective:
    """Macro-F1 among outcomes within half a point of the most accurate of them, or accuracy."""

    name: Literal["macro-f1", "accuracy"] = "macro-f1"
    with_rule: bool = True
    """If false, a trial predicts the likeliest class, as in the SSA-LightGBM paper."""

    def score(self, outcome: Outcome, top_accuracy: float) -> float:
        """Score an outcome. Below the accuracy floor, the score falls steeply but not abruptly."""
        if self.name == "accuracy":
            return outcome.accuracy
        shortfall = max(0.0, top_accuracy - _ACCURACY_SLACK - outcome.accuracy)
        return outcome.macro_f1 - _ACCURACY_PENALTY * shortfall

    def penalised_score(self, outcome: Outcome, top_accuracy: float) -> float:
        """Return the score less the logarithm of the log loss, which predicts new rows better.

        A few rows of a rare class move macro-F1 by points, and a search led by it alone drifts
        toward lucky, badly fitted models. Log loss is hardly moved by those rows. A percent of it
        counts as a point, until it is too small to matter. Rounds cost a little too, since the
        finalists get the gain of a low learning rate anyway. Accuracy is not penalised.
        """
        if self.name == "accuracy":
            return outcome.accuracy
        rounds_penalty = _ROUNDS_PENALTY * math.log(outcome.rounds)
        return self.score(outcome, top_accuracy) - (outcome.loss_penalty + rounds_penalty)

    def gains(self, earlier: Sequence[Outcome], later: Sequence[Outcome], noise: Noise) -> bool:
        """Whether the later outcomes beat the earlier beyond the noise, in score or in log loss."""
        top = best_accuracy(later)
        before, after = (max(self.score(o, top) for o in each) for each in (earlier, later))
        loss_before, loss_after = (min(o.loss_penalty for o in each) for each in (earlier, later))
        return after - before > self.margin(noise) or loss_before - loss_after > noise.loss_penalty

    def margin(self, noise: Noise) -> float:
        """The difference in score that may be chance."""
        return noise.accuracy if self.name == "accuracy" else noise.macro_f1

    def best_penalised_score(self, outcomes: Iterable[Outcome], top_accuracy: float) -> float:
        """Return the highest penalised score of any outcome."""
        return max(self.penalised_score(outcome, top_accuracy) for outcome in outcomes)

    def rank(self, outcome: Outcome, top_accuracy: float) -> tuple[bool, float, float, int]:
        """Return a sort key, by which an outcome below the floor never beats one above it."""
        is_above_floor = outcome.accuracy >= top_accuracy - _ACCURACY_SLACK
        return is_above_floor, self.score(outcome, top_accuracy), outcome.accuracy, -outcome.rounds

    def best(self, outcomes: Sequence[Outcome], top_accuracy: float) -> Outcome:
        """Return the outcome that ranks highest."""
        return max(outcomes, key=lambda outcome: self.rank(outcome, top_accuracy))

    def fit_rule(
        self, probabilities: np.ndarray, held_out: Rows, top_accuracy: float
    ) -> tuple[Rule, Outcome]:
        """Find the best decision rule. One that gives up more accuracy must gain something."""
        best_rule = Rule.of(np.ones(held_out.classes))
        best = evaluate_rule(best_rule, probabilities, held_out)
        for rule in rules_for_f1(probabilities, held_out):
            outcome = evaluate_rule(rule, probabilities, held_out)
            is_above_floor, score, *_ = self.rank(best, top_accuracy)
            if self.rank(outcome, top_accuracy)[:2] > (is_above_floor, score + _MIN_RULE_GAIN):
                best_rule = rule
                best = outcome
        return best_rule, best
