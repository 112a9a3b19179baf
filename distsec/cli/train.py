from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, share, table
from distsec.cli.figures import figures_row, interval_row, show_classes
from distsec.cli.flags import DATA_PANEL, option
from distsec.cli.progress import with_progress

_PRIVACY, _TRAINING, _RAY = "Privacy", "Training", "Workers"


def train(
    data: Annotated[
        list[str], typer.Argument(help="Files or folders of flows, or one .npz of images.")
    ],
    out: flags.Out,
    net: Annotated[
        str | None, option("NAME", "dp-alexnet (default), alexnet, cnn, mlp, lstm or rnn.")
    ] = None,
    test: flags.Test = None,
    test_share: Annotated[float | None, option("SHARE", "Held out. Default: 0.2.")] = None,
    epsilon: Annotated[float | None, option("E", "The whole budget. Default: 3.", _PRIVACY)] = None,
    delta: Annotated[
        float | None, option("D", "Default: 1e-5, and less above 10,000 rows.", _PRIVACY)
    ] = None,
    classes: Annotated[
        list[str] | None,
        option("A,B,...", "The public class list. Built in for known formats.", _PRIVACY),
    ] = None,
    rows: Annotated[
        int | None, option("N", "A public count of DATA's rows. Default: a noisy one.", _PRIVACY)
    ] = None,
    clip: Annotated[
        float | None, option("C", "The bound on a row's gradient. Default: 1.", _PRIVACY)
    ] = None,
    no_privacy: Annotated[
        bool, typer.Option("--no-privacy", help="Give no guarantee.", rich_help_panel=_PRIVACY)
    ] = False,
    label: flags.Label = None,
    blank_class: flags.BlankClass = None,
    drop: flags.Drop = None,
    keep: flags.Keep = None,
    categorical: flags.Categorical = None,
    numeric: Annotated[
        list[str] | None, option("COL", "Refuse words in a column.", DATA_PANEL)
    ] = None,
    pixel_max: Annotated[
        float | None, option("M", "Default: 255 for whole numbers, else 1.", DATA_PANEL)
    ] = None,
    context: flags.Context = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    source: flags.Source = None,
    link_header: flags.LinkHeader = None,
    benign: flags.Benign = None,
    threats: flags.Threats = None,
    levels: flags.Levels = None,
    preset: Annotated[
        str | None, option("paper", "Start from the paper's hyperparameters.", _TRAINING)
    ] = None,
    epochs: Annotated[
        float | None, option("N", "Default: 20, and fewer for large data.", _TRAINING)
    ] = None,
    batch_size: Annotated[
        int | None, option("N", "Expected rows a step, over all workers.", _TRAINING)
    ] = None,
    learning_rate: Annotated[float | None, option("R", "At the first step.", _TRAINING)] = None,
    dropout: Annotated[float | None, option("P", "Default: 0.1.", _TRAINING)] = None,
    workers: Annotated[
        int | None, option("N", "Default: as many as are free and useful.", _RAY)
    ] = None,
    cpus_per_worker: Annotated[int | None, option("N", "Default: 1.", _RAY)] = None,
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Give each worker a GPU.", rich_help_panel=_RAY)
    ] = False,
    address: flags.Address = None,
    wait: flags.Wait = None,
    seed: Annotated[
        int | None, option("S", "Of the split and first weights, never of noise. Default: 0.")
    ] = None,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Train a differentially private network on flows or images, test it, and write a report."""
    run(
        with_progress(lambda **options: distsec.train(**options)),
        show,
        locals(),
        interrupted=flags.RESUME_HINT,
    )


def show(result: Result) -> None:
    test = result["test"]
    say(
        f"Trained {result['net']} ({result['weights']:,} weights) in "
        f"{result['seconds']['total']:.0f} s: {result['steps']:,} steps."
    )
    say("")
    table(
        ["", "Accuracy", "Macro-F1"],
        [
            figures_row(f"Test: model ({test['rows']:,} rows)", test),
            interval_row(test),
            ["Test: always the commonest class", share(test["commonest_class"]), ""],
        ],
    )
    show_classes(test)
    if result["privacy"]:
        unit = result["privacy"]["neighbours"].removeprefix("add or remove ")
        say(f"Private at epsilon {result['epsilon']}, delta {result['delta']:g}, for {unit}.")
        say(f"Share {result['model']} alone. These figures and all other files are confidential.")
