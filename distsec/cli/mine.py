from collections import defaultdict
from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table
from distsec.cli.flags import option
from distsec.cli.progress import with_progress
from distsec.errors import counted

_PRIVACY, _LIMITS, _FLOWS = "Privacy", "Limits", "Flows"
_SHOWN = 30


def mine(
    data: Annotated[
        list[str],
        typer.Argument(metavar="GRAPHS...", help="gSpan text, a TUDataset folder, or flow logs."),
    ],
    top: Annotated[int | None, option("K", "Find the K most frequent patterns.")] = None,
    min_support: Annotated[
        str | None, option("N", "Find those that N graphs have, or a share such as 10%.")
    ] = None,
    epsilon: Annotated[float | None, option("E", "The whole budget. Default: 1.", _PRIVACY)] = None,
    labels: Annotated[
        str | None, option("FILE", "The graphs' public labels. Default: found privately.", _PRIVACY)
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="True supports: not private.", rich_help_panel=_PRIVACY)
    ] = False,
    max_vertices: Annotated[
        int | None, option("N", "In a pattern. Default: 5 for flows, else 20 if private.", _LIMITS)
    ] = None,
    max_patterns: Annotated[
        int | None, option("N", "Default: 1,000, and 100,000 with --exact.", _LIMITS)
    ] = None,
    internal: Annotated[
        list[str] | None, option("CIDR", "Count a public range as internal.", _FLOWS)
    ] = None,
    source: Annotated[str | None, option("COL", "Default: found by name.", _FLOWS)] = None,
    destination: Annotated[str | None, option("COL", "Default: found by name.", _FLOWS)] = None,
    protocol: Annotated[str | None, option("COL", "Default: found by name.", _FLOWS)] = None,
    port: Annotated[
        str | None, option("COL", "Of the destination. Default: found.", _FLOWS)
    ] = None,
    source_port: Annotated[
        str | None, option("COL", "The source's port. Default: found by name.", _FLOWS)
    ] = None,
    time: Annotated[
        str | None, option("COL", "When a row began. Default: found by name.", _FLOWS)
    ] = None,
    date_order: Annotated[str | None, option("dmy|mdy", "How to read 03/04/2024.", _FLOWS)] = None,
    two_way: Annotated[
        bool,
        typer.Option(
            "--two-way",
            help="Each row of a table is a whole connection, which its source started.",
            rich_help_panel=_FLOWS,
        ),
    ] = False,
    address: Annotated[
        str | None, option("HOST:PORT", "Split --exact --min-support over this Ray cluster.")
    ] = None,
    out: Annotated[str | None, option("DIR", "Also write a run folder, with a report.")] = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Find the frequent patterns of graphs or of hosts' traffic, with differential privacy."""
    run(with_progress(lambda **options: distsec.mine(**options)), show, locals())


def show(result: Result) -> None:
    patterns, private, unit = result["patterns"], result["private"], result["unit"]
    about = "about " * private
    say(f"Patterns found in {about}{counted(result['graphs'], unit)}: {len(patterns):,}.")
    say("")
    if patterns:
        error = f" ± {result['margin']:,}" if private else ""
        header = (
            ["Peers of the source"] if unit == "host" else ["Vertices", "Edges (from-to:label)"]
        )
        rows = [
            [f"{p['support']:,}{error}" + ", may be noise" * p.get("unclear", False)]
            + ([_star(p)] if unit == "host" else [" ".join(p["vertices"]), edge_list(p)])
            for p in patterns[:_SHOWN]
        ]
        table(["Support", *header], rows, text=[1, 2])
    if len(patterns) > _SHOWN:
        say(f"And {len(patterns) - _SHOWN:,} more: see --json or --out.")
    if not private:
        say("Not private: these are true counts.")
        return
    say(result["guarantee"])
    where = result.get("release")
    say(f"Share {where} alone." if where else "Only the release/ folder of --out is for sharing.")


def _star(pattern: Result) -> str:
    labels, peers = pattern["vertices"], defaultdict(list)
    for *ends, service in pattern["edges"]:
        peers[max(ends)].append(service)
    return ", ".join(f"{labels[peer]} ({' '.join(used)})" for peer, used in peers.items())


def edge_list(pattern: Result) -> str:
    return " ".join(f"{one}-{another}:{label}" for one, another, label in pattern["edges"])
