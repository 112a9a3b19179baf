from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, share, table
from distsec.cli.figures import figures_row, interval_row, show_classes
from distsec.cli.flags import option
from distsec.cli.progress import with_progress

_SEARCH = "Search"


def tune(
    data: flags.Data,
    out: flags.Out,
    test: flags.Test = None,
    split: Annotated[
        str | None, option("rows|time|host", "Default: time for sensor logs, else rows.")
    ] = None,
    max_false_alarms: Annotated[
        str | None, option("RATE", "Flag at most this share of benign flows, such as 0.01.")
    ] = None,
    label: flags.Label = None,
    blank_class: flags.BlankClass = None,
    drop: flags.Drop = None,
    keep: flags.Keep = None,
    categorical: flags.Categorical = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    source: flags.Source = None,
    link_header: flags.LinkHeader = None,
    context: flags.Context = None,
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
    workers: Annotated[
        int | None, option("N", "Trials at once. Default: as many as fit the CPUs.", _SEARCH)
    ] = None,
    memory: Annotated[
        float | None, option("GB", "Refuse data that needs more. Default: what is free.", _SEARCH)
    ] = None,
    seed: flags.Seed = None,
    address: flags.Address = None,
    wait: flags.Wait = None,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Tune a situation model on labelled flows, test it, and write a report."""
    run(
        with_progress(lambda **options: distsec.tune(**options)),
        show_tuned,
        locals(),
        interrupted=flags.RESUME_HINT,
    )


def show_tuned(result: Result) -> None:
    from distsec.workflows.learning.columns import describe_dropped

    test, column, features = result["test"], result["one_column"][0], result["features"]
    kind = "synthetic " if result["synthetic"] else ""
    say(f"Tuned on {kind}flows in {result['seconds']:.0f} s: {result['trials']} trials.")
    say(f"Split by {result['split']['by']}.")
    say(f"Columns: {len(result['columns'])} used; dropped: {describe_dropped(result['dropped'])}.")
    say(f"Features: {len(features['kept'])}, by the route {features['route']!r}.")
    say("")
    table(
        ["", "Accuracy", "Macro-F1"],
        [
            figures_row(f"Validation: best one column ({column['column']})", column),
            figures_row("Validation: model", result["validation"]),
            figures_row(f"Test: model ({test['rows']:,} {kind}rows)", test),
            interval_row(test),
            ["Test: ceiling of any classifier", share(test["ceiling"]), ""],
        ],
    )
    show_classes(test)
