"""LightGBM fits on merged rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import lightgbm as lgb
import numpy as np

from distsec.boosting.rows import Rows

Params = Mapping[str, Any]


class Fitter:
    """Bins the rows once, for any number of fits."""

    def __init__(self, train: Rows, held: Rows | None, *, threads: int, seed: int) -> None:
        self._fixed: dict[str, Any] = {
            "objective": "binary" if train.classes == 2 else "multiclass",
            "num_class": 1 if train.classes == 2 else train.classes,
            "metric": "None",
            "bagging_freq": 1,  # Without it, bagging_fraction does nothing.
            "max_delta_step": 8.0,  # Unbounded Newton steps diverge on rare classes.
            "min_data_per_group": 10,
            "feature_pre_filter": False,  # Lets min_child_samples vary on one binning.
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": threads,
            "seed": seed,
            "verbosity": -1,
        }
        self._train = lgb.Dataset(
            train.x,
            train.y,
            weight=train.weight,
            categorical_feature=np.flatnonzero(train.categories).tolist(),
            params=self._fixed,
        ).construct()
        self._held = held and self._train.create_valid(held.x, held.y, params=self._fixed)

    def fit(self, params: Params, rounds: int) -> lgb.Booster:
        booster = lgb.Booster({**self._fixed, **params}, self._train)
        for _ in range(rounds):
            booster.update()
        return booster

    def stages(self, params: Params, rounds: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """One fit, yielding the held-out probabilities after each of ``rounds``."""
        assert isinstance(self._held, lgb.Dataset)
        booster = self.fit(params, 0)
        booster.add_valid(self._held, "held")
        for done, upto in zip([0, *rounds], rounds, strict=False):
            for _ in range(upto - done):
                booster.update()
            yield upto, _held_out_probabilities(booster)


def _held_out_probabilities(booster: lgb.Booster) -> np.ndarray:
    """LightGBM keeps these up to date tree by tree, and shows them only to a metric."""
    seen = []

    def keep(probabilities: np.ndarray, _: lgb.Dataset) -> tuple[str, float, bool]:
        seen.append(np.array(probabilities))
        return "", 0.0, True

    booster.eval_valid(keep)
    return seen[0] if seen[0].ndim == 2 else np.column_stack([1 - seen[0], seen[0]])
