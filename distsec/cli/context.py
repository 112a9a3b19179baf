from typing import Annotated

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say
from distsec.cli.flags import option


def context(
    data: flags.Data,
    out: flags.OutFile,
    span: Annotated[str | None, option("SPAN", "How far back to look. Default: 5min.")] = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    source: flags.Source = None,
    link_header: flags.LinkHeader = None,
    json: flags.Json = False,
) -> None:
    """Write flows with what their source host did lately, as an endpoint needs them."""
    run(lambda **options: distsec.context(**options), show, locals())


def show(result: Result) -> None:
    say(f"Wrote {result['rows']:,} rows to {result['out']}, with {', '.join(result['columns'])}.")
