"""Imports MLflow so that it sends nothing, except to the store that the user names."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from distsec.cluster.session import set_environment
from distsec.core.extras import require_extra

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",  # Read at import, and again before each event.
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",  # It calls a local copy a download.
    # Or it would copy the project files of the current folder into a model.
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_LOG_UV_FILES": "false",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
}


@contextmanager
def using_mlflow() -> Iterator[ModuleType]:
    """Give the ``mlflow`` module, with its telemetry off for the length of a block."""
    require_extra("mlflow", "This")
    with set_environment(_SETTINGS):
        import mlflow

        yield mlflow
