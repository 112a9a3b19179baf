"""A run folder. ``run.json`` is written last, and marks the run as finished."""

import json
import platform
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from distsec.errors import InputError, listing
from distsec.runs.journal import Journal
from distsec.runs.lock import locked
from distsec.storage import Location

FORMAT_VERSION = 1
_LIBRARIES = ("distsec", "ray", "lightgbm", "numpy", "pyarrow", "scikit-learn", "numba")
_DEEP_LIBRARIES = ("torch", "opacus")
# What a run replaces, the mark of a finished run first. Nothing else is ever removed.
_OF_ALL = (
    *("run.json", "config.json", "checkpoint.safetensors", "journal.jsonl", "ledger.jsonl"),
    *("model", "metrics.json", "report.html", "CONFIDENTIAL.txt"),
)
# Beside another command's run, these are the user's.
_ONLY_OF = {
    "tune": ("split.csv",),
    "assess": ("windows.csv",),
    "grade": ("ranking.csv",),
    "mine": ("release", "patterns.txt"),
    "forecast": ("forecast.csv", "forecast.svg", "backtest.csv"),
    "reliability": ("components.csv", "outage.svg", "delay.svg"),
    "scale": ("points.csv", "projections.csv", "time.svg", "speedup.svg", "efficiency.svg"),
}
_FREE_ON_RESUME = {
    *("data", "test", "out", "resume", "overwrite", "address", "wait"),
    *("threats", "levels", "benign"),
}
_CONFIDENTIAL = """\
This is a private run. Its guarantee covers the folder {0}/ and nothing else.

Share {0}/ alone. All other files are confidential: they hold figures, names and
hashes taken from the data without noise.
"""


