"""Runs a study's trials on Ray Tune."""

import tempfile
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from distsec.boosting.objective import Objective
from distsec.boosting.rows import Rows
from distsec.boosting.study import Study
from distsec.boosting.trial import Order, Trial, TrialRunner
from distsec.cluster.session import environment

SPACE = {
    "max_depth": tune.randint(4, 36),
    "num_leaves": tune.lograndint(5, 129),
    "bagging_fraction": tune.quniform(0.1, 1.0, 0.01),
    "feature_fraction": tune.quniform(0.1, 1.0, 0.01),
    "lambda_l1": tune.quniform(0.0, 1.0, 0.01),
    "lambda_l2": tune.quniform(0.0, 40.0, 0.5),
    "learning_rate": tune.quniform(0.02, 0.35, 0.01),
    "min_child_samples": tune.lograndint(2, 65),
    "class_balance": tune.quniform(0.0, 0.6, 0.05),
}
"""The paper's Table 4, widened. ``n_estimators`` is no axis: one fit scores all its values."""

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even with verbose=0.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune would swallow Ctrl-C and return as if finished.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # The journal, not Tune's pickle, resumes a run.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}
_FAILURES_IN_A_ROW = 10


def run_study(
    study: Study, searcher: Searcher, rows: Rows, *, workers: int, threads: int, seed: int
) -> None:
    """Run the trials that the study lacks, each on ``threads`` reserved CPUs."""
    if study.done:
        return
    searcher.set_search_properties("score", "max", SPACE)
    # with_parameters puts the rows in the object store once, for all workers.
    trainable = tune.with_parameters(
        _Worker, rows=rows, objective=study.objective, threads=threads, seed=seed
    )
    with environment(_TUNE_SETTINGS), tempfile.TemporaryDirectory(prefix="tune") as scratch:
        results = tune.Tuner(
            tune.with_resources(trainable, {"cpu": threads}),
            tune_config=tune.TuneConfig(
                search_alg=_StudySearcher(study, searcher),
                num_samples=-1,
                max_concurrent_trials=workers,  # Without it, one actor runs every trial.
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.trial_id,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(max_failures=1),
            ),
        ).fit()
    if not (study.done and study.scored()):
        cause = results.errors[-1] if results.errors else None
        raise RuntimeError(f"The trials keep failing: {cause}") from cause


class _Worker(tune.Trainable):
    """An actor that bins the rows once and then runs trial after trial."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], rows: Rows, objective: Objective, threads: int, seed: int
    ) -> None:
        self._runner = TrialRunner(rows, objective, threads=threads, seed=seed)

    def step(self) -> dict[str, Any]:
        trial = self._runner.run(Order.model_validate_json(self.config["order"]))
        return {"done": True, "trial": trial.model_dump_json()}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


class _StudySearcher(Searcher):
    """Shows any searcher the results in trial order, and passes over trials already finished."""

    def __init__(self, study: Study, searcher: Searcher) -> None:
        super().__init__()
        self._study, self._inner = study, searcher
        self._asked = self._told = self._failures = 0
        self._running: dict[str, Order] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its configuration for a restore that is never used.

    def set_search_properties(self, *arguments: Any, **spec: Any) -> bool:
        return True

    def suggest(self, trial_id: str) -> Any:
        study = self._study
        while study.allows(self._asked) and self._failures < _FAILURES_IN_A_ROW:
            number = self._asked
            while self._told < number - study.lag:
                if (trial := study.trials.get(self._told)) is None:
                    return None
                result = {"score": study.score(trial)} if trial.outcomes else None
                self._inner.on_trial_complete(str(self._told), result, error=result is None)
                self._told += 1
            params = self._inner.suggest(str(number))
            if not isinstance(params, dict):
                return params
            self._asked += 1
            if number not in study.trials:
                self._running[trial_id] = study.order(number, params)
                return {"order": self._running[trial_id].model_dump_json()}
        return Searcher.FINISHED

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        order = self._running.pop(trial_id)
        if error or not result:
            self._failures += 1
            self._study.add(Trial(number=order.number, params=order.params, status="failed"))
        else:
            self._failures = 0
            self._study.add(Trial.model_validate_json(result["trial"]))

    def save(self, checkpoint_path: str) -> None:
        """The journal holds all that there is to save."""
