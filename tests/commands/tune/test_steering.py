"""A search space of the user's, a start from an earlier run, and how a search ends."""

import lightgbm as lgb
import pytest

import distsec
from distsec.commands.tune.space_file import PARAMETERS, read_space
from distsec.commands.tune.time_limit import TimeLimit
from distsec.methods.boosting.finalists import Finalist
from distsec.methods.boosting.fitting import Fitter
from distsec.methods.boosting.forest import Forest
from tests.support.boosting import (
    imbalanced_rows,
    interrupt,
    model_files,
    skip_tune_report,
    tuning_in_this_thread,
)
from tests.support.helpers import refusal

SPACE = """\
Num_Leaves: [4, 9]
learning_rate: 0.3
n_estimators: 12
reg_lambda: {low: 0.01, high: 10, log: yes}
max_bin: {choices: [15, 63]}
extra_trees: true
"""


@pytest.fixture
def tune(flows, tmp_path, monkeypatch):
    skip_tune_report(monkeypatch)
    with tuning_in_this_thread():
        yield lambda **options: distsec.tune(
            flows.head(900), out=tmp_path / "run", features="all", **options
        )


@pytest.mark.integration
def test_every_trial_and_the_final_model_keep_to_the_space(tune, tmp_path):
    file = tmp_path / "space.yaml"
    file.write_text(SPACE)
    result = tune(space=file, trials=8)
    tried = [
        trial["params"] | {"n_estimators": trial["n_estimators"]} for trial in result["history"]
    ]
    for params in (*tried, result["best_params"]):
        assert 4 <= params["num_leaves"] <= 9 and 0.01 <= params["lambda_l2"] <= 10
        assert (params["learning_rate"], params["n_estimators"]) == (0.3, 12)
    assert {params["max_bin"] for params in tried} == {15, 63}
    saved = lgb.Booster(model_file=tmp_path / "run/model/forest.txt")
    assert (saved.current_iteration(), saved.params["extra_trees"]) == (12, True)

    files = model_files(result)
    interrupt(tmp_path / "run", entries=5)
    file.write_text(SPACE.replace("[4, 9]", "[4, 20]"))
    with pytest.raises(distsec.InputError, match="content of space= has changed"):
        tune(space=file, trials=8, resume=True)
    file.write_text(SPACE)
    assert model_files(tune(space=file, trials=8, resume=True)) == files


@pytest.mark.integration
@pytest.mark.parametrize("searcher", ["ssa", "tpe"])
def test_a_space_with_one_configuration_takes_one_trial(tune, stored_tune, searcher):
    pinned = stored_tune["best_params"] | {"n_estimators": 7}
    result = tune(space=pinned, searcher=searcher)
    assert (result["trials"], result["best_params"]) == (1, pinned)


@pytest.mark.integration
def test_a_search_begins_at_the_winner_of_an_earlier_run(tune, run, stored_tune):
    winner = stored_tune["members"][0]["trial"]
    earlier = next(each["params"] for each in stored_tune["history"] if each["number"] == winner)
    assert tune(start_from=run, trials=1)["history"][0]["params"] == earlier
    narrowed = tune(start_from=run, trials=1, space={"max_depth": 2}, overwrite=True)
    assert narrowed["history"][0]["params"] == earlier | {"max_depth": 2}


@pytest.mark.integration
def test_a_search_stops_by_itself_also_when_resumed_unless_trials_are_given(tune, tmp_path):
    small = {"space": {"n_estimators": (5, 5)}, "population": 4}
    result = tune(**small)
    files = model_files(result)
    assert 12 <= result["trials"] < 60
    interrupt(tmp_path / "run", entries=7)
    assert model_files(tune(**small, resume=True)) == files
    more = result["trials"] + 3
    assert tune(**small, trials=more, overwrite=True)["trials"] == more


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("num_leafs: 5", "line 1: 'num_leafs' is not a parameter that can be set. Did you mean"),
        ("\nmachines: 10.0.0.1:80", "line 2: 'machines' is not a parameter"),
        ("num_leaves: 1", "should be a whole number from 2 to 1,024, not '1'"),
        ("num_leaves: 7.5", "should be a whole number"),
        ("learning_rate: 0,1", "should be a number from 0.0001 to 1, not '0,1'"),
        ("lambda_l1: .inf", "should be a number from 0"),
        ("lambda_l1:", "should be a number"),
        ("lambda_l1: {low: 0, high: 1, log: true}", "should start above 0"),
        ("lambda_l1: {from: 0, to: 1}", "should be a value, [LOW, HIGH]"),
        ("lambda_l1: []", "should be a value, [LOW, HIGH]"),
        ("eta: 0.1\nlearning_rate: 0.2", "another name for learning_rate"),
        ("- 5", "is no search space"),
    ],
)
def test_a_mistake_in_the_space_is_refused_before_the_data_is_read(
    flows_csv, tmp_path, content, problem
):
    (tmp_path / "space.yaml").write_text(content)
    options = "--space", tmp_path / "space.yaml", "--out", tmp_path / "run"
    assert problem in refusal("tune", flows_csv, *options)
    assert not (tmp_path / "run").exists()


def test_a_start_needs_a_run_of_tune(flows_csv, graded, tmp_path):
    for earlier in (graded["model"], tmp_path / "missing", flows_csv):
        message = refusal("tune", flows_csv, "--start-from", earlier, "--out", tmp_path / "run")
        assert "is not the folder of a finished `tune` run" in message


def test_a_range_has_both_ends_and_json_reads_like_a_mapping(tmp_path):
    (tmp_path / "space.json").write_text('{"subsample": [0.9, 0.33333], "max_depth": [3, 5, 8]}')
    space = read_space(str(tmp_path / "space.json"))
    assert space == read_space({"bagging_fraction": (0.33333, 0.9), "max_depth": [8, 5, 3]})
    fractions = space["bagging_fraction"]
    assert (fractions[0], fractions[-1], space["max_depth"]) == (0.33333, 0.9, [3, 5, 8])


@pytest.mark.integration
@pytest.mark.parametrize("name", sorted(PARAMETERS.keys() - {"n_estimators"}))
def test_lightgbm_takes_both_ends_of_each_parameter(name):
    rows = imbalanced_rows(count=300)
    kind, lowest, highest, *_ = PARAMETERS[name]
    for value in (lowest, min(highest, 1e6)):
        text = Fitter(rows, None, threads=1, seed=0).fit({name: kind(value)}, 2)
        assert Forest(text).predict(rows.x).sum() == pytest.approx(len(rows))


def test_the_final_fit_gets_the_rounds_that_there_is_time_for(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 20.0)
    winner = Finalist(0, {}, 30, seconds=3.0)
    factors = [TimeLimit(limit, 0, 5, 2).rounds_factor(winner) for limit in (20, 34, 60)]
    assert factors == [1, 2, 3]
