"""Logs a finished run to an MLflow store."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distsec.core.errors import InputError
from distsec.core.runs.contents import read_config
from distsec.core.spelling import spell
from distsec.core.storage import Location
from distsec.core.text import last_line
from distsec.core.uris import is_uri
from distsec.models.folder import read_model
from distsec.tracking.mlflow_import import using_mlflow
from distsec.tracking.mlflow_model import save_mlflow_model

_DEFAULT_EXPERIMENT = "distsec"
_SQLITE = "sqlite:///"
_FIGURES = ("test", "validation", "cross_validation")
_TRIAL_FIGURES = ("accuracy", "macro_f1", "score", "seconds", "n_estimators")
_LONGEST_PARAMETER = 6000


def require_store(uri: str) -> None:
    """Refuse a store that cannot be used, before any work is done."""
    with _experiment(uri, f"Correct {spell('track')}."):
        pass


def log_run(uri: str, folder: Location, result: Mapping[str, Any]) -> str:
    """Log a run folder, and return MLflow's id of the run.

    Of a private run, only what its model folder holds is logged.
    """
    manifest, _ = read_model(folder)
    config = read_config(folder)
    is_private = manifest.privacy or config.get("confidential")
    fix = f"{folder} is complete. To log it, repeat the command with {spell('resume', True)}."
    with _experiment(uri, fix) as (client, experiment):
        name = manifest.version if is_private else folder.name
        tags = {"distsec.model_version": manifest.version}
        with _new_run(client, experiment, name, tags) as run_id:
            if manifest.privacy:
                _log(client, run_id, manifest.privacy.model_dump(), {})
            if not is_private:
                _log(client, run_id, config["options"], _figures(result))
                _log_trials(client, experiment, run_id, result.get("history", []))
                _log_reports(client, run_id, folder)
            with tempfile.TemporaryDirectory(prefix="distsec") as scratch:
                save_mlflow_model(folder, Path(scratch) / "model")
                client.log_artifacts(run_id, scratch)
    return run_id


@contextmanager
def _experiment(uri: str, fix: str) -> Iterator[tuple[Any, str]]:
    """Give a client and the id of the experiment. A failure of the store ends with ``fix``."""
    store, artifacts = _store_and_artifacts(uri)
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _DEFAULT_EXPERIMENT
    with using_mlflow() as mlflow:
        from sqlalchemy.exc import SQLAlchemyError

        try:
            client = mlflow.MlflowClient(store, store)
            found = client.get_experiment_by_name(name)
            if found and found.lifecycle_stage == "deleted":
                raise InputError(
                    f"The experiment {name!r} at {uri} is deleted. Restore it in MLflow, or name "
                    "another in MLFLOW_EXPERIMENT_NAME."
                )
            yield (
                client,
                found.experiment_id if found else client.create_experiment(name, artifacts),
            )
        except (mlflow.MlflowException, SQLAlchemyError, OSError, ImportError) as error:
            raise InputError(f"Cannot log to MLflow at {uri}: {last_line(error)}. {fix}") from error


def _store_and_artifacts(uri: str) -> tuple[str, str | None]:
    """A folder gets a SQLite file. Its artifacts lie beside it, and not in the current folder."""
    if uri.startswith(_SQLITE):
        database = Path(uri.removeprefix(_SQLITE)).resolve()
    elif uri.startswith("file://") or not (is_uri(uri) or uri == "databricks"):
        database = Path(Location.of(uri).path).resolve() / "mlflow.db"
    else:
        return uri, None
    return f"{_SQLITE}{database}", (database.parent / "mlartifacts").as_uri()


@contextmanager
def _new_run(client: Any, experiment: str, name: str, tags: Mapping[str, str]) -> Iterator[str]:
    run_id = client.create_run(experiment, tags=tags, run_name=name).info.run_id
    status = "FAILED"
    try:
        yield run_id
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)


def _log(client: Any, run_id: str, params: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
    from mlflow.entities import Metric, Param

    now = int(1000 * time.time())
    client.log_batch(
        run_id,
        [Metric(name, value, now, 0) for name, value in metrics.items()],
        [
            Param(name, str(value)[:_LONGEST_PARAMETER])
            for name, value in params.items()
            if value is not None
        ],
    )


def _figures(result: Mapping[str, Any]) -> dict[str, float]:
    """The overall figures. Those by class are in the report, since a name may be no valid key."""
    figures = {
        f"{part}_{name}": value
        for part in _FIGURES
        for name, value in result.get(part, {}).items()
        if isinstance(value, int | float)
    }
    seconds = result["seconds"]
    return {**figures, "seconds": seconds["total"] if isinstance(seconds, dict) else seconds}


def _log_trials(client: Any, experiment: str, parent: str, history: list[dict[str, Any]]) -> None:
    for trial in history:
        tags = {"mlflow.parentRunId": parent, "status": trial["status"]}
        with _new_run(client, experiment, f"trial {trial['number'] + 1}", tags) as run_id:
            _log(client, run_id, trial["params"], {name: trial[name] for name in _TRIAL_FIGURES})


def _log_reports(client: Any, run_id: str, folder: Location) -> None:
    for name in ("report.html", "metrics.json"):
        client.log_text(run_id, (folder / name).read_bytes().decode(), name)
