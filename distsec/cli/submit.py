from typing import Annotated

import typer

import distsec
from distsec.cli import (
    assess,
    console,
    evaluate,
    flags,
    forecast,
    grade,
    mine,
    predict,
    reliability,
    reproduce,
    scale,
    train,
    tune,
)
from distsec.cli.console import Result, say
from distsec.cli.flags import option
from distsec.cli.progress import with_progress

_SHOWS = {
    "tune": tune.show_tuned,
    "train": train.show,
    "predict": predict.show,
    "evaluate": evaluate.show,
    "assess": assess.show,
    "grade": grade.show,
    "mine": mine.show,
    "forecast": forecast.show,
    "reliability": reliability.show,
    "reproduce": reproduce.show,
    "scale": scale.show,
}
_Out = Annotated[str | None, option("DIR", "Default: the job's out, or else runs/JOB_ID.")]


def submit(
    job: flags.JobFile,
    address: Annotated[
        str | None,
        option("URL", "As http://HOST:8265. Default: RAY_API_SERVER_ADDRESS, or run here."),
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Do not wait for the job.")] = False,
    out: _Out = None,
    set: flags.Set = None,
    resume: flags.MayResume = None,
    overwrite: flags.MayOverwrite = None,
    json: flags.Json = False,
) -> None:
    """Send a job file to a cluster, show its log, and bring its results home."""
    ended = console.run(with_progress(lambda **options: distsec.submit(**options)), _show, locals())
    exit_as(ended)


def run(
    job: flags.JobFile,
    address: flags.Address = None,
    out: _Out = None,
    set: flags.Set = None,
    resume: flags.MayResume = None,
    overwrite: flags.MayOverwrite = None,
    json: flags.Json = False,
) -> None:
    """Run a job file in this process, as under `ray job submit`."""
    console.run(
        with_progress(lambda **options: distsec.run(**options)),
        _show_result,
        locals(),
        interrupted=flags.RESUME_HINT,
    )


def exit_as(job: Result) -> None:
    if job["status"] in ("FAILED", "STOPPED"):
        raise typer.Exit(job["exit_code"] if job["exit_code"] in range(1, 256) else 1)


def show_job(job: Result) -> None:
    say(
        f"{job['job_id']}: {job['status']}"
        + (f"; results in {job['out']}" if job.get("out") else "")
    )


def _show(job: Result) -> None:
    if job.get("local"):
        _show_result(job["result"])
        console.show_notes(job["result"])
    else:
        show_job(job)


def _show_result(result: Result) -> None:
    _SHOWS[result["command"]](result)
