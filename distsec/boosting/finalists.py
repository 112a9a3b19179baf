"""Cross-validates the best trials, fits the winner's decision rule, and refits it on all rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distsec.boosting.fitting import Fitter, Params
from distsec.boosting.forest import Forest
from distsec.boosting.objective import Objective, Outcome, best_accuracy, outcomes
from distsec.boosting.rows import Rows, Tasks
from distsec.boosting.study import Study
from distsec.boosting.trial import Trial
from distsec.tables.splits import TRAIN_ONLY

_FINALISTS = 3


@dataclass(frozen=True)
class Winner:
    trial: Trial
    validation: Outcome
    cross_validation: Outcome
    forest: Forest
    rule: np.ndarray
    probabilities: np.ndarray
    """For each row, from a fit that held it out; for rows never held out, from the final fit."""

    @property
    def params(self) -> dict[str, Any]:
        return {**self.trial.params, "n_estimators": self.validation.rounds}


def choose_winner(study: Study, rows: Rows, tasks: Tasks, seed: int) -> Winner:
    """One validation part holds few rows of a rare class, so its best trial is partly luck."""
    finalists = _finalists(study)
    shared = tasks.share(rows)
    folds = [fold for fold in np.unique(rows.part).tolist() if fold != TRAIN_ONLY]
    handles = [
        [
            tasks.submit(_held_out, shared, fold, trial.params, outcome.rounds, tasks.cpus, seed)
            for fold in folds
        ]
        for trial, outcome in finalists
    ]
    crossed = []
    for per_fold in handles:
        probabilities = np.zeros((len(rows), rows.classes))
        for fold, part in zip(folds, tasks.gather(per_fold), strict=True):
            probabilities[rows.part == fold] = part
        crossed.append(probabilities)

    held = rows.part != TRAIN_ONLY
    best, rule, result = _best_with_rule(
        [probabilities[held] for probabilities in crossed],
        rows.take(held),
        rows.prior(),
        study.objective,
    )
    (trial, outcome), probabilities = finalists[best], crossed[best]
    refit = tasks.submit(_refit, shared, trial.params, outcome.rounds, tasks.cpus, seed)
    forest = Forest(tasks.gather([refit])[0])
    probabilities[~held] = forest.predict(rows.x[~held])
    return Winner(trial, outcome, result, forest, rule, probabilities)


def _finalists(study: Study) -> list[tuple[Trial, Outcome]]:
    """The best few, and the most accurate, which sets the accuracy floor for the others."""
    ranking = study.ranking()
    everything = [(trial, outcome) for trial, _ in ranking for outcome in trial.outcomes]
    accurate = max(everything, key=lambda pair: pair[1].accuracy)
    finalists = ranking[:_FINALISTS]
    if not any(t is accurate[0] and o.rounds == accurate[1].rounds for t, o in finalists):
        finalists.append(accurate)
    return finalists


def _best_with_rule(
    crossed: list[np.ndarray], held: Rows, prior: np.ndarray, objective: Objective
) -> tuple[int, np.ndarray, Outcome]:
    top = best_accuracy(o for each in crossed for o in outcomes(each, held, prior, 0))
    rules = [objective.fit_rule(each, held, prior, top) for each in crossed]
    best = max(range(len(rules)), key=lambda i: objective.rank(rules[i][1], top))
    return best, *rules[best]


def _held_out(
    rows: Rows, fold: int, params: Params, rounds: int, threads: int, seed: int
) -> np.ndarray:
    fitter = Fitter(*rows.hold_out(fold), threads=threads, seed=seed)
    return next(fitter.stages(params, [rounds]))[1]


def _refit(rows: Rows, params: Params, rounds: int, threads: int, seed: int) -> str:
    return Fitter(rows, None, threads=threads, seed=seed).fit(params, rounds)
