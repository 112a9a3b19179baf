"""The objective, one trial, and the bookkeeping of many."""

import time

import lightgbm as lgb
import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from distsec.boosting.fitting import Fitter
from distsec.boosting.forest import Forest
from distsec.boosting.objective import Objective, Outcome
from distsec.boosting.study import Budget, Study
from distsec.boosting.trial import Order, Trial, TrialRunner
from distsec.boosting.tune_trials import SPACE
from tests.helpers import rows_of


def skewed(classes=3, rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    shares = np.array([0.9, 0.02, 0.08][:classes])
    y = rng.choice(classes, rows, p=shares / shares.sum())
    return rows_of(rng.normal(size=(rows, 3)) + 1.6 * np.eye(3)[y], y)


def test_macro_f1_wins_only_within_half_a_point_of_the_best_accuracy():
    found = [
        Outcome(10, 0, 0.900, 0.50),
        Outcome(10, 0.2, 0.896, 0.55),
        Outcome(10, 0.5, 0.894, 0.9),
    ]
    assert Objective().best(found, 0.900) == found[1]
    assert Objective().best(found, 0.902) == found[0]
    assert Objective("accuracy").best(found, 0.900) == found[0]


def test_the_decision_rule_raises_macro_f1_and_keeps_accuracy():
    rows = skewed(rows=30_000)
    prior = rows.prior()
    odds = prior * np.exp(1.6 * rows.x)
    exact = odds / odds.sum(axis=1, keepdims=True)
    top = accuracy_score(rows.y, exact.argmax(axis=1))
    rule, outcome = Objective().fit_rule(exact, rows, prior, top)
    predicted = (exact * rule).argmax(axis=1)
    assert outcome.macro_f1 == pytest.approx(f1_score(rows.y, predicted, average="macro"))
    assert outcome.macro_f1 > f1_score(rows.y, exact.argmax(axis=1), average="macro") + 0.005
    assert accuracy_score(rows.y, predicted) >= top - 0.005


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("balance", [0.0, 0.5])
def test_one_fit_scores_each_smaller_model_and_class_weights_leave_no_bias(classes, balance):
    train, held = skewed(classes).hold_out()
    params = {"num_leaves": 4, "bagging_fraction": 0.7, "class_balance": balance}
    fitter = Fitter(train, held, threads=1, seed=0)
    fitter.fit({"class_balance": 0.3, "min_child_samples": 60}, 2)  # Must leave no trace.
    for rounds, probabilities in fitter.stages(params, [3, 30]):
        text = Fitter(train, None, threads=1, seed=0).fit(params, rounds)
        np.testing.assert_allclose(Forest(text).predict(held.x), probabilities, atol=1e-9)
    assert lgb.Booster(model_str=text).current_iteration() == 30
    np.testing.assert_allclose(probabilities.mean(axis=0), train.prior(), atol=0.02)


def test_a_trial_stops_when_it_is_hopeless_or_late():
    runner = TrialRunner(skewed(), Objective(), threads=1, seed=0)

    def last(**order):
        trial = runner.run(
            Order(number=0, params={"learning_rate": 0.02, "num_leaves": 5}, **order)
        )
        return trial.status, trial.outcomes[-1].rounds

    assert last(bars={10: 0.0}) == ("complete", 150)
    assert last(bars={20: 0.99}) == ("stopped early", 20)
    assert last(seconds_left=0) == ("out of time", 5)


def test_a_trial_is_planned_only_from_trials_far_enough_before_it():
    def order(scores):
        finished = [
            Trial(number=n, params={}, status="complete", outcomes=[Outcome(10, 0, 0.9, score)])
            for n, score in enumerate(scores)
        ]
        budget = Budget(None, None, time.monotonic())
        return Study(Objective(), budget, lag=2, finished=finished).order(5, {})

    assert order([0.1, 0.5, 0.3]).bars[10] == 0.3
    assert order([0.1, 0.5, 0.3, 0.9, 0.9]) == order([0.1, 0.5, 0.3])


def test_the_space_covers_table_4():
    table_4 = {
        "max_depth": (8, 35),
        "num_leaves": (5, 100),
        "bagging_fraction": (0.1, 0.95),
        "feature_fraction": (0.1, 0.95),
        "lambda_l1": (0, 0.9),
        "lambda_l2": (0, 40),
        "learning_rate": (0.02, 0.2),
    }
    for name, (low, high) in table_4.items():
        values = SPACE[name].sample(size=5000, random_state=0)
        assert min(values) <= low and max(values) >= high, name
