"""A run's ``config.json``: its options, inputs and versions, and whether a run may resume it."""

import json
import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from distsec.core.errors import InputError
from distsec.core.spelling import spell
from distsec.core.storage import to_json

_LIBRARIES = ("distsec", "ray", "lightgbm", "numpy", "pyarrow", "scikit-learn", "numba")
_MAY_CHANGE_ON_RESUME = {
    *("data", "test", "out", "resume", "overwrite", "address", "wait", "track"),
    *("threats", "levels", "benign"),
}
_DEFAULTS_OF_LATER_OPTIONS = {
    "weak": False,
    "replicas": [1, 2],
    "requests": 500,
    "request_rows": 1000,
}
"""Format 1 does not record these."""
_LINK_HEADER_OF_FORMAT_1 = 14
"""Format 1 recorded this where the user gave no link header."""


def library_versions(others: Sequence[str]) -> dict[str, str]:
    """The versions of Python, of the libraries that every run uses, and of any ``others``."""
    versions = {"python": platform.python_version()}
    for name in (*_LIBRARIES, *others):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def require_same_run(
    root: object,
    recorded: Mapping[str, Any],
    options: Mapping[str, Any],
    inputs: Sequence[Mapping[str, Any]],
    may_change: Iterable[str],
) -> None:
    """Refuse to resume the run in ``root`` with other data or options than it ``recorded``."""
    start_again = f"start again with {spell('overwrite', True)}"
    is_same = list(map(_content, recorded["inputs"])) == list(map(_content, inputs))
    # A file that moved from the data to the test would have been trained on.
    if not is_same or len(recorded["options"]["data"]) != len(options["data"]):
        raise InputError(
            f"Cannot resume {root}: the data is not what the run began with. Give the same files, "
            f"or {start_again}."
        )
    earlier = _DEFAULTS_OF_LATER_OPTIONS | dict(recorded["options"])
    was_default = earlier.get("link_header") == _LINK_HEADER_OF_FORMAT_1
    if "format_version" not in recorded and was_default and options.get("link_header") is None:
        earlier["link_header"] = None
    free = _MAY_CHANGE_ON_RESUME.union(may_change)
    for name, value in options.items():
        if name not in free and earlier.get(name) != json.loads(to_json(value)):
            raise InputError(
                f"Cannot resume {root}: it began with {_setting(name, earlier.get(name))}, not "
                f"{_setting(name, value)}. Repeat the first command's options, or {start_again}."
            )


def _content(file: Mapping[str, Any]) -> tuple[str, Mapping[str, str]]:
    return file["sha256"], file.get("folder_cells", {})


def _setting(name: str, value: Any) -> str:
    is_unset = value is None or value is False or value == []
    return f"no {spell(name)}" if is_unset else spell(name, value)
