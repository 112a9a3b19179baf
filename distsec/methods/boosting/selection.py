"""Feature selection: weigh the features, try each threshold, and let validation choose."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from distsec.cluster.executor import Executor
from distsec.methods.boosting.feature_map import FeatureMap, Projection, Route
from distsec.methods.boosting.feature_weights import (
    FeatureWeight,
    fuse_weights,
    mrmr_weights,
    spearman_weights,
    xgboost_weights,
)
from distsec.methods.boosting.fitting import Fitter
from distsec.methods.boosting.ica import fit_projection
from distsec.methods.boosting.objective import (
    Objective,
    Outcome,
    best_accuracy,
    log_loss_by_row,
    outcomes,
)
from distsec.methods.boosting.rows import Rows
from distsec.models.folder import Stored

THRESHOLDS = (0.01, 0.03, 0.06, 0.10, 0.14, 0.19, 0.25, 0.33, 0.40)
"""The thresholds on the fused weight, from Table 2 of the SSA-LightGBM paper."""
_MIN_GAIN = 0.01
"""What a subset must gain over all columns. The best of many noisy scores gains some by luck."""
_LOG_LOSS_SLACK = 0.005
_PLAINLY_BEHIND = 0.05
"""With this share more log loss than the columns have, no subset of ICA's components is tried."""
_PARAMS = {"num_leaves": 24, "learning_rate": 0.3, "lambda_l2": 5.0, "min_child_samples": 5}
_SCREENING_ROWS = 10_000
_SCREENING_ROUNDS = 20
_CONFIRMATION_ROWS = 200_000
_CONFIRMATION_ROUNDS = 50


class Candidate(Stored):
    """The features that one threshold keeps, and how a small model does with them."""

    route: Route
    threshold: float
    features: int
    accuracy: float
    macro_f1: float
    chosen: bool


class Selection(Stored):
    """The chosen features, and the evidence for them."""

    chosen: FeatureMap
    weights: dict[Route, list[FeatureWeight]]
    """Of the input columns (``fused``) and of the ICA components (``paper``)."""
    sweep: list[Candidate]
    """Every subset that was tried."""


class _Subset(NamedTuple):
    route: Route
    threshold: float
    keep: list[int]


def select_features(
    rows: Any,
    names: Sequence[str],
    mode: Literal["auto", "all", "paper"],
    objective: Objective,
    executor: Executor,
    seed: int,
) -> Selection:
    """Choose features. Weights and projections come from training rows; validation only judges.

    ``rows`` is a handle.
    """
    screening = _Screening(executor, seed)
    sampled = executor.submit_many(2, _sampled_parts, rows, _SCREENING_ROWS, seed)
    all_columns = FeatureMap(route="all", keep=list(range(len(names))))
    # For each route, the handles of its training and validation rows.
    data: dict[Route, list[Any]] = {} if mode == "paper" else {"fused": sampled}
    if mode != "all":
        projection = executor.submit(fit_projection, sampled[0], seed)
        data["paper"] = [executor.submit(_project, part, projection) for part in sampled]
    measures: dict[Route, list[Any]] = {}
    if "fused" in data:
        measures["fused"] = screening.weigh(sampled[0])
    if mode == "auto":
        of_columns = screening.start(sampled, _Subset("all", 0.0, all_columns.keep))
        components = executor.run(_all_components, data["paper"][0])
        of_components = screening.start(data["paper"], components)
        column_loss, component_loss = map(screening.loss_penalty, (of_columns, of_components))
        if component_loss > column_loss + _PLAINLY_BEHIND:
            del data["paper"]
    if "paper" in data:
        measures["paper"] = screening.weigh(data["paper"][0])
    weights: dict[Route, list[FeatureWeight]] = {}
    for route in data:
        measured = executor.gather(measures[route])
        weights[route] = fuse_weights(measured, names if route == "fused" else None)
    if mode == "all":
        return Selection(chosen=all_columns, weights=weights, sweep=[])

    for route, parts in data.items():
        for subset in _subsets(route, weights[route], skips_whole=mode == "auto"):
            screening.start(parts, subset)
    results = executor.gather(screening.fits)
    top = max(map(best_accuracy, results))
    scored = [
        (subset, objective.best(each, top))
        for subset, each in zip(screening.subsets, results, strict=True)
    ]
    # A subset whose log loss is higher here would fail the second comparison too.
    most_loss = column_loss + _LOG_LOSS_SLACK if mode == "auto" else math.inf
    eligible = [pair for pair in scored if pair[1].loss_penalty <= most_loss]
    best, _ = max(eligible, key=lambda pair: objective.rank(pair[1], top))
    best_projection = executor.get(projection) if best.route == "paper" else None
    chosen = FeatureMap(route=best.route, keep=best.keep, projection=best_projection)
    if mode == "auto" and not _is_better(chosen, all_columns, rows, objective, executor, seed):
        chosen = all_columns
    candidates = [
        Candidate(
            route=subset.route,
            threshold=subset.threshold,
            features=len(subset.keep),
            accuracy=outcome.accuracy,
            macro_f1=outcome.macro_f1,
            chosen=(subset.route, subset.keep) == (chosen.route, chosen.keep),
        )
        for subset, outcome in scored
    ]
    return Selection(chosen=chosen, weights=weights, sweep=candidates)


