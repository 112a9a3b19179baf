"""The ``distsec`` command. Each command imports its workflow only when it runs."""

import io
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

import distsec
from distsec.cli import (
    assess,
    context,
    demo,
    evaluate,
    forecast,
    grade,
    jobs,
    mine,
    predict,
    reliability,
    reproduce,
    scale,
    serve,
    submit,
    train,
    tune,
)

INTERNAL_ERROR = 70
"""The exit status for a fault in distsec itself."""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    demo.demo,
    tune.tune,
    train.train,
    predict.predict,
    evaluate.evaluate,
    assess.assess,
    context.context,
    grade.grade,
    mine.mine,
    forecast.forecast,
    reliability.reliability,
    serve.serve,
    submit.submit,
    submit.run,
    scale.scale,
    reproduce.reproduce,
):
    app.command()(_command)
app.add_typer(jobs.app, name="jobs")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"distsec {distsec.__version__}")
        raise typer.Exit


@app.callback()
def _distsec(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Network security analytics on Ray: from flow records to situation values."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale can spell every name.
    try:
        app(prog_name="distsec")
    except Exception:  # Python would exit with 1, which scripts read as an alarm.
        with suppress(OSError):
            traceback.print_exc()
        sys.exit(INTERNAL_ERROR)
