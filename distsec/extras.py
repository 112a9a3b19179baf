"""Says how to install what only some commands need."""

from importlib.util import find_spec

from distsec.errors import InputError


def require_deep(subject: str) -> None:
    if not all(map(find_spec, ("torch", "opacus", "safetensors", "cryptography"))):
        raise InputError(
            f"{subject} needs PyTorch and Opacus. In distsec's source folder, install them with "
            "`pip install '.[deep]'`."
        )
