"""Picks the best trials, cross-validates them for a decision rule, and refits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from distsec.cluster.partitions import Partitions
from distsec.data.splits import TRAIN_ONLY, VALIDATION
from distsec.methods.boosting.fitting import Fitter, Params
from distsec.methods.boosting.forest import Forest, softmax
from distsec.methods.boosting.lightgbm_text import average_models
from distsec.methods.boosting.objective import (
    Noise,
    Objective,
    Outcome,
    best_accuracy,
    evaluate_rule,
    outcomes,
)
from distsec.methods.boosting.rows import Rows
from distsec.methods.boosting.rule import Rule
from distsec.methods.boosting.spaces import FitLimits
from distsec.methods.boosting.study import Study
from distsec.methods.boosting.trial import Trial

ROUNDS_FACTOR = 3
_MAX_ROUNDS = 200
_PENALTIES = {"lambda_l1": 2, "lambda_l2": 2, "min_child_samples": None, "cat_smooth": 0}
"""With their decimals. A higher least gain of a split would shut rare classes out."""
_SIZE_PENALTY = 0.007
"""Twice the trees must take half a percent off the log loss, since every later score pays."""
_NOISE_MARGINS = 2
"""The best of many scores is about this many standard errors too high."""
_TOTAL_STEP_FACTOR = 1.25
"""How much the product of the learning rate and the rounds may grow."""


class Finalist(NamedTuple):
    """One of the best trials, with the settings of a fit."""

    trial: int
    params: Params
    rounds: int
    seconds: float = 0.0
    """What the trial took for these rounds."""

    @classmethod
    def of(cls, trial: Trial, outcome: Outcome) -> "Finalist":
        """A trial at one of its checkpoints."""
        seconds = trial.seconds * outcome.rounds / trial.outcomes[-1].rounds
        return cls(trial.number, trial.params, outcome.rounds, seconds)

    def with_lower_learning_rate(self, factor: float, limits: FitLimits) -> "Finalist":
        """The same trial, with the settings that a final fit can afford."""
        params, rounds = with_lower_learning_rate(self.params, self.rounds, factor, limits)
        return self._replace(params=params, rounds=rounds)

    def with_cat_smooth(self, rows: float) -> "Finalist":
        """The same trial, which splits no category off that has fewer rows in a leaf."""
        return self._replace(params={**self.params, "cat_smooth": rows})

    def with_higher_penalties(self, factor: float, limits: FitLimits) -> "Finalist":
        """The same trial, regularised as strongly as before on ``factor`` times the rows.

        That does better where the added rows are mostly near copies of the earlier ones.
        """
        raised = {
            name: round(factor * self.params[name], digits)
            for name, digits in _PENALTIES.items()
            if name in self.params and name not in limits.named
        }
        return self._replace(params={**self.params, **raised})


@dataclass(frozen=True)
class Winner:
    """The final model, with its held-out figures."""

    members: list[Finalist]
    """One fit, or several whose raw scores are averaged; the best trial first."""
    validation: Outcome
    cross_validation: Outcome
    forest: Forest
    rule: Rule
    probabilities: np.ndarray
    """For each row, from a fit that held it out; for rows never held out, from the final fit."""


class CrossValidation(NamedTuple):
    """A decision rule, and the probabilities of held-out rows from which it was made."""

    rule: Rule
    outcome: Outcome
    probabilities: np.ndarray


def predict_fold(
    finalist: Finalist, rows: Partitions[Rows], judged: Any, fold: int, seed: int
) -> Any:
    """Start a fit to ``rows`` without a fold, which gives log probabilities to that of ``judged``.

    ``judged`` is a handle, and one is returned.
    """
    return rows.reduce(_predict_fold, judged, finalist, rows.executor.cpus, seed, fold)


def best_pair(objective: Objective, judged: Rows, *logs: np.ndarray) -> tuple[Sequence[int], float]:
    """Find the two finalists whose average has the best penalised score, and its log loss.

    Log loss alone would favour high penalties, which cost rare classes most.
    """
    rows = judged.without_columns().take(judged.part == VALIDATION)
    by_pair = {}
    for pair in combinations(range(len(logs)), min(len(logs), 2)):
        average = softmax(np.mean([logs[i] for i in pair], axis=0))
        by_pair[pair] = outcomes(average, rows, judged.prior(), rounds=1)
    top = max(map(best_accuracy, by_pair.values()))
    best = max(by_pair, key=lambda pair: objective.best_penalised_score(by_pair[pair], top))
    return best, by_pair[best][0].log_loss


def fit_rule(
    objective: Objective, judged: Rows, folds: list[int], *logs: np.ndarray
) -> CrossValidation:
    """Fit the decision rule over all folds, since one holds few rows of a rare class."""
    probabilities = np.zeros((len(judged), judged.classes))
    for fold, predicted in zip(folds, logs, strict=True):
        probabilities[judged.part == fold] = softmax(predicted)
    counted = (judged.part != TRAIN_ONLY) & (judged.weight > 0)
    held_out = judged.without_columns().take(counted)
    top = best_accuracy(outcomes(probabilities[counted], held_out, judged.prior(), 0))
    return CrossValidation(
        *objective.fit_rule(probabilities[counted], held_out, top), probabilities
    )


def refit(members: Sequence[Finalist], rows: Partitions[Rows], seed: int) -> list[Any]:
    """Start a fit of each member to all rows, with as many threads as their executor gives."""
    return [rows.reduce(_refit, member, rows.executor.cpus, seed) for member in members]


def make_winner(
    members: list[Finalist], crossed: CrossValidation, judged: Rows, *texts: str
) -> Winner:
    """Make the model from the final fits of the members."""
    forest = Forest(average_models(texts))
    probabilities = crossed.probabilities.copy()
    never_held_out = judged.part == TRAIN_ONLY
    if never_held_out.any():
        probabilities[never_held_out] = forest.predict(judged.x[never_held_out], threads=1)
    held = judged.part == VALIDATION
    validation = evaluate_rule(
        crossed.rule, probabilities[held], judged.without_columns().take(held)
    )
    return Winner(members, validation, crossed.outcome, forest, crossed.rule, probabilities)


def ranked_finalists(study: Study, noise: Noise) -> list[Finalist]:
    """Rank the trials, each at its best number of rounds.

    Those whose score is within the noise of the best come first, in order of their log loss. A few
    lucky rows of a rare class give the top score, but hardly move the log loss.
    """
    objective = study.objective
    score = partial(objective.score, top_accuracy=study.top_accuracy)
    pairs = [(trial, outcome) for trial in study.scored() for outcome in trial.outcomes]
    good_enough = max(score(outcome) for _, outcome in pairs) - _NOISE_MARGINS * objective.margin(
        noise
    )

    def cost(pair: tuple[Trial, Outcome]) -> tuple[float, float]:
        _, outcome = pair
        size_penalty = _SIZE_PENALTY * math.log(outcome.rounds)
        return max(good_enough - score(outcome), 0), outcome.loss_penalty + size_penalty

    finalists: dict[int, Finalist] = {}
    for trial, outcome in sorted(pairs, key=cost):
        finalists.setdefault(trial.number, Finalist.of(trial, outcome))
    return list(finalists.values())


def with_lower_learning_rate(
    params: Params, rounds: int, factor: float = ROUNDS_FACTOR, limits: FitLimits | None = None
) -> tuple[Params, int]:
    """Lower the learning rate and add rounds: nearly always better, but too slow for trials."""
    limits = limits or FitLimits()
    rate = params["learning_rate"]
    total_step = _TOTAL_STEP_FACTOR * rounds * rate
    affordable = min(factor * rounds, limits.most_rounds or _MAX_ROUNDS)
    most = limits.rounds_up_to(max(rounds, affordable))
    lowest = min(round(total_step / most, 4), rate)
    if not limits.rates:
        return {**params, "learning_rate": lowest}, most
    for lower in limits.rates:
        more_rounds = limits.rounds_up_to(min(most, total_step / lower))
        if lower >= lowest and more_rounds * lower >= rounds * rate:
            return {**params, "learning_rate": lower}, more_rounds
    return params, rounds


def _predict_fold(
    pieces: list[Rows], judged: Rows, finalist: Finalist, threads: int, seed: int, fold: int
) -> np.ndarray:
    train = Rows.joined([piece.take(piece.part != fold) for piece in pieces])
    fitter = Fitter(train, judged.take(judged.part == fold), threads=threads, seed=seed)
    return np.log(np.maximum(fitter.fit_predict(finalist.params, finalist.rounds), 1e-300))


def _refit(pieces: list[Rows], finalist: Finalist, threads: int, seed: int) -> str:
    fitter = Fitter(Rows.joined(pieces), None, threads=threads, seed=seed)
    return fitter.fit(finalist.params, finalist.rounds)
