"""Cross-validates the best trials, fits the winner's decision rule, and refits it on all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from distsec.boosting.fitting import Fitter, Params
from distsec.boosting.forest import Forest, probabilities
from distsec.boosting.lightgbm_text import average
from distsec.boosting.objective import Outcome, best_accuracy, judged, outcomes
from distsec.boosting.rows import Rows, Tasks
from distsec.boosting.study import Study
from distsec.boosting.trial import Trial
from distsec.tables.splits import TRAIN_ONLY, VALIDATION


@dataclass(frozen=True)
class Winner:
    members: list[tuple[Trial, Outcome]]
    """One trial, or several whose raw scores are averaged; the best in validation first."""
    validation: Outcome
    cross_validation: Outcome
    forest: Forest
    rule: np.ndarray
    probabilities: np.ndarray
    """For each row, from a fit that held it out; for rows never held out, from the final fit."""


def choose_winner(study: Study, rows: Rows, tasks: Tasks, seed: int) -> Winner:
    """The best finalist or, if that is better, their average.

    One validation part holds few rows of a rare class, so its best trial is partly luck.
    """
    finalists, objective, prior = _finalists(study), study.objective, rows.prior()
    shared = tasks.share(rows)

    def fit(task: Callable[..., Any], finalist: int, *fold: int) -> Any:
        trial, outcome = finalists[finalist]
        return tasks.submit(task, shared, trial.params, outcome.rounds, tasks.cpus, seed, *fold)

    everyone = list(range(len(finalists)))
    folds = [fold for fold in np.unique(rows.part).tolist() if fold != TRAIN_ONLY]
    handles = {(i, fold): fit(_held_out, i, fold) for i in everyone for fold in folds}
    logs = np.zeros((len(finalists), len(rows), rows.classes))
    for (i, fold), part in zip(handles, tasks.gather(list(handles.values())), strict=True):
        logs[i, rows.part == fold] = np.log(np.maximum(part, 1e-300))

    tested = rows.part != TRAIN_ONLY
    held, teams = rows.take(tested), [*([i] for i in everyone), everyone]
    crossed = [probabilities(logs[team].mean(axis=0)) for team in teams]
    top = best_accuracy(o for each in crossed for o in outcomes(each[tested], held, prior, 0))
    rules = [objective.fit_rule(each[tested], held, prior, top) for each in crossed]
    # The average takes several times as long to score, so a tie goes to a single model.
    best = max(range(len(teams)), key=lambda i: objective.rank(rules[i][1], top))
    (rule, result), chosen = rules[best], crossed[best]

    forest = Forest(average(tasks.gather([fit(_refit, i) for i in teams[best]])))
    chosen[~tested] = forest.predict(rows.x[~tested])
    validation = judged(chosen[rows.part == VALIDATION], rows.hold_out()[1], rule)
    return Winner([finalists[i] for i in teams[best]], validation, result, forest, rule, chosen)


def _finalists(study: Study) -> list[tuple[Trial, Outcome]]:
    """The best trial by each of four measures, among those not yet taken."""
    objective, top = study.objective, study.top_accuracy
    measures: list[Callable[[Outcome], Any]] = [
        lambda outcome: objective.rank(outcome, top),
        lambda outcome: outcome.accuracy,
        lambda outcome: objective.steadied(outcome, top),
        lambda outcome: -outcome.log_loss,
    ]
    left = [(trial, outcome) for trial in study.scored() for outcome in trial.outcomes]
    finalists = []
    for measure in measures[: len(study.scored())]:
        finalists.append(max(left, key=lambda pair: measure(pair[1])))
        left = [pair for pair in left if pair[0] is not finalists[-1][0]]
    return finalists


def _held_out(
    rows: Rows, params: Params, rounds: int, threads: int, seed: int, fold: int
) -> np.ndarray:
    fitter = Fitter(*rows.hold_out(fold), threads=threads, seed=seed)
    return next(fitter.stages(params, [rounds]))[1]


def _refit(rows: Rows, params: Params, rounds: int, threads: int, seed: int) -> str:
    return Fitter(rows, None, threads=threads, seed=seed).fit(params, rounds)
