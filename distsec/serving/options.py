"""The options of ``distsec serve``."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from distsec.errors import InputError
from distsec.workflows.options import Options, Uri

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_MOST_REPLICAS = 256


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a model. Use up to 64 letters, digits, '_', '.' and '-', "
            "beginning with a letter or digit."
        )
    return name


def parse_models(given: Any) -> dict[str, str]:
    """A mapping, or ``NAME=MODEL`` words, as names and folders."""
    if isinstance(given, Mapping):
        given = [f"{check_name(name)}={os.fspath(folder)}" for name, folder in given.items()]
    models: dict[str, str] = {}
    for word in [given] if isinstance(given, str | os.PathLike) else given:
        name, _, folder = os.fspath(word).partition("=")
        if not folder:
            raise InputError(f"{str(word)!r} is not NAME=MODEL. Write it as in flows=runs/first.")
        if check_name(name) in models:
            raise InputError(f"The name {name!r} is given twice. Give each model its own.")
        models[name] = folder
    if not models:
        raise InputError("Name at least one model, as in flows=runs/first.")
    return models


def _replicas(value: Any) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= _MOST_REPLICAS:
        raise ValueError(f"it should be a number from 1 to {_MOST_REPLICAS}, or a range as in 1-4")
    return int(match[1]), int(match[2] or match[1])


class ServeOptions(Options):
    host: Annotated[str, Field(min_length=1)] | None = None
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    replicas: Annotated[tuple[int, int], BeforeValidator(_replicas)] = (1, 1)
    api_key_file: Uri | None = None
    address: str | None = None
    detach: bool = False
    watch: bool = True
    log: Uri | None = None
