"""``compare`` against scikit-learn, a plain bootstrap over rows, and planted differences."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import distsec
from distsec.commands.compare.differences import joint_prediction, paired_differences
from distsec.commands.compare.result import CompareResult
from distsec.core.storage import Location
from distsec.data.synthetic import training_flows
from distsec.models.metrics import row_outcomes
from tests.support.helpers import assert_matches_type, cli, cli_json, refusal

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def fresh():
    return training_flows(3000, seed=7).to_pandas()


@pytest.fixture(scope="module")
def fresh_csv(fresh, tmp_path_factory):
    file = tmp_path_factory.mktemp("fresh") / "fresh.csv"
    fresh.to_csv(file, index=False)
    return file


@pytest.fixture(scope="module")
def blind(run, tmp_path_factory):
    """The stored model, changed so that it never predicts DoS."""
    model = distsec.load(run)
    rule = model.classifier.rule
    offsets = np.where(np.array(model.classes) == "DoS", 1e9, rule.offsets)
    classifier = replace(model.classifier, rule=rule._replace(offsets=offsets))
    folder = tmp_path_factory.mktemp("blind")
    replace(model, classifier=classifier).save(Location.of(folder))
    return folder


def test_the_figures_are_those_of_scikit_learn(run, stored_train, fresh):
    names = {"model": run, "candidate": stored_train["model"]}
    result = distsec.compare(*names.values(), fresh)
    assert_matches_type(result, CompareResult)
    true = fresh["attack_cat"]
    predicted = {
        role: distsec.load(name).predict(fresh).to_pandas()["prediction"]
        for role, name in names.items()
    }
    for role, own in predicted.items():
        overall = {name: each[role] for name, each in result["overall"].items()}
        assert overall == pytest.approx(
            {
                "macro_f1": f1_score(true, own, average="macro"),
                "detection_rate": (own[true != "Normal"] != "Normal").mean(),
                "false_alarm_rate": (own[true == "Normal"] != "Normal").mean(),
                "accuracy": (own == true).mean(),
            }
        )
        of_class = {
            name: each[role] for name, each in result["per_class"]["DoS"]["figures"].items()
        }
        assert of_class == pytest.approx(
            {
                "f1": f1_score(true == "DoS", own == "DoS"),
                "detection_rate": (own[true == "DoS"] != "Normal").mean(),
                "false_alarm_rate": (own[true == "Normal"] == "DoS").mean(),
            }
        )
    assert result["disagreement"] == (predicted["model"] != predicted["candidate"]).mean()


def test_the_interval_is_that_of_a_paired_test_and_a_flood_counts_once():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    first = y ^ (rng.random(4000) < 0.2)
    second = first ^ (rng.random(4000) < 0.02)

    def interval(hashes, y, first, second):
        outcomes = row_outcomes(hashes, y, joint_prediction(first, second, 2))
        return paired_differences(outcomes, ["a", "b"], "a", 0).overall["accuracy"]["interval"]

    gains = (second == y).astype(int) - (first == y)
    expected = gains.mean() + np.array([-1.96, 1.96]) * gains.std() / np.sqrt(4000)
    assert interval(np.arange(4000), y, first, second) == pytest.approx(expected, abs=0.001)
    flood = (
        np.r_[each, [value] * 900]
        for each, value in zip((np.arange(4000), y, first, first), (-1, 1, 1, 0), strict=True)
    )
    low, high = interval(*flood)
    assert low < -0.15 and high == 0


def test_only_a_worse_candidate_fails_and_only_if_asked(run, blind, fresh_csv, tmp_path):
    worse = cli("compare", run, blind, fresh_csv, "--fail-if-worse", "--out", tmp_path / "out")
    assert worse.exit_code == 1
    assert "worse in macro-F1" in worse.stdout and "worse in macro-F1" in worse.stderr
    result = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert result["per_class"]["DoS"]["figures"]["f1"]["candidate"] == 0
    assert "worse in macro-F1" in (tmp_path / "out" / "report.html").read_text()
    assert cli("compare", run, blind, fresh_csv).exit_code == 0
    assert cli_json("compare", run, run, fresh_csv, "--fail-if-worse")["better"] == []
    assert "macro_f1" in cli_json("compare", blind, run, fresh_csv)["better"]


def test_the_split_into_files_and_the_spelling_of_classes_change_nothing(
    run, blind, fresh, tmp_path
):
    frame = fresh.copy()
    frame.loc[:40, "attack_cat"] = "Worm"
    frame.loc[2900:, "attack_cat"] = "<b>Adware"
    frame.loc[100:109, "attack_cat"] = ""
    whole = distsec.compare(run, blind, frame)
    frame[:1500].to_csv(tmp_path / "a.csv", index=False, sep=";")
    frame[1500:].replace({"Normal": "BENIGN", "DoS": "dos"}).to_parquet(tmp_path / "b.parquet")
    files = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    parts = distsec.compare(run, blind, files, out=tmp_path / "out")
    assert (parts["overall"], parts["per_class"]) == (whole["overall"], whole["per_class"])
    assert (whole["rows"], whole["unlabelled"]) == (2990, 10)
    assert any(note.startswith("Candidate: The model never saw") for note in whole["notes"])
    assert "<b>Adware" not in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize("context_first", [True, False])
def test_a_model_with_context_is_compared_with_one_without(
    sensor_run, context_run, conn_log, context_first
):
    models = [context_run["model"], sensor_run["model"]][:: 1 if context_first else -1]
    compared = distsec.compare(*models, conn_log)["overall"]["macro_f1"]
    alone = [distsec.evaluate(model, conn_log)["macro_f1"] for model in models]
    assert [compared["model"], compared["candidate"]] == pytest.approx(alone)


def test_a_file_that_a_model_learned_from_is_named(run, fresh_csv, tmp_path):
    learned = shutil.copytree(run, tmp_path / "run")
    inputs = [{"file": "old/fresh.csv", "sha256": Location.of(fresh_csv).sha256()}]
    config = {"versions": {}, "options": {"data": ["old/fresh.csv"]}, "inputs": inputs}
    (learned / "config.json").write_text(json.dumps(config))
    for name in (learned, learned / "model"):
        notes = distsec.compare(run, name, fresh_csv)["notes"]
        assert [note[:26] for note in notes if "flatters" in note] == ["Candidate: It learned from"]


def test_mistakes_are_refused(run, graded, sensor_run, fresh, fresh_csv, tmp_path):
    assert "holds no situation model" in refusal("compare", run, graded["model"], fresh_csv)
    assert "lacks" in refusal("compare", run, sensor_run["model"], fresh_csv)
    for classes in ("Other", ""):
        fresh.assign(attack_cat=classes).to_csv(tmp_path / "other.csv", index=False)
        assert "one of the model's classes" in refusal("compare", run, run, tmp_path / "other.csv")


def test_without_attacks_only_false_alarms_are_compared(run, blind, fresh):
    result = distsec.compare(run, blind, pd.DataFrame(fresh[fresh["attack_cat"] == "Normal"]))
    assert "false_alarm_rate" in result["overall"] and "detection_rate" not in result["overall"]
