"""``distsec.SparrowSearch`` on other people's trainables."""

import doctest
import json

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler

import distsec
from distsec import SparrowSearch

SPACE = {
    "float": tune.uniform(-1, 1),
    "log": tune.loguniform(1e-5, 1e-1),
    "int": tune.randint(0, 3),
    "nested": {"q": tune.quniform(0.2, 0.8, 0.2), "list": [5, tune.qrandint(1, 20, 5)]},
    "logint": tune.lograndint(1, 4),
    "qlog": tune.qloguniform(0.01, 0.05, 0.01),
    "choice": tune.choice(["a", None, [1, 2]]),
    "fixed": "as given",
}


def suggestions(searcher, count, first=0):
    configs = []
    for number in range(first, first + count):
        configs.append(searcher.suggest(str(number)))
        searcher.on_trial_complete(str(number), {"loss": abs(configs[-1]["float"] - 0.3)})
    return configs


@pytest.mark.parametrize("variant", ["ssa", "ssa-paper", "random"])
def test_each_domain_gives_the_values_that_tune_itself_samples(variant):
    configs = suggestions(SparrowSearch(SPACE, "loss", "min", variant=variant, seed=0), 400)
    for name in ("int", "logint", "qlog"):
        suggested = {c[name] for c in configs}
        allowed = SPACE[name].sample(size=2000)
        assert suggested <= {round(value, 9) for value in allowed}
        if variant != "ssa":  # That converges before it has tried every value.
            assert len(suggested) == len(set(allowed))
    assert {c["nested"]["q"] for c in configs} == {0.2, 0.4, 0.6, 0.8}
    assert {tuple(c["nested"]["list"]) for c in configs} == {(5, n) for n in (5, 10, 15, 20)}
    assert {repr(c["choice"]) for c in configs} == {"'a'", "None", "[1, 2]"}
    assert all(type(c["int"]) is int and type(c["float"]) is float for c in configs)
    assert all(1e-5 <= c["log"] <= 1e-1 and c["fixed"] == "as given" for c in configs)


@pytest.mark.parametrize("mode", ["min", "max"])
def test_follows_the_mode(mode):
    late = suggestions(SparrowSearch(SPACE, "loss", mode, seed=0), 200)[150:]
    middle = sorted(config["float"] for config in late)[25]
    assert middle == pytest.approx(0.3 if mode == "min" else -1, abs=0.15)


def test_a_restored_searcher_goes_on_as_the_saved_one_does(tmp_path):
    saved, restored = (SparrowSearch(SPACE, "loss", "min") for _ in range(2))
    suggestions(saved, 25)
    saved.suggest("under way")
    saved.on_trial_complete("under way", error=True)
    saved.save(str(tmp_path / "state"))
    restored.restore(str(tmp_path / "state"))
    assert suggestions(restored, 20, first=25) == suggestions(saved, 20, first=25)


@pytest.mark.parametrize(
    "domain", [tune.grid_search([1, 2]), tune.randn(), tune.sample_from(lambda _: 1)]
)
def test_an_unsupported_domain_is_refused(domain):
    with pytest.raises(ValueError, match="SparrowSearch cannot"):
        SparrowSearch({"x": domain})


def test_the_example_in_its_docstring_runs():
    example = doctest.DocTestParser().get_doctest(
        SparrowSearch.__doc__, {"distsec": distsec}, "SparrowSearch", None, None
    )
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed


def test_runs_under_asha_with_crashing_and_nan_trials(ray, tmp_path):
    def trainable(config):
        if config["x"] == 0:
            raise RuntimeError("this trial crashes")
        for step in range(1, 5):
            value = float("nan") if config["x"] == 1 else -((config["x"] - 6) ** 2) - 1 / step
            tune.report({"value": value})

    results = tune.Tuner(
        trainable,
        param_space={"x": tune.randint(0, 10)},
        tune_config=tune.TuneConfig(
            metric="value",
            mode="max",
            search_alg=SparrowSearch(population=3, seed=0),
            scheduler=ASHAScheduler(max_t=4, reduction_factor=2),
            num_samples=50,
            max_concurrent_trials=4,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()
    finished = [result for result in results if not result.error]
    assert sorted(result.config["x"] for result in finished) == list(range(1, 10))
    assert results.num_errors == 1
    assert results.get_best_result().config == {"x": 6}
    assert min(result.metrics["training_iteration"] for result in finished) < 4


def test_given_points_come_first_and_once_and_survive_a_save(tmp_path):
    space = {"x": tune.uniform(-5, 5), "net": {"kind": tune.choice(["a", "b"])}}
    points = [{"x": x, "net": {"kind": "b"}} for x in (1.5, 1.5, -2, 0.25)]
    searcher = SparrowSearch(space, "loss", "min", points_to_evaluate=points, population=2, seed=0)
    assert [searcher.suggest(trial) for trial in "ab"] == [points[0], points[2]]
    searcher.save(str(tmp_path / "state"))
    restored = SparrowSearch(space, "loss", "min")
    restored.restore(str(tmp_path / "state"))
    assert restored.suggest("c") == points[3]
    assert restored.suggest("d") not in points
    with pytest.raises(ValueError, match="no value of the domain 'net/kind'"):
        SparrowSearch(space, points_to_evaluate=[{"x": 1}])


def test_a_point_from_elsewhere_leads_the_flock_and_is_not_suggested():
    def best_of(count, told):
        space = {name: tune.randint(0, 1000) for name in "xyz"}
        searcher = SparrowSearch(space, "gain", "max", population=4, seed=0)
        if told:
            searcher.add_evaluated_point({"x": 901, "y": 900, "z": 900}, -1.0)
        gains = []
        for trial in map(str, range(count)):
            point = searcher.suggest(trial)
            assert point != {"x": 901, "y": 900, "z": 900}
            gains.append(-sum((value - 900) ** 2 for value in point.values()))
            searcher.on_trial_complete(trial, {"gain": gains[-1]})
        twin = SparrowSearch(space, "gain", "max")
        twin.set_state(json.loads(json.dumps(searcher.get_state())))
        assert twin.suggest("next") == searcher.suggest("next")
        return max(gains)

    assert best_of(20, told=True) > best_of(20, told=False) / 4
