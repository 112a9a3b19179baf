"""Writes what is made from the command declarations: the option reference and the type stub.

Run it with ``make generate``. A test fails while either file is out of date.
"""

import inspect
import re
import subprocess
import sys
import textwrap
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import click

import distsec
from distsec.cli.parser import DeclaredCommand, RegistryGroup
from distsec.core.registry import COMMANDS

ROOT = Path(__file__).parents[1]
_REFERENCE_INTRODUCTION = """\
# Option reference

<!-- Written by `make generate` from the commands' options models. Edit those. -->

Every option has one name. `--blank-class Normal` on the command line is `blank_class="Normal"` in
[Python](python.md) and `blank_class: Normal` in a [job file](jobs.md). An option that takes a list,
such as `--drop`, may be repeated. Every command takes `--json`, and then prints one JSON document.
"""
_STUB_INTRODUCTION = """\
# Written by `make generate` from the commands' declarations. Edit those.
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from threading import Event
from typing import Any, Literal, TypeAlias

import pandas as pd
import pyarrow as pa

from distsec.core.errors import InputError as InputError
from distsec.core.options import PathLike
from distsec.core.progress import Progress
from distsec.models.kind import Model
"""
_STUB_NAMES = """
Table: TypeAlias = pd.DataFrame | pa.Table
__version__: str
"""


def option_reference() -> str:
    """The text of docs/options.md."""
    sections = [_REFERENCE_INTRODUCTION]
    for words, command in _commands(RegistryGroup("distsec"), []):
        context = click.Context(command)
        usage = " ".join(["distsec", *words, *command.collect_usage_pieces(context)])
        lines = [f"## {' '.join(words)}", "", str(command.help), "", f"```\n{usage}\n```"]
        for heading, rows in command.help_sections(context).items():
            lines += ["", f"| {heading} | |", "|---|---|"]
            lines += [_row(*row) for row in rows if row[0] not in ("--json", "--help")]
        sections.append(
            re.sub(r"\n\n\| \w+ \| \|\n\|---\|---\|(?=\n\n|$)", "", "\n".join(lines)) + "\n"
        )
    return "\n".join(sections)


def _commands(group: RegistryGroup, words: list[str]) -> list[tuple[list[str], DeclaredCommand]]:
    context = click.Context(group)
    found = []
    for name in group.list_commands(context):
        command: Any = group.get_command(context, name)
        if isinstance(command, RegistryGroup):
            found += _commands(command, [*words, name])
        else:
            found.append(([*words, name], command))
    return found


def _row(usage: str, text: str) -> str:
    usage = usage.replace("|", r"\|")
    text = re.sub(r"(?<![\w`])--[a-z-]+", r"`\g<0>`", text)
    return f"| `{usage}` | {text} |"


def type_stub() -> str:
    """The text of distsec/__init__.pyi, from which editors and type checkers learn the options."""
    imports = []
    functions = []
    for name in distsec.__all__:
        value = getattr(distsec, name)
        if name not in COMMANDS:
            imports.append(f"from {value.__module__} import {name} as {name}")
            continue
        command = COMMANDS[name].load()
        results = import_module(f"{command.package}.result")  # ``run`` may import it only later.
        run = inspect.unwrap(command.function(command.run))
        result = get_type_hints(run, localns=vars(results))["return"]
        # The rest of a union is for special cases, and should not make its usual keys an error.
        others = " | Any" if isinstance(result, UnionType) or get_origin(result) is Union else ""
        if others or command.mode != "result":
            result = get_args(result)[0]
        returned = result.__name__ if result.__module__.startswith("distsec") else "dict[str, Any]"
        if result.__module__.startswith("distsec"):
            imports.append(f"from {result.__module__} import {returned}")
        wrappers = {"stream": "Generator[{}]", "service": "AbstractContextManager[{}]"}
        returned = wrappers.get(command.mode, "{}").format(returned + others)
        docstring = textwrap.indent(f'"""{value.__doc__}\n"""', "    ")
        functions.append(f"def {name}{inspect.signature(value)} -> {returned}:\n{docstring}\n")
    names = f"__all__ = {sorted(distsec.__all__)!r}\n"
    source = "\n".join([_STUB_INTRODUCTION, *imports, _STUB_NAMES, names, *functions])
    source = _ruff(source, "check", "--fix-only", "--select", "I,F401")
    return _ruff(source, "format")


def _ruff(source: str, *arguments: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--stdin-filename", "distsec/__init__.pyi"]
    done = subprocess.run(
        command, input=source, capture_output=True, text=True, check=True, cwd=ROOT
    )
    return done.stdout


GENERATED = {"docs/options.md": option_reference, "distsec/__init__.pyi": type_stub}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        (ROOT / path).write_text(make())
