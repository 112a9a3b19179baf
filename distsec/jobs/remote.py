"""A cluster as its Jobs API shows it."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from distsec.cluster.session import is_jobs_url
from distsec.core import requirements
from distsec.core.errors import InputError, OptionError
from distsec.core.spelling import spell
from distsec.jobs import entry
from distsec.jobs.bundle import pack_code
from distsec.jobs.result import JobStatus

COMMAND_KEY = "distsec.command"
_OLDEST_PYTHON = (3, 11)
_OUTAGE_SECONDS = 60
_STOP_SECONDS = 20


def jobs_url(address: str | None) -> str | None:
    """The Jobs API that the option or Ray's variables name, if they name one."""
    address = address or os.environ.get("RAY_API_SERVER_ADDRESS") or None
    if address is None and is_jobs_url(os.environ.get("RAY_ADDRESS")):
        address = os.environ["RAY_ADDRESS"]
    if address is None or address == "local":
        return None
    url = address.strip().rstrip("/") if "://" in address else f"http://{address.strip()}"
    if "@" in url:
        raise OptionError("address", "may hold no password. Put Ray's token in RAY_AUTH_TOKEN.")
    with suppress(ValueError):
        parts = urlsplit(url)
        if is_jobs_url(url) and parts.hostname and parts.port != 0 and address != "auto":
            return f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")
    raise OptionError("address", "is not a Jobs API. Write it like http://HOST:8265.", address)


class RemoteCluster:
    """A cluster that is reached through its Jobs API."""

    def __init__(self, address: str | None) -> None:
        url = jobs_url(address)
        if url is None:
            option = spell("address", "http://HOST:8265")
            raise InputError(f"Name the cluster with {option}, or in RAY_API_SERVER_ADDRESS.")
        from distsec.cluster.compat.ray_jobs import JobsClient

        self.url = url
        self.client = JobsClient(url)

    def packages(self, extras: list[str]) -> list[str]:
        """What a bare node must install. Refuses a cluster that distsec cannot run on."""
        ray, python = self.client.versions()
        supported = next(r for r, _ in requirements.declared(()) if r.name == "ray").specifier
        if not supported.contains(ray, prereleases=True):
            raise InputError(
                f"The cluster at {self.url} runs Ray {ray}, and distsec needs {supported}. Start "
                f"its nodes with `pip install 'ray[default]=={requirements.installed('ray')}'`."
            )
        minor = tuple(map(int, python.split(".")[:2])) if python else None
        if minor and minor < _OLDEST_PYTHON:
            raise InputError(
                f"The cluster at {self.url} runs Python {python}, and distsec needs "
                f"{'.'.join(map(str, _OLDEST_PYTHON))} or later. Start its nodes with a newer one."
            )
        return requirements.to_install(extras, ray, pinned=minor == sys.version_info[:2])

    def start(
        self,
        job_id: str,
        arguments: list[str],
        environment: Mapping[str, Any],
        metadata: dict[str, str],
    ) -> None:
        """Start ``jobs/entry.py`` with this distsec. No variable of this process goes with it."""
        from distsec.cluster.compat.ray_jobs import SETUP_HOOK

        variables = {
            SETUP_HOOK: f"{entry.__name__}.{entry.export_python_path.__name__}",
            "RAY_JOB_STOP_WAIT_TIME_S": str(_STOP_SECONDS),
        }
        with tempfile.TemporaryDirectory(prefix="distsec") as scratch:
            code = {"py_modules": pack_code(Path(scratch)), "env_vars": variables}
            self.client.submit(
                entrypoint=entry.command(*arguments),
                submission_id=job_id,
                runtime_env={**environment, **code},
                metadata=metadata,
            )

    def info(self, job_id: str) -> Any:
        """Ray's record of a job."""
        if not re.fullmatch(r"\w[\w.-]*", job_id):
            raise InputError(f"{job_id!r} is not a job id. `distsec jobs list` shows them.")
        return self.client.get_job_info(job_id)

    def watch(self, job_id: str, on_line: Callable[[str], Any]) -> Any:
        """Pass on each line of a job's log, until the job ends or ``on_line`` says True."""
        from distsec.cluster.compat.ray_jobs import Unreachable

        began = last_answer = time.monotonic()
        shown = 0
        while True:
            try:
                info = self.info(job_id)
                started = info.status != "PENDING"
                *lines, rest = (self.client.get_job_logs(job_id) if started else "").split("\n")
                last_answer = time.monotonic()
            except Unreachable as error:
                if time.monotonic() - last_answer > _OUTAGE_SECONDS:
                    raise InputError(f"{error} The job {job_id} may still be running.") from error
            else:
                ended = info.status.is_terminal()
                if ended and rest:
                    lines.append(rest)
                if any(on_line(line) is True for line in lines[shown:]) or ended:
                    return info
                shown = max(shown, len(lines))
            time.sleep(min(0.2 + (time.monotonic() - began) / 100, 3))

    def submitted(self) -> list[Any]:
        """Ray's record of each job that came through the Jobs API, the newest first."""
        jobs = [info for info in self.client.list_jobs() if info.submission_id]
        return sorted(jobs, key=lambda info: info.start_time or 0, reverse=True)

    def stop(self, job_id: str) -> Any:
        """Stop a job unless it has ended, and wait for its end."""
        if not self.info(job_id).status.is_terminal():
            self.client.stop_job(job_id)
        return self.watch(job_id, lambda line: None)


def job_status(info: Any) -> JobStatus:
    """What distsec shows of Ray's record of a job."""
    began = info.start_time
    ended = info.end_time
    return {
        "job_id": info.submission_id,
        "status": info.status.value,
        "command": (info.metadata or {}).get(COMMAND_KEY),
        "started": datetime.fromtimestamp(began // 1000, UTC).isoformat() if began else None,
        "seconds": (ended - began) / 1000 if began and ended else None,
        "exit_code": info.driver_exit_code,
    }
