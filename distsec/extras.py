"""Says how to install what only some commands need."""

from importlib.util import find_spec

from distsec.errors import InputError


def require_deep(subject: str) -> None:
    _require(
        subject, "PyTorch and Opacus", "deep", "torch", "opacus", "safetensors", "cryptography"
    )


def require_tpe() -> None:
    _require("--searcher tpe", "Optuna", "tpe", "optuna")


def _require(subject: str, needed: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            f"{subject} needs {needed}. In distsec's source folder, run `pip install '.[{extra}]'`."
        )
