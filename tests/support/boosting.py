"""Rows for the tests of boosting, and a way to tune without starting Ray."""

from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest

from distsec.methods.boosting.rows import Rows


def rows_of(x, y, categories=None):
    """Rows of weight 1, which go to four folds in turn."""
    categories = categories or [0] * x.shape[1]
    return Rows(x, y, np.ones(len(y)), np.arange(len(y)) % 4, categories, int(y.max()) + 1)


def imbalanced_rows(classes=3, count=6000):
    """Overlapping classes with 90%, 2% and 8% of the rows."""
    rng = np.random.default_rng(0)
    shares = np.array([0.9, 0.02, 0.08][:classes])
    y = rng.choice(classes, count, p=shares / shares.sum())
    return rows_of(rng.normal(size=(count, 3)) + 1.6 * np.eye(3)[y], y)


@contextmanager
def tuning_in_this_thread():
    """Make ``tune``, ``demo`` and ``reproduce`` run their tasks and trials without Ray.

    That saves the seconds in which Tune starts its actors. A test of ``tune`` checks that the
    model is the same.
    """
    from distsec.cluster.capacity import WorkerSpec
    from distsec.cluster.executor import Executor
    from distsec.cluster.fit_capacity import FitCapacity

    with pytest.MonkeyPatch.context() as patch:
        for module in ("distsec.commands.tune.search", "distsec.commands.reproduce.run"):
            patch.setattr(f"{module}.ray_session", lambda *_, **__: nullcontext())
            patch.setattr(f"{module}.RayExecutor", lambda *_: Executor())
            patch.setattr(
                f"{module}.plan_trial_workers", lambda n, cpus, _: WorkerSpec(n or 1, cpus)
            )
        patch.setattr(FitCapacity, "of", lambda _, size: FitCapacity(node_bytes=size or np.inf))
        patch.setattr("distsec.methods.boosting.tune_trials.run_study", _run_study)
        yield


def shorten_final_fits(monkeypatch):
    """Give the finalists only the rounds of their trials, which is a third of the trees."""
    monkeypatch.setattr("distsec.commands.tune.time_limit.ROUNDS_FACTOR", 1)


def skip_tune_report(monkeypatch):
    """Save the second that ``tune`` takes to draw a report that the test does not read."""
    monkeypatch.setattr("distsec.commands.tune.report.render", lambda result: "")


def _run_study(study, searcher, space, rows, worker_spec, seed, callbacks):
    from distsec.methods.boosting.trial import TrialRunner, TrialSpec
    from distsec.methods.boosting.tune_trials import StudySearcher

    runner = TrialRunner(rows, study.objective, threads=worker_spec.cpus, seed=seed)
    searcher = StudySearcher(study, searcher, space)
    while isinstance(config := searcher.suggest("trial"), dict):
        trial = runner.run(TrialSpec.model_validate_json(config["spec"]))
        searcher.on_trial_result("trial", {"trial": trial.model_dump_json()})


def interrupt(run, entries):
    """Make a finished run look as if it was killed after so many entries of its journal."""
    (run / "run.json").unlink()
    journal = run / "journal.jsonl"
    kept = "".join(journal.read_text().splitlines(keepends=True)[:entries])
    journal.write_text(kept)
    return kept


def model_files(result):
    """The content of each file in a result's model folder."""
    return {file.name: file.read_bytes() for file in Path(result["model"]).iterdir()}
