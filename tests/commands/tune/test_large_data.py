"""Samples, rungs and the final fit, with the limits lowered so that a few rows count as many."""

import numpy as np
import pandas as pd
import pytest

import distsec
from distsec.commands.tune import development, final_model
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import prepare
from distsec.data import splits
from distsec.data.synthetic import bursty_flows
from distsec.methods.boosting.feature_map import FeatureMap
from distsec.methods.boosting.rows import Rows
from tests.support.boosting import interrupt, shorten_final_fits, tuning_in_this_thread

pytestmark = pytest.mark.integration
QUICK = {"trials": 2, "features": "all"}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(development, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(development, "STREAM_ROWS", 2000)
    monkeypatch.setattr(development, "_MIN_STREAM_ROWS_PER_CLASS", 50)
    monkeypatch.setattr(splits, "_STRETCH_ROWS", 200)
    shorten_final_fits(monkeypatch)


@pytest.fixture(scope="module")
def many():
    """With a class of 15 rows, and a flood."""
    frame = bursty_flows(8000, 0).to_pandas()
    frame.loc[frame.index[::600][:15], "attack_cat"] = "Rare"
    return pd.concat([frame, frame.iloc[[1] * 3000]], ignore_index=True)


def test_a_sample_keeps_rare_classes_and_floods_whole_and_the_shares_of_all(many):
    prepared = prepare(TuneOptions.parse(data=many, out="-"))
    rows = prepared.sample.rows
    truth = prepared.development.split.development
    rare = prepared.classes.index("Rare")
    assert (rows.weight > 0).sum() < 500
    assert rows.class_weights()[rare] == truth[rare] == (rows.y == rare).sum()
    assert rows.weight.max() == 3001
    np.testing.assert_allclose(rows.prior(), truth / truth.sum(), atol=0.03)
    assert 1500 < prepared.sample.is_in_stretch.sum() < 2500
    assert set(rows.y[prepared.sample.stream]) == set(range(rows.classes))

    columns = FeatureMap(route="all", keep=list(range(rows.x.shape[1])))
    larger = Rows.joined(prepared.development.for_fitting(2000, None, columns).collect())
    assert set(map(bytes, rows.x[rows.weight > 0])) < set(map(bytes, larger.x))


@pytest.mark.parametrize(("least_gain", "uses_all"), [(1e-9, True), (0.99, False)])
def test_rows_grow_in_rungs_while_that_pays(many, tmp_path, monkeypatch, least_gain, uses_all):
    monkeypatch.setattr(final_model, "_MIN_GAIN", least_gain)
    with tuning_in_this_thread():
        result = distsec.tune(many, out=tmp_path, **QUICK)
    used = result["rows_used"]
    assert [rung["rows"] for rung in used["rungs"]] == [used["trials"], 4 * used["trials"]]
    assert (used["final_sample"] == used["distinct"]) == uses_all
    assert (used["read"], used["test"]) == (len(many), result["test"]["rows"])
    assert result["test"]["accuracy"] > 0.85
    assert f"{used['final_fit']:,} in the final fit" in (tmp_path / "report.html").read_text()


def test_too_little_memory_gives_a_smaller_fit_and_a_note_and_no_refusal(many, tmp_path):
    with tuning_in_this_thread():
        result = distsec.tune(many, out=tmp_path, memory=0.0003, **QUICK)
    assert result["rows_used"]["final_sample"] < result["rows_used"]["distinct"] / 2
    assert any("Add nodes, or raise memory=" in note for note in result["notes"])


def test_a_search_that_an_earlier_version_began_on_all_rows_is_not_resumed(many, tmp_path):
    with tuning_in_this_thread():
        distsec.tune(many, out=tmp_path, **QUICK)
        _, *earlier = interrupt(tmp_path, entries=3).splitlines(keepends=True)
        (tmp_path / "journal.jsonl").write_text("".join(earlier))
        with pytest.raises(distsec.InputError, match="an earlier version began it"):
            distsec.tune(many, out=tmp_path, resume=True, **QUICK)


@pytest.mark.parametrize(
    ("loss", "rows"), [(1.02, 400), (0.995, 400), (0.985, 1600), (0.95, 25_600)]
)
def test_rows_are_added_until_all_others_would_gain_under_a_percent(loss, rows):
    rungs = [{"rows": 100, "log_loss": 1}, {"rows": 400, "log_loss": loss}]
    assert final_model.rows_that_pay(rungs) == rows


@pytest.mark.parametrize(("pair", "are_raised"), [((0, 1), False), ((0, 3), True)])
def test_penalties_that_won_a_rung_grow_with_the_final_rows(
    many, tmp_path, monkeypatch, pair, are_raised
):
    rungs = iter([((0, 1), 1.0), (pair, 0.5)])
    monkeypatch.setattr(final_model, "best_pair", lambda *_: next(rungs))
    with tuning_in_this_thread():
        result = distsec.tune(many, out=tmp_path, space={"lambda_l2": 0.5}, **QUICK)
    used = result["rows_used"]
    growth = used["final_sample"] / used["rungs"][-1]["rows"] if are_raised else 1
    for member, in_rung in zip(result["members"], (1, 4 if are_raised else 1), strict=True):
        tried = result["history"][member["trial"]]["params"]["lambda_l1"]
        assert member["params"]["lambda_l1"] == pytest.approx(tried * in_rung * growth, abs=0.01)
        assert member["params"]["lambda_l2"] == 0.5


@pytest.mark.parametrize(("space", "smoothing"), [(None, [50, 10]), ({"cat_smooth": 3}, [3, 3])])
def test_the_first_rung_tries_smoother_categories(many, tmp_path, monkeypatch, space, smoothing):
    pairs = iter([(-1, 0), (0, 1)])
    monkeypatch.setattr(final_model, "best_pair", lambda *_: (next(pairs), 1.0))
    with tuning_in_this_thread():
        result = distsec.tune(many, out=tmp_path, space=space, **QUICK)
    assert [member["params"]["cat_smooth"] for member in result["members"]] == smoothing


def test_a_search_on_a_sample_does_not_stop_early(many, tmp_path):
    with tuning_in_this_thread():
        result = distsec.tune(many, out=tmp_path, space={"n_estimators": 5})
    assert result["trials"] == 60
