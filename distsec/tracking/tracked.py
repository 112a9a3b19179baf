"""Runs a command that has the option ``track``."""

from collections.abc import Callable
from typing import Any, TypeVar

from distsec.core.progress import Progress
from distsec.core.storage import Location
from distsec.tracking.mlflow_runs import log_run, require_store

Result = TypeVar("Result", bound=Any)


def tracked(options: Any, progress: Progress, run: Callable[[], Result]) -> Result:
    """Return the result of ``run``. With ``track``, log its folder, and add the ``mlflow_run``."""
    if not options.track:
        return run()
    require_store(options.track)
    result = run()
    progress.stage("Logging to MLflow")
    result["mlflow_run"] = log_run(options.track, Location.of(options.out), result)
    progress.say(f"Logged as the MLflow run {result['mlflow_run']}.")
    return result
