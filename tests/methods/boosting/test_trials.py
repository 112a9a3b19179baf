"""One fit, one trial, and the planning of many."""

import time
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest

from distsec.methods.boosting.finalists import ranked_finalists, with_lower_learning_rate
from distsec.methods.boosting.fitting import Fitter
from distsec.methods.boosting.forest import Forest
from distsec.methods.boosting.objective import Noise, Objective, Outcome
from distsec.methods.boosting.spaces import DEFAULT_SPACE, PORTFOLIO, FitLimits
from distsec.methods.boosting.study import Stopping, Study, TrialBudget
from distsec.methods.boosting.trial import Trial, TrialRunner, TrialSpec, checkpoints_within
from distsec.methods.boosting.tune_trials import domain_of
from tests.support.boosting import imbalanced_rows


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("balance", [0.0, 0.5])
def test_one_fit_scores_each_smaller_model_and_class_weights_leave_no_bias(classes, balance):
    train, held_out = imbalanced_rows(classes).hold_out()
    params = {"num_leaves": 4, "bagging_fraction": 0.7, "class_balance": balance}
    fitter = Fitter(train, held_out, threads=1, seed=0)
    fitter.fit({"class_balance": 0.3, "min_child_samples": 60}, 2)  # Must leave no trace.
    for rounds, probabilities in fitter.staged_predict(params, [3, 30]):
        text = Fitter(train, None, threads=1, seed=0).fit(params, rounds)
        np.testing.assert_allclose(Forest(text).predict(held_out.x), probabilities, atol=1e-9)
    assert lgb.Booster(model_str=text).current_iteration() == 30
    np.testing.assert_allclose(probabilities.mean(axis=0), train.prior(), atol=0.02)


def test_a_trial_stops_when_it_is_pruned_or_out_of_time():
    runner = TrialRunner(imbalanced_rows(), Objective(), threads=1, seed=0)

    def last(**spec):
        trial = runner.run(
            TrialSpec(number=0, params={"learning_rate": 0.02, "num_leaves": 5}, **spec)
        )
        return trial.status, trial.outcomes[-1].rounds

    assert last(prune_below={10: -9.0}, checkpoints=[10, 50]) == ("complete", 50)
    assert last()[1] == 80
    assert last(prune_below={20: 0.99}) == ("stopped early", 20)
    assert last(seconds_left=0) == ("out of time", 5)


def test_a_trial_is_planned_only_from_trials_far_enough_before_it():
    def spec(scores):
        finished = [
            Trial(number=n, params={}, status="complete", outcomes=[Outcome(1, 0.9, score)])
            for n, score in enumerate(scores)
        ]
        budget = TrialBudget(None, None, time.monotonic())
        return Study(Objective(), budget, lag=2, finished=finished).plan_trial(5, {})

    assert spec([0.1, 0.5, 0.3]).prune_below[10] == 0.3
    assert spec([0.1, 0.5, 0.3, 0.9, 0.9]) == spec([0.1, 0.5, 0.3])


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
        values = list(
            map(
                DEFAULT_SPACE[name].value,
                domain_of(DEFAULT_SPACE[name]).sample(size=5000, random_state=0),
            )
        )
        assert min(values) <= low and max(values) >= high, name


@pytest.mark.parametrize(
    ("rounds", "expected"), [(30, (0.125, 90)), (100, (0.1875, 200)), (400, (0.3, 400))]
)
def test_a_finalist_learns_more_slowly_and_never_less(rounds, expected):
    params, more = with_lower_learning_rate({"learning_rate": 0.3}, rounds)
    assert (params["learning_rate"], more) == expected


def test_a_class_that_only_validation_has_does_not_end_a_trial_early():
    rows = imbalanced_rows()
    late = replace(rows, y=np.where((rows.part == 3) & (rows.y == 0), 3, rows.y), classes=4)
    spec = TrialSpec(number=0, params={"learning_rate": 0.02, "num_leaves": 5})
    assert TrialRunner(late, Objective(), threads=1, seed=0).run(spec).outcomes[-1].rounds >= 50


