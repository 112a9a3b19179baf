"""Fits the SSA-LightGBM paper's first feature step: one-hot encoding, scaling and FastICA."""

import warnings

import numpy as np

from distsec.io.values import LARGEST
from distsec.methods.boosting.feature_map import Projection, min_max_scale
from distsec.methods.boosting.rows import Rows

_COMPONENTS = 57
"""As in the SSA-LightGBM paper. Data of lower rank gives fewer."""


def fit_projection(train: Rows, seed: int) -> Projection:
    """Fit the map from input columns to independent components."""
    # Only the worker that runs this pays for the import.
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    low, high, fill = np.zeros((3, train.x.shape[1]))
    encoded = []
    for j, (values, count) in enumerate(zip(train.x.T, train.categories, strict=True)):
        if count:
            encoded.append(values[:, None] == np.arange(count))
            continue
        finite = values[np.abs(values) < LARGEST]
        if len(finite):
            low[j], fill[j], high[j] = np.quantile(finite, [0, 0.5, 1])
        encoded.append(min_max_scale(values, low[j], high[j], fill[j])[:, None])
    matrix = np.hstack(encoded, dtype=np.float64)
    mean = matrix.mean(axis=0)
    matrix -= mean
    # Whitening here, not in FastICA, leaves out the directions that one-hot columns make empty.
    variances, axes = np.linalg.eigh(matrix.T @ matrix / len(matrix))
    kept = np.flatnonzero(variances > 1e-10)[::-1][:_COMPONENTS]
    weights = axes[:, kept] / np.sqrt(variances[kept]) if len(kept) else axes[:, :1]
    if len(kept) > 1:
        # Processors differ in the axes' signs, and in the rotation of those of equal variance.
        # A start that is drawn in terms of the columns leads to the same components either way.
        start = np.random.default_rng(seed).normal(size=(len(kept), len(axes))) @ axes[:, kept]
        with warnings.catch_warnings():
            # Any rotation of whitened data is a usable basis, and validation judges this one.
            warnings.simplefilter("ignore", ConvergenceWarning)
            ica = FastICA(whiten=False, max_iter=100, tol=1e-3, w_init=start)
            weights = weights @ ica.fit(matrix @ weights).components_.T
    return Projection(low=low, high=high, fill=fill, weights=weights, bias=-mean @ weights)
