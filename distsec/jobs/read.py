"""Reads a job file, checks it, and finds its local inputs."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from distsec.core.errors import InputError, OptionError
from distsec.core.option_types import ANY_CASE, ON_COMMAND_LINE, JobFileOptions
from distsec.core.options import Input, NotInJobs, Options, PathLike
from distsec.core.registry import COMMANDS
from distsec.core.spelling import Spelling, current_spelling, spell, spelled_as
from distsec.core.storage import Location, expand
from distsec.core.text import did_you_mean
from distsec.core.uris import is_uri
from distsec.io.names import folded_name
from distsec.io.yaml_document import Document, parse, read_document
from distsec.jobs.generated import MODEL_KEYS, SyntheticInput
from distsec.jobs.job import Job, job_commands, job_options
from distsec.jobs.options import RunOptions

_DEEPEST = 100  # Deep enough to read a reliability spec, and say that it is one.
_STUDIED = ("train", "tune", "assess", "predict")
_FOR_TRAINING = ("nets", "steps", "gpus_per_node")
_FOR_SERVING = ("replicas", "requests", "request_rows")
_FOR_NODES = ("nodes", "sizes", "weak", "cpus_per_node", "bandwidth", "latency")
_SECRET_KEYS = ("env", "env_vars", "runtime_env", "aws_access_key_id", "aws_secret_access_key")
_NOT_IN_JOBS = {
    "address": ON_COMMAND_LINE.fix,
    **dict.fromkeys(("follow", "lateness", "state", "rotated"), "Run `distsec assess` itself."),
    **dict.fromkeys(
        _SECRET_KEYS,
        "Anyone who lists the cluster's jobs would see it. Set it where the nodes start Ray.",
    ),
}
_OF_THE_CALLER = ("job", "set", "address", "detach")
"""Options of ``run`` and ``submit`` that are no settings of the job."""


class _Setup(Options):
    install: Annotated[Literal["deep"] | bool, ANY_CASE] = False


Changes = Sequence[str] | Mapping[str, Any]


def overrides(options: JobFileOptions) -> dict[str, Any]:
    """The options that the caller gave in place of the job file's settings."""
    own = type(options).model_fields.keys() & _OF_THE_CALLER
    given = options.model_fields_set - own
    return {name: value for name, value in options if name in given}


def job_spelling(given_by_caller: Iterable[str] = ()) -> Spelling:
    """Spells options as keys of a job file, except those that the caller gives or can give."""
    caller = current_spelling()
    names = (*RunOptions.model_fields, "detach", *given_by_caller)
    return Spelling("job file", {name: caller.style_of(name) for name in names})


def read_job(file: PathLike, changes: Changes = (), **options: Any) -> Job:
    """Read and check a job file. ``changes`` and ``options`` replace the file's settings."""
    return _job(_changed(_document(file), changes, options), Path(file).parent)


def read_study(file: PathLike, changes: Changes, **options: Any) -> Job:
    """A job of ``scale``, whether the file holds one or only the job to time."""
    document = _document(file)
    if str(document.get("command")).lower() != "scale":
        studied = _changed(document, changes, {})
        document = Document("")
        document |= {"command": "scale", "job": studied}
        changes = ()
    return _job(_changed(document, changes, options), Path(file).parent)


def _document(file: PathLike) -> Document:
    document = read_document(Location.of_file(str(file)), "job file", "command: tune", _DEEPEST)
    if "command" not in document and {"system", "outage", "delay"} & document.keys():
        raise InputError(f"{file} is a spec, not a job file. Run `distsec reliability` on it.")
    return document


def _changed(document: Document, changes: Changes, options: Mapping[str, Any]) -> Document:
    if not isinstance(changes, Mapping):
        pairs = [change.partition("=") for change in changes]
        if not all(key and sign for key, sign, _ in pairs):
            raise OptionError("set", "takes KEY=VALUE, such as trials=100.")
        changes = {
            key: parse(text, spell("set", key)) if text.startswith(("[", "{")) else text or None
            for key, _, text in pairs
        }
    given = {key: value for key, value in options.items() if value is not None}
    for name, value in {**changes, **given}.items():
        key = folded_name(name)
        target = document
        if key.startswith("job.") and isinstance(document.get("job"), Document):
            key = key.removeprefix("job.")
            target = document["job"]
        target.lines[key] = 0  # The setting is on no line of the file.
        target[key] = _as_written(value)
    return document


