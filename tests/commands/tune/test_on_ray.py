"""One run of ``tune`` on a real Ray, with default settings but fewer trials."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distsec
from distsec.commands.tune.result import TuneResult
from distsec.io.batch import Batch
from tests.support.boosting import model_files, skip_tune_report, tuning_in_this_thread
from tests.support.helpers import assert_matches_type, cli, refusal

pytestmark = pytest.mark.slow
TRIALS = 18


@pytest.fixture(scope="module")
def tuned(ray, flows_csv, tmp_path_factory):
    return distsec.tune(flows_csv, out=tmp_path_factory.mktemp("run"), trials=TRIALS)


@pytest.fixture(scope="module")
def folder(tuned):
    return Path(tuned["model"]).parent


def test_the_result_has_its_declared_type_and_is_stored(tuned, folder):
    assert_matches_type(tuned, TuneResult)
    assert json.loads((folder / "metrics.json").read_text()) == tuned


def test_the_test_figures_are_those_of_the_saved_model_on_the_recorded_split(tuned, folder, flows):
    from sklearn.metrics import accuracy_score, f1_score

    test = flows[pd.read_csv(folder / "split.csv")["part"] == "test"]
    predicted = distsec.load(folder).predict(test)["prediction"].to_pylist()
    assert tuned["test"]["rows"] == len(test)
    assert tuned["test"]["accuracy"] == accuracy_score(test["attack_cat"], predicted) > 0.88
    macro_f1 = f1_score(test["attack_cat"], predicted, average="macro")
    assert tuned["test"]["macro_f1"] == pytest.approx(macro_f1)


def test_the_saved_forest_is_a_lightgbm_model_with_the_same_probabilities(folder, flows):
    import lightgbm as lgb

    classifier = distsec.load(folder).classifier
    encoded = classifier.inputs.encode(Batch.of(flows))
    x = classifier.features.apply(encoded, classifier.inputs.category_counts)
    expected = lgb.Booster(model_file=folder / "model" / "forest.txt").predict(x)
    np.testing.assert_allclose(classifier.score(encoded).probabilities, expected, atol=1e-9)


def test_trials_are_distinct_reuse_their_actors_and_stop_early(tuned):
    history = tuned["history"]
    assert tuned["trials"] == len({str(trial["params"]) for trial in history}) == TRIALS
    actors = {trial["worker"] for trial in history}
    assert min(2, tuned["workers"]) <= len(actors) <= tuned["workers"]
    assert "stopped early" in {trial["status"] for trial in history}


def test_trials_run_one_after_another_give_the_same_model(tuned, flows_csv, tmp_path, monkeypatch):
    skip_tune_report(monkeypatch)
    with tuning_in_this_thread():
        serial = distsec.tune(flows_csv, out=tmp_path, trials=TRIALS, workers=tuned["workers"])
    assert model_files(serial) == model_files(tuned)


def test_the_report_has_every_section_and_needs_no_network(folder):
    page = (folder / "report.html").read_text()
    for heading in "timeline,Convergence,Feature weights,Confusion,Per-class,ceiling".split(","):
        assert heading in page
    assert page.count("<svg") == 2
    assert not re.search(r'<script|<link|<img|(src|href)="(?!#)', page)


def test_a_finished_run_is_kept(tuned, folder, flows_csv, conn_log):
    command = ["tune", flows_csv, "--out", folder]
    assert "finished run" in refusal(*command)
    assert "--seed 0, not --seed 5" in refusal(*command, "--resume", "--seed", 5)
    assert "data is not" in refusal(*command, conn_log, "--resume")
    shown = cli(*command, "--resume").stdout
    assert f"best one column ({tuned['one_column'][0]['column']})" in shown
    assert "src_port (source port)" in shown


def test_tune_callbacks_see_each_trial(ray, flows, tmp_path, monkeypatch):
    from ray.tune import Callback

    class Seen(Callback):
        def __init__(self):
            self.trials = []

        def on_trial_complete(self, iteration, trials, trial, **info):
            self.trials.append((trial.config["num_leaves"], trial.last_result["macro_f1"]))

    skip_tune_report(monkeypatch)
    seen = Seen()
    result = distsec.tune(flows, out=tmp_path, trials=3, features="all", callbacks=[seen])
    leaves, scores = zip(*seen.trials, strict=True)
    assert sorted(leaves) == sorted(trial["params"]["num_leaves"] for trial in result["history"])
    assert all(0.5 < score <= 1 for score in scores)
