"""``distsec run``: a job file, in this process."""

import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

from distsec.cluster.session import ray_session
from distsec.commands.scale.options import StudyOptions
from distsec.core.progress import Progress
from distsec.core.runs.folder import RunFolder
from distsec.core.spelling import spell, spelled_as
from distsec.core.uris import is_uri
from distsec.jobs.generated import MODEL_KEYS, SyntheticInput
from distsec.jobs.job import Job, job_options
from distsec.jobs.options import RunOptions
from distsec.jobs.read import job_spelling, overrides, read_job
from distsec.jobs.records import record_of, results_folder, submission_id


def run(options: RunOptions, progress: Progress) -> dict[str, Any]:
    """Run a job file, and return its command's result with ``command`` and ``job_id``."""
    job = read_job(options.job, options.set, **overrides(options))
    return run_here(job, options.address, progress)


def run_here(job: Job, address: str | None, progress: Progress) -> dict[str, Any]:
    """Run a job in this process, which may be one that a cluster's Jobs API started."""
    job_id = submission_id() or job.new_id()
    if job.writes and not job.out:
        job.require_out_to_resume()
        folder = f"runs/{job_id}"
        job = job.changed(out=folder if job.has_folder else f"{folder}/predictions.csv")
        progress.say(f"Writing to {spell('out', job.out)}")
    if submission_id():
        return _run_submitted(job, job_id, address, progress)
    job.check_folder()
    try:
        return _execute(job, address, progress) | {"job_id": job_id}
    except KeyboardInterrupt:
        if "resume" not in job_options(job.command).model_fields:
            raise KeyboardInterrupt("Interrupted.") from None
        again = f"{spell('resume', True)} {spell('out', shlex.quote(str(job.out)))}"
        raise KeyboardInterrupt(
            f"Interrupted. To continue, repeat the command with {again} and no "
            f"{spell('overwrite')}."
        ) from None


def _run_submitted(
    job: Job, job_id: str, address: str | None, progress: Progress
) -> dict[str, Any]:
    """Run a job for the Jobs API, and record where ``fetch`` will find its results."""
    with ray_session(address, log_file=os.devnull):
        if job.out and not is_uri(job.out):
            job = job.changed(out=str(results_folder() / Path(job.out).expanduser()))
        job.check_folder()  # A refused job must leave no record, or its fetch would copy that run.
        record = record_of(job_id)
        about = {"command": job.command, "out": job.out}
        record.write_json(about)
        result = _execute(job, None, progress) | {"job_id": job_id}
        stamp = RunFolder(str(job.out), job.command).stamp() if job.has_folder else None
        record.write_json(about | {"result": result, "stamp": stamp})
        return result


def _execute(job: Job, address: str | None, progress: Progress) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="distsec") as scratch, spelled_as(job_spelling()):
        given = _with_generated(job.studied or job, Path(scratch), address, progress)
        if job.studied:
            from distsec.commands.scale.run import study
            from distsec.commands.scale.serving_study import serving_study

            settings = StudyOptions.parse(**job.options, address=address)
            timed: Any = job_options(job.studied.command).parse(**given, out=settings.out)
            if job.studied.command == "predict":
                return serving_study(timed, settings, progress) | {"command": "scale"}
            return study(job.studied.command, timed, settings, progress) | {"command": "scale"}
        command = job.declaration
        if "address" in command.options.model_fields:
            given["address"] = address
        return command.execute(command.options.parse(**given), progress) | {"command": job.command}


def _with_generated(
    job: Job, folder: Path, address: str | None, progress: Progress
) -> dict[str, Any]:
    """The job's options, with each synthetic input generated into ``folder``."""
    options = dict(job.options)
    data = options.get("data")
    if isinstance(data, SyntheticInput):
        progress.stage("Generating synthetic data")
        options["data"] = data.write_data(folder, job.declaration)
        if "synthetic" in job_options(job.command).model_fields:
            options["synthetic"] = True
    for key in MODEL_KEYS:
        model = options.get(key)
        if isinstance(model, SyntheticInput):
            progress.stage("Tuning a small model on synthetic flows")
            options[key] = model.write_model(folder / f"synthetic-{key}", address)
    return options
