import shlex
from typing import Annotated

import typer

import distsec
from distsec.cli import console, flags
from distsec.cli.console import Result, run, say
from distsec.cli.flags import option

_INPUT, _METHOD = "Table", "Method"
_MOST_ROWS = 25


def grade(
    table: Annotated[
        str | None,
        typer.Argument(help="A CSV, xlsx or Parquet file with a row for each city or site."),
    ] = None,
    lower: Annotated[
        list[str] | None, option("COL,...", "The indicators in which lower is better.", _METHOD)
    ] = None,
    higher: Annotated[
        list[str] | None, option("COL,...", "The indicators in which higher is better.", _METHOD)
    ] = None,
    criteria: Annotated[
        str | None, option("FILE", "Columns criterion, direction, target, weight, group.", _METHOD)
    ] = None,
    weights: Annotated[
        str | None, option("equal|given|entropy|critic", "Default: given, or else equal.", _METHOD)
    ] = None,
    votes: Annotated[
        str | None, option("FILE", "Keep the indicators that half of the experts keep.", _METHOD)
    ] = None,
    rho: Annotated[
        float | None, option("R", "The distinguishing coefficient. Default: 0.5.", _METHOD)
    ] = None,
    spread: Annotated[
        float | None, option("S", "How far weights move for intervals. Default: 0.25.", _METHOD)
    ] = None,
    target: Annotated[
        str | None, option("COL", "Expert scores for the network to learn.", _METHOD)
    ] = None,
    model: Annotated[
        str | None, option("MODEL", "Grade against the frozen reference of an earlier run.")
    ] = None,
    out: Annotated[
        str | None, option("DIR", "Write a report, ranking.csv and the model here.")
    ] = None,
    sheet: Annotated[str | None, option("NAME", "The sheet. Default: found.", _INPUT)] = None,
    name: Annotated[str | None, option("COL", "The name column. Default: found.", _INPUT)] = None,
    drop: Annotated[list[str] | None, option("COL", "Leave a column out.", _INPUT)] = None,
    keep: Annotated[
        list[str] | None, option("NAME", "Grade a column or row that is left out.", _INPUT)
    ] = None,
    example: Annotated[
        bool, typer.Option("--example", help="Grade the ten cities of the GRA-BPNN paper.")
    ] = False,
    template: Annotated[
        str | None, option("DIR", "Write that example's table and criteria here, to edit.")
    ] = None,
    seed: flags.Seed = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Grade and rank cities or sites from a table of indicators."""
    run(lambda **options: distsec.grade(**options), show, locals())


def show(result: Result) -> None:
    if "files" in result:
        cities, criteria = map(shlex.quote, result["files"])
        say(f"Edit the two files, then run: distsec grade {cities} --criteria {criteria}")
        return
    rows, indicators = result["alternatives"], result["indicators"]
    say(
        f"{len(rows):,} graded on {len(indicators)} indicators, with {result['weights']} weights "
        f"and rho {result['rho']:g}"
        + (f"; the best {_MOST_ROWS}:" if len(rows) > _MOST_ROWS else ":")
    )
    cells = [_cells(row, result) for row in sorted(rows, key=lambda r: r["rank"])[:_MOST_ROWS]]
    header = list(cells[0])
    text = [
        header.index(name) for name in header if name in ("Name", "Level", "Improve", "Outside")
    ]
    console.table(header, [list(row.values()) for row in cells], text=text)
    if "reversals" in result:
        say(_reversals(result["reversals"]))
    if validation := result.get("validation"):
        weak = [entry["name"] for entry in validation["screening"] if not entry["kept"]]
        if weak:
            say(f"Too weakly related to {result['target']} for the network: {', '.join(weak)}.")
        if validation["verdict"] not in result["notes"]:
            say(validation["verdict"])


def _cells(row: Result, result: Result) -> dict[str, str]:
    cells = {"Rank": str(row["rank"]), "90%": f"{row['rank_best']}-{row['rank_worst']}"}
    cells |= {"Name": row["name"], "GRA": f"{row['gra']:.4f}", "Level": row["level"]}
    if result["target"]:
        cells |= {"BPNN": f"{row['bpnn']:.5g}", "BPNN rank": str(row["bpnn_rank"])}
        cells["Linear"] = f"{row['linear']:.5g}"
    else:
        cells["BPNN"] = f"{row['bpnn']:.4f}"
    if "target" in row:
        cells["Target"] = "-" if row["target"] is None else f"{row['target']:.5g}"
    cells["Improve"] = ", ".join(step["indicator"] for step in row["improve"][:2]) or "-"
    if result["baseline_rows"]:
        cells[f"Among the model's {result['baseline_rows']:,}"] = str(row["baseline_rank"])
        cells["Outside"] = ", ".join(row["outside"]) or "-"
    return cells


def _reversals(found: Result) -> str:
    if not found["count"]:
        row = "any one row" if found["complete"] else "any row that holds an extreme"
        return f"Removing {row} leaves the order of the others as it is."
    case = found["cases"][0]
    return (
        f"Rank reversal: {found['count']} of the rows, if removed, would reorder others. Without "
        f"{case['removed']}, {case['rises']} passes {case['falls']}."
    )
