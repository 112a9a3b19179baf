"""Three measures of feature importance, and their fusion into one weight."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from distsec.methods.boosting.rows import Rows
from distsec.models.folder import Stored

_BINS = 16


class FeatureWeight(Stored):
    """A feature's importance by each measure, scaled from 0 to 1, and the mean of the three."""

    name: str
    mrmr: float
    spearman: float
    xgboost: float
    fused: float


def fuse_weights(measures: list[np.ndarray], names: Sequence[str] | None) -> list[FeatureWeight]:
    """Fuse the XGBoost, mRMR and Spearman weights. Features without names are ICA components."""
    scaled = np.column_stack(list(map(_unit_scaled, measures))).tolist()
    return [
        FeatureWeight(
            name=names[j] if names else f"component {j + 1}",
            xgboost=xgboost,
            mrmr=mrmr,
            spearman=spearman,
            fused=(xgboost + mrmr + spearman) / 3,
        )
        for j, (xgboost, mrmr, spearman) in enumerate(scaled)
    ]


def mrmr_weights(train: Rows) -> np.ndarray:
    """Return each feature's relevance minus mean redundancy at the moment greedy mRMR picks it."""
    codes = [_discrete(x, count) for x, count in zip(train.x.T, train.categories, strict=True)]
    relevance = np.array([mutual_information(code, train.y, train.weight) for code in codes])
    weights, redundancy = np.zeros((2, len(codes)))
    remaining = list(range(len(codes)))
    for picked in range(len(codes)):
        merit = relevance - redundancy / max(picked, 1)
        best = max(remaining, key=merit.__getitem__)
        weights[best] = merit[best]
        remaining.remove(best)
        for j in remaining:
            redundancy[j] += mutual_information(codes[j], codes[best], train.weight)
    return weights


def spearman_weights(train: Rows) -> np.ndarray:
    """Return each feature's largest absolute rank correlation with being in one class.

    Classes and categories have no order, so each is taken against the rest.
    """
    classes = _standardised(train.y[:, None] == np.arange(train.classes))
    weights = []
    for x, count in zip(train.x.T, train.categories, strict=True):
        if count:
            ranks = x[:, None] == np.arange(count)
        else:
            ranks = pd.Series(x).rank(na_option="top").to_numpy()[:, None]
        weights.append(np.abs(_standardised(ranks).T @ classes).max())
    return np.array(weights)


def xgboost_weights(train: Rows, threads: int, seed: int) -> np.ndarray:
    """Return each feature's mean gain in a small XGBoost model."""
    import xgboost  # Only the worker that runs this pays for the import.

    data = xgboost.QuantileDMatrix(
        train.x,
        train.y,
        weight=train.weight,
        feature_types=["c" if count else "q" for count in train.categories],
        enable_categorical=True,
        max_bin=64,
        nthread=threads,
    )
    params = {
        "objective": "multi:softprob",
        "num_class": train.classes,
        "max_bin": 64,
        "nthread": threads,
        "seed": seed,
        "verbosity": 0,
    }
    gains = xgboost.train(params, data, num_boost_round=8).get_score(importance_type="gain")
    return np.array([gains.get(f"f{j}", 0.0) for j in range(train.x.shape[1])], dtype=np.float64)


def mutual_information(a: np.ndarray, b: np.ndarray, weight: np.ndarray) -> float:
    """Return the mutual information of two weighted columns of integer codes, in nats."""
    width = b.max() + 1
    joint = np.bincount(a * width + b, weight, (a.max() + 1) * width).reshape(-1, width)
    joint = joint / joint.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return float(np.sum(joint[joint > 0] * np.log(joint[joint > 0] / independent[joint > 0])))


def _unit_scaled(weights: np.ndarray) -> np.ndarray:
    """Scale from 0 to 1, so that no measure outweighs the others by its unit."""
    span = np.ptp(weights)
    return (weights - weights.min()) / span if span else np.ones(len(weights))


def _discrete(x: np.ndarray, categories: int) -> np.ndarray:
    """Return category codes or quantile bins from 1, and 0 for a missing value."""
    known = ~np.isnan(x)
    if not categories and known.any():
        cuts = np.unique(x[known])
        if len(cuts) > _BINS:
            cuts = np.unique(np.quantile(x[known], np.arange(1, _BINS) / _BINS))
        x = np.searchsorted(cuts, x)
    return np.where(known, x + 1, 0).astype(np.int64)


def _standardised(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