def study_of(figures, **budget):
    """A study whose trials each have one pair of a macro-F1 and a log loss."""
    finished = [
        Trial(number=n, params={}, status="complete", outcomes=[Outcome(10, 0.9, *pair)])
        for n, pair in enumerate(figures)
    ]
    budget = TrialBudget(60, None, time.monotonic(), **budget)
    return Study(Objective(), budget, lag=2, finished=finished)


@pytest.mark.parametrize(
    ("ninth", "goes_on"),
    [((0.51, 0.299), False), ((0.53, 0.3), True), ((0.4, 0.29), True)],
    ids=["within the noise", "a higher score", "a lower loss"],
)
def test_a_search_stops_when_eight_trials_have_gained_no_more_than_the_noise(ninth, goes_on):
    figures = [(0.5, 0.3)] * 8 + [ninth, (0.5, 0.3)]
    stopping = Stopping(Noise(accuracy=0.002, macro_f1=0.02, loss_penalty=0.01), min_trials=10)
    study = study_of(figures, stopping=stopping)
    assert study.allows(11)
    assert study.allows(12) == goes_on
    assert study_of(figures).allows(12)
    # A result that the lag hides changes nothing, however early it came.
    assert study_of([*figures, (0.9, 0.1)], stopping=stopping).allows(12) == goes_on


def test_the_winner_has_the_least_log_loss_of_those_whose_score_may_be_the_best():
    study = study_of([(0.62, 0.31), (0.60, 0.30), (0.50, 0.28), (0.61, 0.305)])
    ranked = ranked_finalists(study, Noise(0.002, 0.02, 0.01))
    assert [each.trial for each in ranked] == [1, 3, 0, 2]


def test_the_noise_of_macro_f1_is_near_its_spread_over_samples():
    rows = np.array([5000, 300, 10])
    recalls = np.random.default_rng(0).binomial(rows, 0.5, (2000, 3)) / rows
    assert Noise.of(rows).macro_f1 == pytest.approx(recalls.mean(axis=1).std(), rel=0.05)


def test_the_starting_points_lie_in_the_space():
    for params in PORTFOLIO:
        drawn = {name: axis.drawn_for(params[name]) for name, axis in DEFAULT_SPACE.items()}
        assert {name: axis.value(drawn[name]) for name, axis in DEFAULT_SPACE.items()} == params


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        (FitLimits(rates=(0.3,)), (0.3, 37)),
        (FitLimits(rates=(0.1, 0.2, 0.3)), (0.2, 56)),
        (FitLimits(100, rounds=(30, 50, 100)), (0.225, 50)),
        (FitLimits(90, rounds=(30, 90), rates=(0.15, 0.3)), (0.3, 30)),
        (FitLimits(most_rounds=30), (0.3, 30)),
    ],
)
def test_the_final_fit_keeps_to_the_limits(limits, expected):
    params, rounds = with_lower_learning_rate({"learning_rate": 0.3}, 30, limits=limits)
    assert (params["learning_rate"], rounds) == expected


def test_trials_are_scored_only_at_rounds_that_are_allowed():
    assert checkpoints_within(FitLimits(200, (50, 100, 200))) == [50, 100, 200]
    sevens = tuple(range(21, 211, 7))
    assert checkpoints_within(FitLimits(210, sevens)) == [21, 28, 35, 49, 63, 77, 154, 210]


def test_a_fitter_bins_again_for_other_bins():
    train, _ = imbalanced_rows().hold_out()
    used = Fitter(train, None, threads=1, seed=0)
    used.fit({}, 2)
    coarse = lgb.Booster(model_str=used.fit({"max_bin": 4}, 5)).trees_to_dataframe()
    assert coarse.groupby("split_feature")["threshold"].nunique().max() <= 3
