"""Feature weights, ICA, the choice of features, and the check for leakage."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import mutual_info_score

from distsec.cluster.executor import Executor
from distsec.methods.boosting import feature_weights
from distsec.methods.boosting.ica import fit_projection
from distsec.methods.boosting.leakage import one_column_scores
from distsec.methods.boosting.objective import Objective
from distsec.methods.boosting.selection import select_features
from tests.support.boosting import rows_of


@pytest.fixture
def rows():
    """A signal, its copy, a weaker independent signal (a category), and noise."""
    rng = np.random.default_rng(0)
    strong = rng.normal(size=3000)
    weak = rng.integers(4, size=3000)
    noise = rng.normal(size=3000)
    y = (2 * strong + 2 * (weak == 2) + 0.3 * rng.normal(size=3000) > 0).astype(int)
    return rows_of(np.column_stack([strong, 3 * strong, weak, noise]), y, [0, 0, 4, 0])


def test_mutual_information_equals_that_of_scikit_learn():
    a, b = np.random.default_rng(0).integers(5, size=(2, 300))
    twice = np.r_[np.arange(300), np.arange(100)]
    actual = feature_weights.mutual_information(a, a + b, np.bincount(twice))
    assert actual == pytest.approx(mutual_info_score(a[twice], (a + b)[twice]))


def test_mrmr_puts_a_copy_last(rows):
    assert np.argsort(-feature_weights.mrmr_weights(rows)).tolist() == [0, 2, 3, 1]


def test_spearman_equals_that_of_scipy(rows):
    columns = [rows.x[:, 0], rows.x[:, 1], rows.x[:, 2] == 2, rows.x[:, 3]]
    expected = [abs(spearmanr(column, rows.y).statistic) for column in columns]
    np.testing.assert_allclose(feature_weights.spearman_weights(rows), expected)


def test_xgboost_gain_ranks_signal_over_noise(rows):
    strong, _, weak, noise = feature_weights.xgboost_weights(rows, 1, 0)
    assert min(strong, weak) > 5 * noise


def test_ica_unmixes_independent_sources():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(4000, 3))
    mixed = np.column_stack([sources @ rng.normal(size=(3, 4)), np.ones(4000)])
    actual = fit_projection(rows_of(mixed, np.arange(4000) % 2), 0).apply(mixed, [0] * 5)
    assert actual.shape == (4000, 3)
    assert np.abs(np.corrcoef(sources.T, actual.T)[:3, 3:]).max(axis=1).min() > 0.99


def test_the_components_do_not_depend_on_which_eigenvectors_a_processor_gives(monkeypatch):
    """Four equally common categories make three axes of one variance, which may rotate freely."""
    rng = np.random.default_rng(0)
    eigh = np.linalg.eigh
    x = np.column_stack([np.repeat(np.arange(4), 500), np.tile(rng.laplace(size=(500, 2)), (4, 1))])
    rows = rows_of(x, np.arange(2000) % 2, [4, 0, 0])
    expected = fit_projection(rows, 0).weights

    def rotated(matrix):
        variances, axes = eigh(matrix)
        tied = np.isclose(variances, variances[-1], rtol=1e-12)
        axes[:, tied] = axes[:, tied] @ np.linalg.qr(rng.normal(size=(tied.sum(),) * 2))[0]
        return variances, axes * rng.choice([-1, 1], len(axes))

    monkeypatch.setattr(np.linalg, "eigh", rotated)
    np.testing.assert_allclose(fit_projection(rows, 0).weights, expected, atol=1e-6)


def test_a_projection_takes_odd_values_and_ignores_the_batch(rows):
    projection = fit_projection(rows, 0)
    x = np.vstack([rows.x[:50], [np.nan, 1e30, np.nan, -1e30]])
    together = projection.apply(x, rows.categories)
    assert np.isfinite(together).all()
    assert all((projection.apply(x[[i]], rows.categories) == together[i]).all() for i in range(51))


@pytest.mark.parametrize(
    ("mode", "routes"), [("all", set()), ("paper", {"paper"}), ("auto", {"all", "fused", "paper"})]
)
def test_each_mode_tries_its_own_routes(rows, mode, routes):
    selection = select_features(rows, list("abcd"), mode, Objective(), Executor(), 0)
    assert {candidate.route for candidate in selection.sweep} == routes
    assert selection.chosen.route == ("paper" if mode == "paper" else "all")


def test_auto_takes_ica_where_it_helps():
    rng = np.random.default_rng(0)
    sources = rng.uniform(-1, 1, (3000, 12))
    oblique = rows_of(sources @ rng.normal(size=(12, 12)), (sources[:, 0] > 0).astype(int))
    selection = select_features(oblique, list("abcdefghijkl"), "auto", Objective(), Executor(), 0)
    assert selection.chosen.route == "paper"
    assert [candidate.route for candidate in selection.sweep if candidate.chosen] == ["paper"]


def test_a_column_that_leaks_the_class_comes_first(rows):
    leaky = rows_of(np.column_stack([rows.x[:, 3], 1e12 + rows.y]), rows.y)
    best, other = one_column_scores(leaky, ["noise", "leak"], 0, 0)
    assert (best["column"], best["accuracy"], best["attack_or_not"]) == ("leak", 1, 1)
    assert other["accuracy"] < 0.7


def test_the_components_are_not_weighed_when_they_are_plainly_behind():
    x = np.random.default_rng(0).normal(size=(3000, 12))
    upright = rows_of(x, (x[:, 0] > 0).astype(int))
    selection = select_features(upright, list("abcdefghijkl"), "auto", Objective(), Executor(), 0)
    assert list(selection.weights) == ["fused"]
    assert [each.features for each in selection.sweep if each.route == "paper"] == [12]
