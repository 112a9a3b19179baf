from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table
from distsec.cli.flags import DATA_PANEL, option
from distsec.cli.progress import with_progress

_SERIES, _TRAINING = "Series", "Training"
_CAPTURES_SHOWN = 4


def forecast(
    data: flags.Data,
    out: Annotated[str | None, option("DIR", "The run folder. Required for training.")] = None,
    model: Annotated[
        str | None,
        option("MODEL", "A situation model that scores the flows, or a forecaster to apply."),
    ] = None,
    window: Annotated[str | None, option("SPAN", "Default: 5min.", _SERIES)] = None,
    history: Annotated[
        int | None, option("K", "Windows that a forecast looks at. Default: 16.", _SERIES)
    ] = None,
    horizon: Annotated[int | None, option("H", "Windows to forecast. Default: 6.", _SERIES)] = None,
    join: Annotated[
        bool,
        typer.Option(
            "--join", help="The files are one capture, as rotated logs.", rich_help_panel=_SERIES
        ),
    ] = False,
    by: Annotated[str | None, option("COL", "Each value is a capture.", _SERIES)] = None,
    nets: Annotated[
        str | None,
        option(
            "A,B", "Of dp-alexnet, alexnet, cnn, mlp, lstm, rnn; or none. Default: all.", _TRAINING
        ),
    ] = None,
    folds: Annotated[
        int | None, option("N", "Refits in validation, and in the test. Default: 2.", _TRAINING)
    ] = None,
    epochs: Annotated[
        float | None,
        option(
            "N",
            "At most. Default: 120, adjusted to give 300 to 4,000 steps.",
            _TRAINING,
        ),
    ] = None,
    workers: Annotated[
        int | None, option("N", "Networks at a time. Default: the free CPUs, up to 8.", _TRAINING)
    ] = None,
    label: flags.Label = None,
    blank_class: flags.BlankClass = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    source: flags.Source = None,
    destination: Annotated[
        str | None, option("COL", "The destination host column. Default: found.", DATA_PANEL)
    ] = None,
    link_header: flags.LinkHeader = None,
    benign: flags.Benign = None,
    threats: flags.Threats = None,
    levels: flags.Levels = None,
    seed: flags.Seed = None,
    address: flags.Address = None,
    wait: flags.Wait = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Forecast the situation of the next windows, with the best of six networks and two rules."""
    run(with_progress(lambda **options: distsec.forecast(**options)), show, locals())


def show(result: Result) -> None:
    name, horizon = result["forecaster"], result["horizon"]
    if "methods" in result:
        table(
            ["Method", "Validation RMSE", "Test RMSE", "MAE", "MAPE", "Right level", "In interval"],
            [
                [
                    method["method"] + " *" * (method["method"] == name),
                    f"{method['validation']['rmse']:.3f}",
                    *(f"{method['test'][key]:.3f}" for key in ("rmse", "mae")),
                    *(f"{method['test'][k]:.1%}" for k in ("mape", "level_accuracy", "coverage")),
                ]
                for method in result["methods"]
            ],
        )
        say(f"* {name} won on validation, and is the saved forecaster: {result['model']}")
    forecasts = result["forecasts"]
    for first in range(0, min(len(forecasts), _CAPTURES_SHOWN * horizon), horizon):
        say(f"After {forecasts[first]['capture']}, by {name}:")
        table(
            ["From (UTC)", "Situation", "90% interval", "Level"],
            [
                [f["start"], f"{f['situation']:.2f}", f"{f['low']:.2f}-{f['high']:.2f}", f["level"]]
                for f in forecasts[first : first + horizon]
            ],
            text=(0, 3),
        )
    if (more := len(forecasts) // horizon - _CAPTURES_SHOWN) > 0:
        say(f"And {more:,} more captures: see --json or --out.")
