from typing import Annotated

import typer

import distsec
from distsec.boosting.spelling import cell, heading
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table
from distsec.cli.flags import option
from distsec.cli.progress import with_progress


def reproduce(
    study: Annotated[
        str,
        typer.Argument(
            help="thresholds (Table 2), ablation (Figure 3), convergence (Figure 4) or "
            "classifiers (Tables 5 and 6)."
        ),
    ],
    data: flags.Data,
    out: flags.Out,
    test: flags.Test = None,
    trials: Annotated[
        int | None, option("N", "In each of the paper's searches. Default: 100.")
    ] = None,
    repeats: Annotated[
        int | None, option("N", "Of each variant in convergence. Default: 3.")
    ] = None,
    searcher: Annotated[str | None, option("ssa-paper|ssa", "Default: ssa-paper.")] = None,
    label: flags.Label = None,
    blank_class: flags.BlankClass = None,
    drop: flags.Drop = None,
    keep: flags.Keep = None,
    categorical: flags.Categorical = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    link_header: flags.LinkHeader = None,
    benign: flags.Benign = None,
    threats: flags.Threats = None,
    workers: Annotated[int | None, option("N", "Trials at once. Default: as many as fit.")] = None,
    seed: flags.Seed = None,
    address: flags.Address = None,
    wait: flags.Wait = None,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Run a study of the SSA-LightGBM paper, and show its figures beside the paper's."""
    run(
        with_progress(lambda **options: distsec.reproduce(**options)),
        show,
        locals(),
        interrupted=flags.RESUME_HINT,
    )


def show(result: Result) -> None:
    for each in result["tables"]:
        say(f"{each['title']}. The paper's figures are in brackets.")
        table(
            [each["subject"], *map(heading, each["measures"])],
            [[row["name"], *(cell(row, m) for m in each["measures"])] for row in each["rows"]],
        )
        for remark in dict.fromkeys(row["remark"] for row in each["rows"] if "remark" in row):
            names = [row["name"] for row in each["rows"] if row.get("remark") == remark]
            say(f"{', '.join(names)}: {remark}.")
    if (test := result["test"])["ceiling"] < 1:
        say(f"No classifier can pass {test['ceiling']:.2%} on these {test['rows']:,} test rows.")
