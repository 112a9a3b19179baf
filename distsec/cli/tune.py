from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, share, table
from distsec.cli.evaluate import show_classes
from distsec.cli.flags import DATA_PANEL, option
from distsec.cli.progress import with_progress

_SEARCH = "Search"


def tune(
    data: flags.Data,
    out: Annotated[str, option("DIR", "The run folder to write.")],
    test: Annotated[
        str | None, option("FILE", "Test on this file, not on a fifth of DATA.")
    ] = None,
    split: Annotated[str | None, option("rows|time|host", "How to split. Default: rows.")] = None,
    label: flags.Label = None,
    blank_class: flags.BlankClass = None,
    drop: Annotated[list[str] | None, option("COL", "Leave a column out.", DATA_PANEL)] = None,
    keep: Annotated[
        list[str] | None, option("COL", "Use a column that is dropped by default.", DATA_PANEL)
    ] = None,
    categorical: Annotated[
        list[str] | None, option("COL", "Read a column's numbers as categories.", DATA_PANEL)
    ] = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    source: flags.Source = None,
    benign: flags.Benign = None,
    threats: flags.Threats = None,
    levels: flags.Levels = None,
    trials: Annotated[
        int | None, option("N", "Default: 60, or open with --minutes.", _SEARCH)
    ] = None,
    minutes: Annotated[
        float | None, option("M", "End the search this long after the run began.", _SEARCH)
    ] = None,
    objective: Annotated[
        str | None, option("macro-f1|accuracy", "Default: macro-f1, guarding accuracy.", _SEARCH)
    ] = None,
    features: Annotated[
        str | None, option("auto|all|paper", "Default: auto, where validation chooses.", _SEARCH)
    ] = None,
    searcher: Annotated[
        str | None, option("NAME", "ssa (default), ssa-paper, tpe or random.", _SEARCH)
    ] = None,
    population: Annotated[
        int | None, option("N", "Birds in the flock. Default: 10.", _SEARCH)
    ] = None,
    chaos: Annotated[bool, typer.Option(help="The chaotic start.", rich_help_panel=_SEARCH)] = True,
    firefly: Annotated[
        bool, typer.Option(help="The firefly step.", rich_help_panel=_SEARCH)
    ] = True,
    cpus_per_trial: Annotated[
        int | None, option("N", "Threads a fit. Default: 1.", _SEARCH)
    ] = None,
    seed: flags.Seed = None,
    address: flags.Address = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")] = False,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Tune a situation model on labelled flows, test it, and write a report."""
    run(
        with_progress(lambda **options: distsec.tune(**options)),
        show_tuned,
        locals(),
        interrupted="Interrupted. Add --resume to the same command to continue.",
    )


def show_tuned(result: Result) -> None:
    test, column, features = result["test"], result["one_column"][0], result["features"]
    kind = "synthetic " if result["synthetic"] else ""
    dropped = ", ".join(f"{name} ({reason})" for name, reason in result["dropped"].items())
    say(f"Tuned on {kind}flows in {result['seconds']:.0f} s: {result['trials']} trials.")
    say(f"Columns: {len(result['columns'])} used; dropped: {dropped or 'none'}.")
    say(f"Features: {len(features['kept'])}, by the route {features['route']!r}.")
    say("")

    def figures(name: str, of: Result) -> list[str]:
        return [name, share(of["accuracy"]), share(of["macro_f1"])]

    spans = [test[f"{key}_interval"] for key in ("accuracy", "macro_f1")]
    table(
        ["", "Accuracy", "Macro-F1"],
        [
            figures(f"Validation: best one column ({column['column']})", column),
            figures("Validation: model", result["validation"]),
            figures(f"Test: model ({test['rows']:,} {kind}rows)", test),
            ["Test: 90% interval", *(f"{low:.3f}-{high:.3f}" for low, high in spans)],
            ["Test: ceiling of any classifier", share(test["ceiling"]), ""],
        ],
    )
    show_classes(test)
