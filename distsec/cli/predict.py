from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table


def predict(
    model: flags.Model,
    data: flags.Data,
    out: flags.OutFile,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each flagged flow's reasons, file and line.")
    ] = False,
    benign: flags.Benign = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    source: flags.Source = None,
    link_header: flags.LinkHeader = None,
    address: flags.Spread = None,
    json: flags.Json = False,
) -> None:
    """Write each flow's predicted class and class probabilities."""
    run(lambda **options: distsec.predict(**options), show, locals())


def show(result: Result) -> None:
    table(["Prediction", "Flows"], [[name, f"{n:,}"] for name, n in result["predicted"].items()])
    say(f"Wrote {result['rows']:,} rows to {result['out']}")
