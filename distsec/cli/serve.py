from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run_until_stopped, say, table, tell
from distsec.cli.flags import option


def serve(
    models: Annotated[
        list[str],
        typer.Argument(metavar="NAME=MODEL...", help="A name, and a run or model folder."),
    ],
    host: Annotated[
        str | None, option("H", "Default: 127.0.0.1. Any other address needs an API key.")
    ] = None,
    port: Annotated[int | None, option("P", "Default: 8000. 0 takes a free one.")] = None,
    replicas: Annotated[
        str | None, option("N|MIN-MAX", "Processes for each model. A range autoscales. Default: 1.")
    ] = None,
    api_key_file: Annotated[
        str | None, option("FILE", "Holds the API key. Default: DISTSEC_API_KEY, if that is set.")
    ] = None,
    watch: Annotated[
        bool, typer.Option(help="Deploy a model again when its folder changes.")
    ] = True,
    address: flags.Address = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Leave the models on the joined cluster, and exit.")
    ] = False,
    log: Annotated[str | None, option("FILE", "Write Ray's messages here.")] = None,
    json: flags.Json = False,
) -> None:
    """Serve models over HTTP, until Ctrl-C."""
    run_until_stopped(
        lambda **options: distsec.serve(say=tell, **options), _show, locals(), wait=not detach
    )


def _show(result: Result) -> None:
    table(
        ["Model", "Version", "POST to"],
        [[m["name"], m["version"], "  ".join(m["routes"])] for m in result["models"]],
        text=(0, 1, 2),
    )
    say(f"Serving at {result['url']}" + (", with an API key" if result["api_key"] else ""))