def _as_written(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_as_written, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _job(document: Document, folder: Path, allowed: Collection[str] = ()) -> Job:
    options = {key: value for key, value in document.items() if value is not None}
    command = str(options.pop("command", "")).strip().lower()
    allowed = allowed or job_commands()
    if command not in allowed:
        raise InputError(
            f"{document.where('command')}: command must be one of {', '.join(allowed)}."
        )
    studied = _studied(options.pop("job", None), document, folder) if command == "scale" else None
    if studied:  # What concerns the cluster holds for the study.
        options = {key: document["job"].get(key) for key in ("install", "wait")} | options
        options = {key: value for key, value in options.items() if value is not None}
    with _errors_located(document):
        job = _checked_job(command, options, studied)
    found = replace(job, studied=None).with_inputs(lambda key, name: _find_input(key, name, folder))
    return replace(found, studied=studied)


@contextmanager
def _errors_located(document: Document) -> Iterator[None]:
    """Spell each option as it was given, and add the file and line to a mistake in the file."""
    if not document.origin:
        yield
        return
    from_caller = [key for key, line in document.lines.items() if line == 0]
    spelling = job_spelling(from_caller)
    exceptions = {k: v for k, v in spelling.exceptions.items() if not document.lines.get(k)}
    try:
        with spelled_as(replace(spelling, exceptions=exceptions)):
            yield
    except OptionError as error:
        if error.option in from_caller:
            raise
        raise InputError(f"{document.where(error.option)}: {error}") from None
    except InputError as error:
        raise InputError(f"{document.origin}: {error}") from None


def _checked_job(command: str, options: dict[str, Any], studied: Job | None) -> Job:
    install = _Setup.validated(install=options.pop("install", None)).install
    for key in options:
        _require_known(key, command, studied)
    for key in {"data", *MODEL_KEYS} & options.keys():
        if isinstance(options[key], dict):
            options[key] = _generated(key, options[key], command)
    if isinstance(options.get("data"), str):
        options["data"] = [options["data"]]
    for key in job_options(command).marked(Input).keys() & options.keys():
        values = (
            options[key] if key == "data" and isinstance(options[key], list) else [options[key]]
        )
        allowed = (str, dict) if key == "space" else (str, SyntheticInput)
        if not all(isinstance(value, allowed) for value in values):
            raise OptionError(key, "should be a path. A job takes files, not tables or models.")
    job = Job(command, options, install, studied)
    parsed = job.parsed()
    if studied and getattr(studied.parsed(), "gpu", False) and not parsed.gpus_per_node:
        raise OptionError("gpus_per_node", "is required, since the job to time has gpu: true.")
    return job


def _studied(job: Any, document: Document, folder: Path) -> Job:
    if not isinstance(job, Document):
        raise InputError(
            f"{document.where('job')}: put the job to time under `job:`, with its own command."
        )
    # A study lets no model out, since each private one would spend the privacy budget again.
    return _job(job, folder, _STUDIED).changed(out=None, resume=None, overwrite=None, track=None)


def _require_known(key: str, command: str, studied: Job | None) -> None:
    known = job_options(command).model_fields
    fixes = _NOT_IN_JOBS | {k: v.fix for k, v in job_options(command).marked(NotInJobs).items()}
    if key in fixes:
        raise OptionError(key, f"does not belong in a job. {fixes[key]}")
    if key not in known:
        fix = did_you_mean(key, known)
        if studied and key in job_options(studied.command).model_fields:
            fix = f" Put it under `job:`, or pass {spell('set', f'job.{key}=...')}."
        raise OptionError(key, f"is not an option of {command}.{fix}")
    if studied and studied.command != "train" and key in _FOR_TRAINING:
        raise OptionError(key, f"is for a job of train, not of {studied.command}.")
    if studied and studied.command != "predict" and key in _FOR_SERVING:
        raise OptionError(key, f"is for a job of predict, not of {studied.command}.")
    if studied and studied.command == "predict" and key in _FOR_NODES:
        raise OptionError(
            key, f"is not for a job of predict, which is timed by {spell('replicas')}."
        )


def _generated(key: str, settings: Mapping[str, Any], command: str) -> SyntheticInput:
    try:
        generated = SyntheticInput.validated(**settings)
    except OptionError as error:
        raise OptionError(key, f"cannot be generated: {error}") from None
    if not COMMANDS[command].load().synthetic_data or (generated.images and command != "train"):
        raise OptionError(key, f"of this kind cannot be generated for {command}.")
    return generated


def _find_input(key: str, name: str, folder: Path) -> list[str]:
    """The files that an input names. A path starts from the current folder or the job file's."""
    if is_uri(name):
        return [name]
    here = _matches(key, name)
    beside = _matches(key, str(folder / name))
    if here and beside and Location.of(here[0]).path != Location.of(beside[0]).path:
        raise InputError(
            f"{name} is both in the current folder and beside the job file. Give its full path."
        )
    if not (here or beside):
        raise InputError(
            f"{name} does not exist. Check the path; if it is one on the cluster, write it as "
            "file:///PATH."
        )
    return here or beside


def _matches(key: str, name: str) -> list[str]:
    try:
        names = expand([name]) if key == "data" else [name]
    except InputError:
        return []
    return [name for name in names if Location.of(name).exists()]
