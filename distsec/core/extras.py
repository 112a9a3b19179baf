"""Checks for the optional dependencies, and says how to install them."""

from importlib.util import find_spec

from distsec.core.errors import InputError

_EXTRAS = {
    "deep": ("PyTorch and Opacus", ("torch", "opacus", "safetensors", "cryptography")),
    "mlflow": ("MLflow", ("mlflow", "sqlalchemy", "alembic")),
    "tpe": ("Optuna", ("optuna",)),
}


def require_extra(extra: str, needed_by: str) -> None:
    """Refuse to go on unless an extra is installed. ``needed_by`` begins the message."""
    libraries, modules = _EXTRAS[extra]
    if not all(map(find_spec, modules)):
        raise InputError(
            f"{needed_by} needs {libraries}. In distsec's source folder, run "
            f"`pip install '.[{extra}]'`."
        )