class _Screening:
    """Starts the tasks that weigh features, and that try subsets with a small model."""

    def __init__(self, executor: Executor, seed: int) -> None:
        self._executor = executor
        self._seed = seed
        self.subsets: list[_Subset] = []
        self.fits: list[Any] = []

    def weigh(self, train: Any) -> list[Any]:
        executor = self._executor
        return [
            executor.submit(xgboost_weights, train, executor.cpus, self._seed),
            executor.submit(mrmr_weights, train),
            executor.submit(spearman_weights, train),
        ]

    def start(self, parts: list[Any], subset: _Subset) -> Any:
        features = FeatureMap(route=subset.route, keep=subset.keep)
        fit = self._executor.submit(_screen, *parts, features, self._executor.cpus, self._seed)
        self.subsets.append(subset)
        self.fits.append(fit)
        return fit

    def loss_penalty(self, fit: Any) -> float:
        return self._executor.get(fit)[0].loss_penalty


def _is_better(
    subset: FeatureMap,
    all_columns: FeatureMap,
    rows: Any,
    objective: Objective,
    executor: Executor,
    seed: int,
) -> bool:
    """Compare with a larger model on more rows, since the small one favours few features."""
    if subset.route == "all":
        return False
    parts = executor.submit_many(2, _confirmation_parts, rows, seed)
    fits = [
        executor.submit(_fit_predict, *parts, features, _CONFIRMATION_ROUNDS, executor.cpus, seed)
        for features in (subset, all_columns)
    ]
    return executor.run(_wins, subset, objective, *parts, *fits)


def _wins(
    subset: FeatureMap, objective: Objective, train: Rows, validation: Rows, *predicted: np.ndarray
) -> bool:
    """Judge the predictions with a subset against those with all columns.

    Log loss is far less noisy than macro-F1, and shows whether the subset has lost information.
    ICA replaces every column, so on few rows it can win both by luck, and has to win clearly.
    """
    rounds = _CONFIRMATION_ROUNDS
    of_subset, of_all = (outcomes(p, validation, train.prior(), rounds) for p in predicted)
    top = best_accuracy(of_subset + of_all)
    score, score_all = (max(objective.score(o, top) for o in each) for each in (of_subset, of_all))
    loss, loss_all = (log_loss_by_row(p, validation) for p in predicted)
    margin = 2 * np.std(loss - loss_all) * np.sqrt(len(validation)) if subset.projection else 0
    keeps_information = loss.sum() + margin <= (1 + _LOG_LOSS_SLACK) * loss_all.sum()
    return score - score_all >= _MIN_GAIN and keeps_information


def _sampled_parts(rows: Rows, size: int, seed: int) -> list[Rows]:
    return [part.sample(size, seed) for part in rows.hold_out()]


def _confirmation_parts(rows: Rows, seed: int) -> list[Rows]:
    train, validation = rows.hold_out()
    return [part.sample(_CONFIRMATION_ROWS, seed) for part in (train.for_fitting(), validation)]


def _all_components(train: Rows) -> _Subset:
    return _Subset("paper", 0.0, list(range(train.x.shape[1])))


def _subsets(route: Route, weights: list[FeatureWeight], *, skips_whole: bool) -> list[_Subset]:
    """List the distinct subsets that the thresholds keep."""
    subsets: list[_Subset] = []
    for threshold in THRESHOLDS:
        keep = [j for j, weight in enumerate(weights) if weight.fused >= threshold]
        is_new = all(keep != subset.keep for subset in subsets)
        if keep and is_new and not (skips_whole and len(keep) == len(weights)):
            subsets.append(_Subset(route, threshold, keep))
    return subsets


def _project(rows: Rows, projection: Projection) -> Rows:
    x = projection.apply(rows.x, rows.categories)
    return replace(rows, x=x, categories=[0] * x.shape[1])


def _screen(
    train: Rows, validation: Rows, features: FeatureMap, threads: int, seed: int
) -> list[Outcome]:
    probabilities = _fit_predict(train, validation, features, _SCREENING_ROUNDS, threads, seed)
    return outcomes(probabilities, validation, train.prior(), _SCREENING_ROUNDS)


def _fit_predict(
    train: Rows, validation: Rows, features: FeatureMap, rounds: int, threads: int, seed: int
) -> np.ndarray:
    fitter = Fitter(*map(features.transform, (train, validation)), threads=threads, seed=seed)
    return fitter.fit_predict(_PARAMS, rounds)
