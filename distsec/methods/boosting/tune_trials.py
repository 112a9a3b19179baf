"""Runs a study's trials on Ray Tune."""

import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from distsec.cluster.capacity import WorkerSpec
from distsec.cluster.nodes import node_selector, this_node_name
from distsec.cluster.session import set_environment
from distsec.methods.boosting.objective import Objective, best_accuracy
from distsec.methods.boosting.rows import Rows
from distsec.methods.boosting.spaces import Axis, ParameterSpace, Values
from distsec.methods.boosting.study import Study
from distsec.methods.boosting.trial import Trial, TrialRunner, TrialSpec

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even with verbose=0.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune would swallow Ctrl-C and return as if finished.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # The journal, not Tune's pickle, resumes a run.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}
_MAX_FAILURES_IN_A_ROW = 4
_MAX_ATTEMPTS = 3
_MAX_WAIT_SECONDS = 30.0
_POLL_SECONDS = 0.05


def run_study(
    study: Study,
    searcher: Searcher,
    space: ParameterSpace,
    rows: Rows,
    worker_spec: WorkerSpec,
    seed: int,
    callbacks: Sequence[tune.Callback] = (),
) -> None:
    """Run the trials that the study lacks."""
    if study.done:
        return
    study_searcher = StudySearcher(study, searcher, space)
    # with_parameters puts the rows in the object store once, for all workers.
    trainable = tune.with_parameters(
        _Worker, rows=rows, objective=study.objective, threads=worker_spec.cpus, seed=seed
    )
    resources = tune.PlacementGroupFactory(
        [{"CPU": worker_spec.cpus}], bundle_label_selector=[node_selector(worker_spec.nodes)]
    )
    with set_environment(_TUNE_SETTINGS), tempfile.TemporaryDirectory(prefix="tune") as scratch:
        results = tune.Tuner(
            tune.with_resources(trainable, resources),
            tune_config=tune.TuneConfig(
                search_alg=study_searcher,
                scheduler=_KeepWorkers(study_searcher),
                num_samples=-1,
                max_concurrent_trials=worker_spec.workers,  # Or one actor runs every trial.
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.trial_id,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=list(callbacks),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if not (study.done and study.scored()):
        cause = results.errors[-1] if results.errors else None
        raise RuntimeError(f"The trials keep failing: {cause}") from cause


def domain_of(axis: Axis | Values) -> Any:
    """Return the Tune domain from which an axis's numbers are drawn."""
    if isinstance(axis, Values):
        return tune.randint(0, axis.steps + 1)
    if axis.log_offset:
        return tune.lograndint(axis.log_offset, axis.log_offset + axis.steps + 1)
    if axis.step == 1:
        return tune.randint(int(axis.first), int(axis.last) + 1)
    return tune.quniform(axis.first, axis.last, axis.step)


class _Worker(tune.Trainable):
    """An actor that bins the rows once and then runs trial after trial."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], rows: Rows, objective: Objective, threads: int, seed: int
    ) -> None:
        self._runner = TrialRunner(rows, objective, threads=threads, seed=seed)
        self._objective = objective
        self._result: dict[str, Any] | None = None

    def step(self) -> dict[str, Any]:
        """The first step runs the trial. Any others repeat its result until Tune ends it."""
        if self._result is None:
            trial = self._runner.run(TrialSpec.model_validate_json(self.config["spec"]))
            trial = trial.model_copy(update={"node": this_node_name()})
            best = self._objective.best(trial.outcomes, best_accuracy(trial.outcomes))
            self._result = {"trial": trial.model_dump_json(), **best._asdict()}
        else:
            time.sleep(_POLL_SECONDS)
        return dict(self._result)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._result = None
        return True


class _KeepWorkers(FIFOScheduler):
    """Ends a trial at its first result, unless freeing its actor would cost the run a worker.

    Tune kills a free actor that no trial is ready for. It also gives a waiting trial to the first
    free actor and kills the one that was starting for it, so that short trials would all run on
    one. The wait for that is limited over the whole run: on a busy cluster no others may come.
    """

    def __init__(self, searcher: "StudySearcher") -> None:
        super().__init__()
        self._searcher = searcher
        self._waited = 0.0

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        self._searcher.on_trial_result(trial.trial_id, result)  # Tune would tell it only later.
        statuses = Counter(other.status for other in tune_controller.get_live_trials())
        if statuses[trial.PENDING]:
            self._waited += _POLL_SECONDS / max(statuses[trial.RUNNING], 1)
            return self.CONTINUE if self._waited < _MAX_WAIT_SECONDS else self.STOP
        return self.CONTINUE if self._searcher.is_waiting() else self.STOP


class StudySearcher(Searcher):
    """Shows any searcher the results in trial order, and skips trials that have finished.

    It also runs a failed trial again, which Tune does not if the actor died between two trials.
    """

    def __init__(self, study: Study, searcher: Searcher, space: ParameterSpace) -> None:
        super().__init__()
        domains = {name: domain_of(axis) for name, axis in space.items()}
        searcher.set_search_properties("score", "max", domains)
        self._study = study
        self._inner = searcher
        self._space = space
        self._asked = self._told = self._failures = 0
        self._running: dict[str, TrialSpec] = {}
        self._retries: list[TrialSpec] = []
        self._attempts: Counter[int] = Counter()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its configuration for a restore that is never used.

    def set_search_properties(self, *arguments: Any, **spec: Any) -> bool:
        """Ignore the Tuner's settings, since the inner searcher has its own."""
        return True

    def suggest(self, trial_id: str) -> Any:
        """Return the next trial's configuration, or None if it must wait for a result."""
        study = self._study
        if self._retries:
            return self._start(trial_id, self._retries.pop())
        while study.allows(self._asked) and self._failures < _MAX_FAILURES_IN_A_ROW:
            number = self._asked
            while self._told < number - study.lag:
                trial = study.trials.get(self._told)
                if trial is None:
                    return None
                result = {"score": study.score(trial)} if trial.outcomes else None
                self._inner.on_trial_complete(str(self._told), result, error=result is None)
                self._told += 1
            params = self._inner.suggest(str(number))
            if not isinstance(params, dict):
                return params
            self._asked += 1
            if number not in study.trials:
                params = {name: self._space[name].value(drawn) for name, drawn in params.items()}
                return self._start(trial_id, study.plan_trial(number, params))
        return None if self._running else Searcher.FINISHED  # After FINISHED, Tune asks no more.

    def is_waiting(self) -> bool:
        """Whether the next trial cannot be planned until one that is running ends."""
        oldest = min((spec.number for spec in self._running.values()), default=self._asked)
        return not self._retries and oldest < self._asked - self._study.lag

    def _start(self, trial_id: str, spec: TrialSpec) -> dict[str, Any]:
        self._running[trial_id] = spec
        self._attempts[spec.number] += 1
        return {**spec.params, "spec": spec.model_dump_json()}  # Callbacks see the parameters.

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Add a trial to the study, the first time that it reports."""
        if self._running.pop(trial_id, None):
            self._failures = 0
            self._study.add(Trial.model_validate_json(result["trial"]))

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Record a trial's result or, if it failed, queue it for another attempt."""
        if result and not error:
            self.on_trial_result(trial_id, result)
        elif spec := self._running.pop(trial_id, None):
            if self._attempts[spec.number] < _MAX_ATTEMPTS:
                self._retries.append(spec)
                return
            self._failures += 1
            self._study.add(Trial(number=spec.number, params=spec.params, status="failed"))

    def save(self, checkpoint_path: str) -> None:
        """Do nothing: the journal holds all that there is to save."""
