"""The part of ``tune`` that runs on Ray: features, trials and finalists, kept in the journal."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from distsec.cluster.capacity import WorkerSpec, plan_trial_workers
from distsec.cluster.executor import Executor
from distsec.cluster.fit_capacity import FitCapacity
from distsec.cluster.ray_executor import RayExecutor
from distsec.cluster.session import ray_session
from distsec.commands.tune.development import Sample
from distsec.commands.tune.final_model import FinalModel, Finisher
from distsec.commands.tune.journal import record_sample, search_settings, select_once
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import Prepared
from distsec.commands.tune.steering import Steering
from distsec.commands.tune.time_limit import TimeLimit
from distsec.core.progress import Progress
from distsec.core.runs.journal import Journal
from distsec.core.runs.run import Run
from distsec.data.schema import Schema
from distsec.data.splits import VALIDATION
from distsec.methods.boosting.alarms import limit_false_alarms
from distsec.methods.boosting.easy_row_sampling import sample_easy_rows
from distsec.methods.boosting.feature_map import FeatureMap
from distsec.methods.boosting.finalists import Winner, ranked_finalists
from distsec.methods.boosting.leakage import ColumnScore, one_column_scores
from distsec.methods.boosting.objective import Noise, Objective
from distsec.methods.boosting.rows import Rows
from distsec.methods.boosting.selection import Selection, select_features
from distsec.methods.boosting.spaces import ParameterSpace
from distsec.methods.boosting.study import Stopping, Study, TrialBudget
from distsec.methods.boosting.trial import Trial
from distsec.scoring.model import summarise_training_rows

_MANY_TRIALS = 10**6
_FIRST_MOVES = 4
"""A search stops by itself only when each bird has started, and so many moves have been tried."""


@dataclass(frozen=True)
class SearchResult:
    """The chosen features, the trials and the final model."""

    selection: Selection
    one_column: list[ColumnScore]
    study: Study
    trial_rows: int
    final: FinalModel
    winner: Winner
    """The final model with any limit on false alarms."""
    workers: int
    summary: Any
    """The handle of the drift reference and the typical row."""


@contextmanager
def trial_workers(run: Run, options: TuneOptions) -> Iterator[tuple[Executor, WorkerSpec]]:
    """Use Ray for a block, and plan the workers."""
    with ray_session(options.address, log_file=run.folder.ray_log):
        worker_spec = plan_trial_workers(options.workers, options.cpus_per_trial, options.wait)
        yield RayExecutor(options.cpus_per_trial), worker_spec


def run_search(
    run: Run,
    prepared: Prepared,
    options: TuneOptions,
    steering: Steering,
    workers: tuple[Executor, WorkerSpec],
    progress: Progress,
    began: float,
) -> SearchResult:
    """Choose features, run the trials, and fit the best of them. The rows stay in the tasks."""
    executor, worker_spec = workers
    objective = Objective(options.objective)
    names = prepared.inputs.names
    benign = prepared.benign_index
    seed = options.seed
    journal = run.folder.journal()
    record_sample(journal, prepared)
    finished = [Trial.model_validate(entry) for entry in journal.entries("trial")]
    start_up = time.monotonic() - began
    began -= max((trial.ended for trial in finished), default=0.0)
    seconds = 60 * options.minutes if options.minutes else math.inf
    time_limit = TimeLimit(seconds, began, start_up, worker_spec.workers)

    progress.stage("Choosing features")
    sample = executor.share(prepared.sample)
    rows, pilot = executor.submit_many(2, _trial_rows, sample, seed)
    leakage_check = executor.submit(_check_leakage, sample, names, benign, seed)
    summary = executor.submit(_summarise, sample, prepared.inputs, benign)
    is_large = prepared.sample.share < 1
    mode = options.features
    # Fewer columns help where rows are few, and what suits a sample would hold all rows back.
    if mode == "auto" and (is_large or not time_limit.allows_feature_choice()):
        mode = "all"
    selection = select_once(
        journal, lambda: select_features(rows, names, mode, objective, executor, seed)
    )
    features = selection.chosen
    rows, judged = executor.submit_many(2, _with_features, features, rows, sample)
    # Fetched, since the trials hold every CPU, and no task could make lost rows again.
    trial_rows = executor.get(rows)
    one_column = executor.get(leakage_check)

    progress.stage("Searching")
    drawn = prepared.sample.drawn()
    noise = Noise.of(np.bincount(drawn.y[drawn.part == VALIDATION]))
    lag, starts = search_settings(journal, steering, worker_spec.workers)
    budget = _trial_budget(options, steering, time_limit, noise, is_large)
    study = _open_study(journal, objective, budget, lag, finished, progress)
    run_trials(study, trial_rows, options, worker_spec, steering.space, starts)

    finisher = Finisher(
        development=prepared.development,
        sample=prepared.sample,
        judged=judged,
        trial_rows=rows,
        pilot=pilot,
        features=features,
        objective=objective,
        limits=steering.limits,
        time_limit=time_limit,
        executor=executor,
        find_capacity=lambda: FitCapacity.of(worker_spec, options.memory and options.memory * 1e9),
        seed=seed,
        progress=progress,
    )
    finalists = ranked_finalists(study, noise)
    final = finisher.in_rungs(finalists) if is_large else finisher.on_all_rows(finalists[0])
    winner = final.winner
    if options.max_false_alarms is not None and benign is not None:
        winner = limit_false_alarms(winner, prepared.sample.rows, benign, options.max_false_alarms)
    return SearchResult(
        selection, one_column, study, len(trial_rows), final, winner, worker_spec.workers, summary
    )


def _trial_rows(sample: Sample, seed: int) -> tuple[Rows, Any]:
    return sample_easy_rows(sample.for_trials(), seed)


def _check_leakage(
    sample: Sample, names: list[str], benign: int | None, seed: int
) -> list[ColumnScore]:
    return one_column_scores(sample.for_trials(), names, benign, seed)


def _summarise(sample: Sample, inputs: Schema, benign: int | None) -> Any:
    rows = sample.drawn()
    is_held_out = rows.part == VALIDATION
    return summarise_training_rows(inputs, rows.x, rows.y, rows.weight, is_held_out, benign)


def _with_features(features: FeatureMap, trial_rows: Rows, sample: Sample) -> list[Rows]:
    return [features.transform(trial_rows), features.transform(sample.rows)]


def _trial_budget(
    options: TuneOptions, steering: Steering, time_limit: TimeLimit, noise: Noise, is_large: bool
) -> TrialBudget:
    def reserve(study: Study) -> float:
        winner = ranked_finalists(study, noise)[0] if study.scored() else None
        return time_limit.reserve(winner, is_large=is_large)

    trials = options.trial_limit
    if steering.size < (trials or _MANY_TRIALS):
        trials = steering.size
    # On large data all trials cost less than the final fit, which weak parameters would waste.
    may_stop = not (options.trials or options.minutes or is_large)
    return TrialBudget(
        trials,
        time_limit.seconds if options.minutes else None,
        time_limit.began,
        steering.limits,
        Stopping(noise, options.population + _FIRST_MOVES) if may_stop else None,
        reserve,
    )


def _open_study(
    journal: Journal,
    objective: Objective,
    budget: TrialBudget,
    lag: int,
    finished: list[Trial],
    progress: Progress,
) -> Study:
    """Make a study that starts from the journal's trials, and adds each new one to it."""
    if finished:
        progress.say(f"Resuming after {len(finished)} finished trials.")
    total = None if budget.stopping else budget.trials

    def show_progress() -> None:
        best = ""
        if ranking := study.ranking():
            _, outcome = ranking[0]
            best = f"best: macro-F1 {outcome.macro_f1:.4f}, accuracy {outcome.accuracy:.4f}"
        progress.count("Trial", len(study.trials), total, best)

    def record(trial: Trial) -> None:
        journal.append("trial", trial.model_dump(mode="json"))
        show_progress()

    study = Study(objective, budget, lag=lag, finished=finished, on_trial=record)
    show_progress()
    return study


def run_trials(
    study: Study,
    rows: Rows,
    options: TuneOptions,
    worker_spec: WorkerSpec,
    space: ParameterSpace,
    starts: Sequence[dict[str, Any]] = (),
) -> None:
    """Run the study's remaining trials on Ray Tune, with the searcher that the options name."""
    # Imported late, so that input which can be refused is refused without loading Ray.
    from distsec.methods.boosting.tune_trials import run_study
    from distsec.methods.search.tune_searcher import SparrowSearch

    searcher: Any
    if options.searcher == "tpe":
        import optuna
        from ray.tune.search.optuna import OptunaSearch

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        searcher = OptunaSearch(seed=options.seed, points_to_evaluate=list(starts))
    else:
        searcher = SparrowSearch(
            points_to_evaluate=starts,
            variant=options.searcher,
            population=options.population,
            chaos=options.chaos,
            firefly=options.firefly,
            seed=options.seed,
        )
    run_study(study, searcher, space, rows, worker_spec, options.seed, options.callbacks)