class RunFolder:
    def __init__(self, uri: str, command: str) -> None:
        self.root = Location.of(uri)
        self.command = command
        self.ray_log: str | None = None
        """A local file for Ray's messages, once the folder is claimed."""
        self._checked: dict[str, bool] = {}

    @property
    def finished(self) -> bool:
        return (self.root / "run.json").exists()

    @property
    def report(self) -> Location:
        return self.root / "report.html"

    @property
    def shareable(self) -> Location:
        """All that the guarantee of a private run covers."""
        return self.root / ("release" if self.command == "mine" else "model")

    def check(self, *, overwrite: bool, resume: bool = False) -> None:
        """Refuse, before any work, a folder that the run would not be allowed to write."""
        self._checked = {"overwrite": overwrite, "resume": resume}
        if resume and overwrite:
            raise InputError("Pass --resume or --overwrite, not both.")
        if self.root.exists() and not self.root.is_folder():
            raise InputError(f"--out {self.root} is a file. Name a folder.")
        if not self.root.exists() and self.root.suffix in (".html", ".csv", ".json", ".parquet"):
            raise InputError(f"--out {self.root} is named like a file. Name a folder.")
        present = [name for name in self._own() if (self.root / name).exists()]
        if not present:
            return
        command = self.recorded().get("command")
        if command is None:
            raise InputError(
                f"{self.root} is no run folder but holds {listing(present)}, which a run would "
                "replace. Choose another --out."
            )
        if command != self.command:
            raise InputError(f"{self.root} holds a run of `{command}`. Choose another --out.")
        if overwrite or resume:
            return
        if self.finished:
            raise InputError(
                f"{self.root} holds a finished run. Choose another --out, or pass --overwrite."
            )
        if {"journal.jsonl", "ledger.jsonl"} & set(present):
            raise InputError(
                f"{self.root} holds an unfinished run. Pass --resume to continue it, or "
                "--overwrite to start again."
            )

    def _own(self) -> list[str]:
        return [*_OF_ALL, *_ONLY_OF.get(self.command, ())]

    def recorded(self) -> dict[str, Any]:
        """The folder's ``config.json``; empty if there is none of ours."""
        file = self.root / "config.json"
        try:
            document = json.loads(file.read_bytes()) if file.exists() else {}
        except ValueError:
            return {}
        return document if isinstance(document, dict) and "versions" in document else {}

    def resumes(
        self, options: Mapping[str, Any], inputs: Sequence[Mapping[str, str]], free: Set[str]
    ) -> bool:
        """Whether there is a run. Refuses other data, or other options than the ``free`` ones."""
        if not (recorded := self.recorded()):
            return False
        same = [file["sha256"] for file in recorded["inputs"]] == [f["sha256"] for f in inputs]
        # A file that moved from the data to --test would have been trained on.
        if not same or len(recorded["options"]["data"]) != len(options["data"]):
            raise InputError(
                f"Cannot resume {self.root}: the data is not what the run began with. Give the "
                "same files, or start again with --overwrite."
            )
        for name, value in options.items():
            before = recorded["options"].get(name)
            if before != value and name not in _FREE_ON_RESUME | free:
                raise InputError(
                    f"Cannot resume {self.root}: it began with {_as_flag(name, before)}, not "
                    f"{_as_flag(name, value)}. Repeat the first command's options, or start "
                    "again with --overwrite."
                )
        return True

    def stamp(self) -> str | None:
        """Tells one finished run in this folder from another."""
        return (self.root / "metrics.json").sha256() if self.finished else None

    def metrics(self) -> dict[str, Any]:
        return json.loads((self.root / "metrics.json").read_bytes())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, keep other runs out, and repeat any check: one may have come since."""
        self.root.make_folder()
        log = self.root / "ray.log"
        with locked(self.root):
            if self._checked:
                self.check(**self._checked)
            if self.root.is_local:
                self.ray_log = log.path
                yield
                return
            with tempfile.NamedTemporaryFile() as scratch:
                self.ray_log = scratch.name
                try:
                    yield
                finally:
                    with suppress(InputError):
                        if messages := Path(scratch.name).read_bytes():
                            log.write_bytes((log.read_bytes() if log.exists() else b"") + messages)

    def files(self) -> list[str]:
        """What a run wrote here."""
        names, folder = [*self._own(), "ray.log"], self.shareable
        if folder.is_folder():
            names += [f"{folder.name}/{Path(path).name}" for path, _, _ in folder.listing()]
        return [name for name in names if is_run_file(name) and (self.root / name).exists()]

    def clear(self, keep: Set[str]) -> None:
        """Remove what an earlier run left."""
        for name in self._own():
            if name not in keep:
                (self.root / name).remove()

    def begin(
        self,
        options: Mapping[str, Any],
        inputs: Sequence[Any],
        *,
        fresh: bool,
        confidential: bool = False,
    ) -> None:
        """Record what is being run. ``fresh`` first removes what an earlier run left.

        An earlier model stays until a new one is ready to take its place, unless it could be
        mistaken for the result of a private run.
        """
        if fresh:
            self.clear(keep={"config.json"} if confidential else {"config.json", "model"})
        libraries = _LIBRARIES + _DEEP_LIBRARIES * ("train" in (self.command, options.get("timed")))
        libraries += ("torch",) * (self.command == "forecast" and bool(options["nets"]))
        libraries += ("opendp",) * (self.command == "mine")
        versions = {name: version(name) for name in libraries}
        (self.root / "config.json").write_json(
            {
                **({"confidential": True} if confidential else {}),
                "command": self.command,
                "options": options,
                "inputs": inputs,
                "versions": {"python": platform.python_version(), **versions},
            }
        )
        if confidential:
            (self.root / "CONFIDENTIAL.txt").write_bytes(
                _CONFIDENTIAL.format(self.shareable.name).encode()
            )

    def journal(self) -> Journal:
        return Journal(self.root / "journal.jsonl")

    def finish(self, metrics: Mapping[str, Any], report: str) -> None:
        (self.root / "metrics.json").write_json(metrics)
        self.report.write_bytes(report.encode())
        (self.root / "run.json").write_json(
            {
                "format_version": FORMAT_VERSION,
                "command": self.command,
                "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            }
        )


def is_run_file(name: str) -> bool:
    """Whether a run folder may hold a file of this path."""
    folder, slash, inside = name.partition("/")
    if folder in ("model", "release"):
        return bool(re.fullmatch(r"\w[\w.-]*", inside))
    return not slash and name in {*_OF_ALL, *chain(*_ONLY_OF.values()), "ray.log"}


def _as_flag(name: str, value: Any) -> str:
    flag = "--" + name.replace("_", "-")
    if value is None or value is False or value == []:
        return f"no {flag}"
    if value is True:
        return flag
    return f"{flag} {','.join(map(str, value)) if isinstance(value, list) else value}"


def fingerprints(uris: Sequence[str]) -> list[dict[str, str]]:
    """Each input file with its hash."""
    files = [Location.of_file(uri) for uri in uris]
    return [{"file": str(file), "sha256": file.sha256()} for file in files]
