from typing import Annotated

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table
from distsec.cli.flags import option


def predict(
    model: flags.Model,
    data: flags.Data,
    out: Annotated[str, option("FILE", "A .csv, .tsv or .parquet file to write.")],
    address: flags.Spread = None,
    json: flags.Json = False,
) -> None:
    """Write each flow's predicted class and class probabilities."""
    run(lambda **options: distsec.predict(**options), show, locals())


def show(result: Result) -> None:
    table(["Prediction", "Flows"], [[name, f"{n:,}"] for name, n in result["predicted"].items()])
    say(f"Wrote {result['rows']:,} rows to {result['out']}")
