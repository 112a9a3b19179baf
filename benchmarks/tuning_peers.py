"""Optuna and FLAML on distsec's merged rows, with its objective, choice of the winner and refit.

They fit all rows, on all columns. Each search returns its ``History``.
"""

import threading
import time
from functools import partial

import numpy as np
import optuna
import pandas as pd
from flaml import AutoML

from benchmarks.reference import CORES, plain_lightgbm
from distsec.methods.boosting.finalists import ranked_finalists, with_lower_learning_rate
from distsec.methods.boosting.fitting import RARE_CLASS_PARAMS, Fitter
from distsec.methods.boosting.forest import Forest
from distsec.methods.boosting.objective import Noise, Objective, best_accuracy, outcomes
from distsec.methods.boosting.spaces import DEFAULT_SPACE, FitLimits
from distsec.methods.boosting.study import Study, TrialBudget
from distsec.methods.boosting.trial import Trial, checkpoints_within

_ROUNDS = checkpoints_within(FitLimits(most_rounds=100))  # As in Optuna's LightGBM example.
_FLAML_PARAMS = (
    "num_leaves min_child_samples learning_rate max_bin colsample_bytree reg_alpha reg_lambda"
).split()


class History:
    """The trials of a search. ``make_fit`` takes parameters and rounds, and gives a ``fit``."""

    def __init__(self, rows, make_fit):
        self.train, self.held = rows.hold_out()
        self.trials = []
        self._make_fit = make_fit
        self._began = time.monotonic()
        self._top = 0.0

    def outcomes(self, probabilities, rounds):
        found = outcomes(probabilities, self.held, self.train.prior(), rounds)
        self._top = max(self._top, best_accuracy(found))
        return found

    def penalised_score(self, outcome):
        return Objective().penalised_score(outcome, self._top)

    def elapsed(self):
        return time.monotonic() - self._began

    def add(self, params, found):
        ended = self.elapsed()
        self.trials.append(
            Trial(number=0, params=params, status="complete", outcomes=found, ended=ended)
        )

    def winner(self, seconds):
        """The winner of the trials that had ended by then, and when the last of them did."""
        ended = [trial for trial in self.trials if trial.ended <= seconds] or self.trials[:1]
        numbered = [trial.model_copy(update={"number": n}) for n, trial in enumerate(ended)]
        study = Study(Objective(), TrialBudget(None, None, 0), lag=0, finished=numbered)
        return ranked_finalists(study, Noise.of(np.bincount(self.held.y)))[0], ended[-1].ended

    def fits(self, winner):
        """The final fit and that of the folds, for ``reference.finish``."""
        settings = winner.params, winner.rounds
        return self._make_fit(*with_lower_learning_rate(*settings)), self._make_fit(*settings)


def tpe(rows, seed, *, seconds=None, trials=None):
    """distsec's parameters, and a trial to a core. Given seconds, it prunes as its example."""

    def make_fit(params, rounds):
        return lambda rows: (
            Forest(Fitter(rows, None, threads=1, seed=seed).fit(params, rounds)).predict
        )

    history = History(rows, make_fit)
    own = threading.local()

    def objective(trial):
        params = {
            name: axis.value(_suggest(trial, name, axis)) for name, axis in DEFAULT_SPACE.items()
        }
        if not hasattr(own, "fitter"):
            own.fitter = Fitter(history.train, history.held, threads=1, seed=seed)
        found = []
        try:
            for rounds, probabilities in own.fitter.staged_predict(params, _ROUNDS):
                found += history.outcomes(probabilities, rounds)
                trial.report(score := max(map(history.penalised_score, found)), rounds)
                if trial.should_prune() or history.elapsed() > (seconds or np.inf):
                    raise optuna.TrialPruned
        finally:
            history.add(params, found)
        return score

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pruners = optuna.pruners
    optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=pruners.MedianPruner(n_warmup_steps=10) if seconds else pruners.NopPruner(),
    ).optimize(objective, n_trials=trials, timeout=seconds, n_jobs=CORES)
    return history


def _suggest(trial, name, axis):
    if axis.log_offset:
        return trial.suggest_int(name, axis.log_offset, axis.log_offset + axis.steps, log=True)
    return trial.suggest_float(name, axis.first, axis.last, step=axis.step)


def flaml(rows, seed, *, seconds):
    """LightGBM alone, in FLAML's own space, with the settings that keep it from diverging."""
    history = History(rows, partial(plain_lightgbm, seed=seed))

    def frame(part):
        names = np.flatnonzero(rows.categories)
        kinds = {j: pd.CategoricalDtype(np.arange(float(rows.categories[j]))) for j in names}
        return pd.DataFrame(part.x).astype(kinds).add_prefix("x")

    def loss(x, _, estimator, *arguments, **more):
        probabilities = np.zeros((len(x), rows.classes))
        probabilities[:, estimator.model.classes_] = estimator.predict_proba(x)
        params = {name: estimator.params[name] for name in _FLAML_PARAMS} | RARE_CLASS_PARAMS
        found = history.outcomes(probabilities, estimator.params["n_estimators"])
        history.add(params, found)
        return -max(map(history.penalised_score, found)), {}

    automl = AutoML()
    automl.fit(
        frame(history.train),
        history.train.y,
        X_val=frame(history.held),
        y_val=history.held.y,
        sample_weight=history.train.weight,
        task="classification",
        estimator_list=["lgbm"],
        custom_hp={"lgbm": {name: {"domain": value} for name, value in RARE_CLASS_PARAMS.items()}},
        metric=loss,
        time_budget=seconds,
        n_jobs=CORES,
        retrain_full=False,
        skip_transform=True,
        seed=seed,
        verbose=0,
    )
    return history
