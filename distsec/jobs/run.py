"""``distsec run``: a job file, in this process."""

import inspect
import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

import distsec
from distsec.cluster.session import ray_session
from distsec.errors import InputError
from distsec.jobs.generated import Generated
from distsec.jobs.job import COMMANDS, Job
from distsec.jobs.read import Changes, read_job
from distsec.jobs.site import record_of, results_folder, submission_id
from distsec.runs.folder import RunFolder
from distsec.storage import is_uri
from distsec.workflows.options import PathLike, StudyOptions
from distsec.workflows.progress import Progress


def run(
    job: PathLike,
    *,
    set: Changes | None = None,
    address: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Run a job file, and return its command's result with ``command`` and ``job_id``.

    ``set`` and any other options replace the file's.
    """
    return run_here(read_job(job, set or (), **options), address, progress or Progress())


def run_here(job: Job, address: str | None, progress: Progress) -> dict[str, Any]:
    job_id = submission_id() or job.new_id()
    if job.writes and not job.out:
        if getattr(job.parsed(), "resume", False):
            raise InputError("--resume needs the folder of the run: pass --out.")
        job = job.changed(out=f"runs/{job_id}" + "/predictions.csv" * (job.command == "predict"))
        progress.say(f"Writing to --out {job.out}")
    if not submission_id():
        _check_out(job)
        try:
            return _execute(job, address, progress) | {"job_id": job_id}
        except KeyboardInterrupt:
            if "resume" not in COMMANDS[job.command].model_fields:
                raise KeyboardInterrupt("Interrupted.") from None
            raise KeyboardInterrupt(
                "Interrupted. To continue, repeat the command with --resume --out "
                f"{shlex.quote(str(job.out))} and no --overwrite."
            ) from None
    with ray_session(address, log_file=os.devnull):
        if job.out and not is_uri(job.out):
            job = job.changed(out=str(results_folder() / Path(job.out).expanduser()))
        _check_out(job)
        record, about = record_of(job_id), {"command": job.command, "out": job.out}
        record.write_json(about)
        result = _execute(job, None, progress) | {"job_id": job_id}
        stamp = RunFolder(str(job.out), job.command).stamp() if job.has_folder else None
        record.write_json(about | {"result": result, "stamp": stamp})
        return result


def _check_out(job: Job) -> None:
    """Before inputs are generated."""
    if job.has_folder:
        parsed = job.parsed()
        resume = getattr(parsed, "resume", False)
        RunFolder(parsed.out, job.command).check(overwrite=parsed.overwrite, resume=resume)


def _execute(job: Job, address: str | None, progress: Progress) -> dict[str, Any]:
    fields = COMMANDS[job.command].model_fields
    with tempfile.TemporaryDirectory(prefix="distsec") as scratch:
        options = _with_generated(job.studied or job, Path(scratch), address, progress)
        if job.studied:
            from distsec.workflows.scale.command import study

            kind: Any = COMMANDS[job.studied.command]
            settings = StudyOptions.parse(**job.options, address=address)
            timed = kind.parse(**options, out=settings.out)
            return study(job.studied.command, timed, settings, progress) | {"command": "scale"}
        if "address" in fields:
            options["address"] = address
        command = getattr(distsec, job.command)
        if "progress" in inspect.signature(command).parameters:
            options["progress"] = progress
        return command(**options) | {"command": job.command}


def _with_generated(
    job: Job, folder: Path, address: str | None, progress: Progress
) -> dict[str, Any]:
    options, learns = dict(job.options), "synthetic" in COMMANDS[job.command].model_fields
    if isinstance(data := options.get("data"), Generated):
        progress.stage("Generating synthetic data")
        options["data"] = data.write_data(folder, job.command)
        options |= {"synthetic": True} if learns else {}
    if isinstance(model := options.get("model"), Generated):
        progress.stage("Tuning a small model on synthetic flows")
        options["model"] = model.write_model(folder, address)
    return options
