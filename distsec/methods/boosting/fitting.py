"""Fits LightGBM models to weighted rows. Only a process that fits one imports LightGBM."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from distsec.methods.boosting.rows import Rows

if TYPE_CHECKING:
    import lightgbm as lgb

Params = Mapping[str, Any]
RARE_CLASS_PARAMS = {"max_delta_step": 2.0, "min_data_per_group": 10}
"""For rare classes, on which unbounded Newton steps diverge and LightGBM's groups are too large."""
_MIN_ROWS_ROW_WISE = 10_000
"""From here on, building histograms row by row is faster, but its sums depend on the threads."""
_MIN_ROWS_ROW_WISE_IN_MODEL = 100_000
"""Here it is a third faster, which is worth that even for the final fit."""
_BINNING = ("max_bin", "min_data_in_bin")
_MACHINE_SETTING = re.compile(r"^\[(num_threads|machines|local_listen_port): .*\]\n", re.MULTILINE)
"""A model's text must not depend on where it was fitted."""


class Peers(NamedTuple):
    """The other processes of a data-parallel fit, each of which has its own rows."""

    network: Params
    """LightGBM's network parameters."""
    prior: np.ndarray
    """Each class's share of the weight of all their rows."""


class _Binned(NamedTuple):
    params: Params
    train: "lgb.Dataset"
    held_out: "lgb.Dataset | None"


class Fitter:
    """Bins the rows once, for any number of fits that have the same bins."""

    def __init__(
        self,
        train: Rows,
        held_out: Rows | None,
        *,
        threads: int,
        seed: int,
        peers: Peers | None = None,
    ) -> None:
        self._rows = train = train.for_fitting()
        self._peers = peers
        least = _MIN_ROWS_ROW_WISE_IN_MODEL if held_out is None else _MIN_ROWS_ROW_WISE
        self._fixed_params: dict[str, Any] = {
            "objective": "binary" if train.classes == 2 else "multiclass",
            "num_class": 1 if train.classes == 2 else train.classes,
            "metric": "None",
            "bagging_freq": 1,  # Without it, bagging_fraction does nothing.
            **RARE_CLASS_PARAMS,
            "feature_pre_filter": False,  # Lets min_child_samples vary on one binning.
            "deterministic": True,
            "force_row_wise" if len(train) >= least else "force_col_wise": True,
            "num_threads": threads,
            "seed": seed,
            "verbosity": -1,
        }
        if peers:
            self._fixed_params |= {**peers.network, "tree_learner": "data", "pre_partition": True}
        self._held_out = held_out
        self._binned: _Binned | None = None

    def fit(self, params: Params, rounds: int) -> str:
        """Fit a model, and return it in LightGBM's text format."""
        booster, class_weights = self._new_booster(params)
        for _ in range(rounds):
            booster.update()
        # Take the class weights out again, in the first round's leaves.
        is_binary = len(class_weights) == 2
        shifts = np.log(class_weights[1:] / class_weights[0] if is_binary else class_weights)
        first_round = booster.dump_model(num_iteration=1)["tree_info"]
        for tree, (info, shift) in enumerate(zip(first_round, shifts, strict=True)):
            for leaf in range(info["num_leaves"]):
                booster.set_leaf_output(tree, leaf, booster.get_leaf_output(tree, leaf) - shift)
        return _MACHINE_SETTING.sub("", booster.model_to_string())

    def fit_predict(self, params: Params, rounds: int) -> np.ndarray:
        """Fit a model, and return its probabilities for the held-out rows."""
        return next(self.staged_predict(params, [rounds]))[1]

    def staged_predict(
        self, params: Params, rounds: Sequence[int]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Fit one model, and yield its held-out probabilities after each of ``rounds``."""
        booster, class_weights = self._new_booster(params)
        held_out = self._bin(params).held_out
        assert held_out is not None
        booster.add_valid(held_out, "held out")
        for start, stop in pairwise([0, *rounds]):
            for _ in range(stop - start):
                booster.update()
            unweighted = _held_out_probabilities(booster) / class_weights
            yield stop, unweighted / unweighted.sum(axis=1, keepdims=True)

    def _bin(self, params: Params) -> _Binned:
        import lightgbm as lgb

        settings = self._fixed_params | {name: params[name] for name in _BINNING if name in params}
        if self._binned and self._binned.params == settings:
            return self._binned
        rows = self._rows
        categorical = np.flatnonzero(rows.categories).tolist()
        train = lgb.Dataset(
            rows.x, rows.y, weight=rows.weight, categorical_feature=categorical, params=settings
        )
        if not self._peers:  # Peers agree on their bins, which they can only once connected.
            train.construct()
        held = self._held_out
        valid = None if held is None else train.create_valid(held.x, held.y, params=settings)
        self._binned = _Binned(settings, train, valid)
        return self._binned

    def _new_booster(self, params: Params) -> tuple["lgb.Booster", np.ndarray]:
        """Return a booster with no trees, and the weight of each class in its loss.

        ``class_balance`` weights a class by its share to the minus that power, so that trees
        spend more splits on rare classes. Probabilities are divided by the weights afterwards.
        """
        import lightgbm as lgb

        train = self._bin(params).train
        params = {**self._fixed_params, **params}
        prior = self._peers.prior if self._peers else self._rows.prior()
        class_weights = prior ** -params.pop("class_balance", 0.0)
        class_weights /= class_weights @ prior
        weight = self._rows.weight * class_weights[self._rows.y]
        if self._peers:
            train.set_weight(weight)
        else:
            train.set_field("weight", weight)  # set_weight skips weights that are all 1.
        return lgb.Booster(params, train), class_weights


def _held_out_probabilities(booster: "lgb.Booster") -> np.ndarray:
    """LightGBM keeps these up to date tree by tree, and shows them only to a metric."""
    seen = []

    def metric(probabilities: np.ndarray, _: "lgb.Dataset") -> tuple[str, float, bool]:
        seen.append(np.array(probabilities))
        return "", 0.0, True

    booster.eval_valid(metric)
    return seen[0] if seen[0].ndim == 2 else np.column_stack([1 - seen[0], seen[0]])
