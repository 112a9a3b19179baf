from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table
from distsec.cli.flags import option
from distsec.cli.progress import with_progress
from distsec.cli.submit import exit_as, show_job

app = typer.Typer(no_args_is_help=True, help="List, read, stop and fetch a cluster's jobs.")
_Id = Annotated[str, typer.Argument(help="As submit or `jobs list` shows it.")]
_Url = Annotated[str | None, option("URL", "The Jobs API. Default: RAY_API_SERVER_ADDRESS.")]


@app.command("list")
def list_jobs(address: _Url = None, json: flags.Json = False) -> None:
    """List the jobs, the newest first."""
    run(lambda **options: distsec.list_jobs(**options), _show_list, locals())


@app.command()
def logs(
    job_id: _Id,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait, and exit with the job's status.")
    ] = False,
    address: _Url = None,
    json: flags.Json = False,
) -> None:
    """Print a job's log."""
    show = show_job if follow else _show_logs
    options = {"job_id": job_id, "follow": follow, "address": address, "json": json}
    ended = run(with_progress(lambda **options: distsec.job_logs(**options)), show, options)
    if follow:
        exit_as(ended)


@app.command()
def stop(job_id: _Id, address: _Url = None, json: flags.Json = False) -> None:
    """Stop a job. `submit --resume` continues it."""
    run(lambda **options: distsec.stop_job(**options), show_job, locals())


@app.command()
def fetch(
    job_id: _Id,
    out: Annotated[str | None, option("DIR", "Default: runs/JOB_ID.")] = None,
    address: _Url = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Bring an ended job's run folder or predictions here."""
    run(lambda **options: distsec.fetch_job(**options), show_job, locals())


def _show_list(result: Result) -> None:
    rows = [
        [
            *(job[key] or "-" for key in ("job_id", "command", "status", "started")),
            "-" if job["seconds"] is None else f"{job['seconds']:,.0f}",
        ]
        for job in result["jobs"]
    ]
    table(["Job", "Command", "Status", "Started", "Seconds"], rows, text=range(4))


def _show_logs(result: Result) -> None:
    for line in result["logs"].splitlines():
        say(line)
