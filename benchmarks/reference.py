"""The reference model, and the last steps that it and the tuning peers share with distsec."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import lightgbm as lgb
import numpy as np
from sklearn.metrics import accuracy_score, f1_score

from distsec.cluster.local_nodes import usable_cores
from distsec.data.splits import TRAIN_ONLY
from distsec.methods.boosting.forest import Forest
from distsec.methods.boosting.objective import Objective, best_accuracy, outcomes
from distsec.methods.boosting.rule import Rule

CORES = len(usable_cores())
PAPER_PARAMS = {
    "max_depth": 28,
    "num_leaves": 44,
    "bagging_fraction": 0.95,
    "bagging_freq": 1,
    "feature_fraction": 0.95,
    "lambda_l1": 0.9,
    "lambda_l2": 19,
    "learning_rate": 0.2,
}
PAPER_ROUNDS = 79


def plain_lightgbm(params, rounds, seed):
    """A ``fit`` for ``finish``."""

    def fit(rows):
        categories = np.flatnonzero(rows.categories).tolist()
        data = lgb.Dataset(rows.x, rows.y, weight=rows.weight, categorical_feature=categories)
        kind = {"objective": "multiclass", "num_class": rows.classes}
        fixed = {"seed": seed, "num_threads": 1, "verbosity": -1}
        fixed |= kind if rows.classes > 2 else {"objective": "binary"}
        return Forest(lgb.train(params | fixed, data, rounds).model_to_string()).predict

    return fit


def finish(fit, rows, test_x, fold_fit=None):
    """The test rows' probabilities after a refit, and the rule that cross-validation gives.

    ``fit`` takes rows and returns a function that gives probabilities, each on one thread. The
    folds may have a quicker one.
    """
    folds = [fold for fold in np.unique(rows.part) if fold != TRAIN_ONLY]
    fits = [(fit, rows, test_x)]
    fits += [(fold_fit or fit, train, held.x) for train, held in map(rows.hold_out, folds)]
    with ThreadPoolExecutor(CORES) as pool:
        tested, *crossed = pool.map(lambda each: each[0](each[1])(each[2]), fits)
    held = rows.take(np.concatenate([np.flatnonzero(rows.part == fold) for fold in folds]))
    crossed = np.concatenate(crossed)
    top = best_accuracy(outcomes(crossed, held, rows.prior(), 0))
    return tested, Objective().fit_rule(crossed, held, top)[0]


def reference(prepared, seed):
    """Figures of LightGBM with the SSA-LightGBM paper's values, without and with a rule."""
    rows = prepared.sample.rows.take(prepared.sample.stream)
    rows = replace(rows, weight=np.ones(len(rows)))
    fit = plain_lightgbm(PAPER_PARAMS, PAPER_ROUNDS, seed)
    tested, rule = finish(fit, rows, prepared.test_block().matrix())
    return [figures(prepared, tested, r) for r in (Rule.of(np.ones(rows.classes)), rule)]


def figures(prepared, probabilities, rule):
    true = prepared.test_block().y
    benign = prepared.classes.index(prepared.threat_scale.benign)
    predicted = rule.predict(probabilities)
    known = np.flatnonzero(true < len(prepared.classes))
    return {
        "accuracy": accuracy_score(true, predicted),
        "macro_f1": f1_score(true, predicted, average="macro"),
        "false_alarms": (predicted[true == benign] != benign).mean(),
        "log_loss": -np.log(probabilities[known, true[known]].clip(1e-15)).mean(),
    }
