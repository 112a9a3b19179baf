"""Fits every method in every fold, and keeps the one that wins on validation."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from distsec.cluster.capacity import hire
from distsec.cluster.session import is_connected, ray_session
from distsec.errors import InputError, counted
from distsec.forecasting.backtest import Backtest
from distsec.forecasting.folds import (
    FEWEST_ERRORS,
    Fold,
    TooLittleHistory,
    plan_folds,
    windows_needed,
)
from distsec.forecasting.frame import CODES_A_DEVIATION, LAST, SMOOTHING
from distsec.forecasting.series import Series
from distsec.models.folder import Manifest
from distsec.situation.windows import Window
from distsec.tables.schema import Schema
from distsec.workflows.flows.situation_model import SituationModel
from distsec.workflows.forecast.flows import Observed
from distsec.workflows.forecast.model import NAMED_COLUMNS, ForecastModel, Settings, join_hint
from distsec.workflows.forecast.options import ForecastOptions
from distsec.workflows.progress import Progress

if TYPE_CHECKING:
    from distsec.deep.classifier import Network

_MOST_BY_DEFAULT = 8
Networks = dict[tuple[str, int], tuple["Network", int]]
"""By name and fold, each with its steps."""


class Contest(NamedTuple):
    model: ForecastModel
    backtest: Backtest
    methods: list[dict[str, Any]]


def folds_for(series: Series, options: ForecastOptions) -> list[Fold]:
    window = Window.parse(options.window)
    try:
        return plan_folds(series, options.history, options.horizon, options.folds)
    except TooLittleHistory as lack:
        needed = windows_needed(options.history, options.horizon)
        if lack.ahead:
            raise InputError(
                f"Too few windows of {window} have flows both then and {lack.ahead} later: "
                f"training, validation and test each need {FEWEST_ERRORS} such pairs. A capture "
                f"of {window.times(needed)} without gaps has them. Give a longer one or, if many "
                "windows are empty, change --window."
            ) from None
        raise InputError(
            f"Too little history: {len(series.value_W):,} windows of {window} have flows. With "
            f"--history {options.history} and --horizon {options.horizon} it takes {needed} "
            f"({window.times(needed)} of traffic), and {options.history - 1} more for each further "
            "capture. Give more flows, or a shorter --window." + join_hint(series)
        ) from None


def hold_contest(
    observed: Observed,
    folds: Sequence[Fold],
    scorer: SituationModel | None,
    options: ForecastOptions,
    ray_log: str | None,
    progress: Progress,
) -> Contest:
    series, final = observed.series, len(folds) - 1
    networks = _train(series, folds, options, ray_log, progress) if options.nets else {}

    def forecast(method: str, number: int) -> Any:
        frame, rows = folds[number].frame, folds[number].rows_N
        network, _ = networks.get((method, number), (None, 0))
        outputs = network.outputs(frame.grids(series, rows)) if network else None
        return frame.forecast(method, series, rows, outputs)

    names = (LAST, SMOOTHING, *options.nets)
    forecasts = {name: [forecast(name, number) for number in range(final)] for name in names}
    backtest = Backtest.of(series, folds[:final], forecasts)
    block = 2 * options.horizon * int(len(series.value_W) / len(set(series.window_W.tolist())))
    methods = [
        backtest.figures(name, observed.scale.cuts, block)
        | {"steps": [steps for (net, _), (_, steps) in networks.items() if net == name]}
        for name in names
    ]
    winner = backtest.winner()
    settings = Settings.model_validate(
        {
            "method": winner,
            "window": options.window,
            "frame": folds[final].frame,
            "margins": backtest.margins(winner, with_test=True),
            "scale": observed.scale,
            "blank_class": options.blank_class,
            "date_order": options.date_order,
            "first_hour": options.first_hour,
            "columns": {key: name for key in NAMED_COLUMNS if (name := getattr(options, key))},
            "scorer": scorer and scorer.manifest,
        }
    )
    manifest = Manifest(
        kind="forecast",
        inputs=scorer.manifest.inputs if scorer else Schema(columns=[]),
        label=observed.label,
        classes=list(series.impacts),
        synthetic=options.synthetic or bool(scorer and scorer.manifest.synthetic),
    )
    network, _ = networks.get((winner, final), (None, 0))
    return Contest(ForecastModel(manifest, settings, network, scorer), backtest, methods)


def _train(
    series: Series,
    folds: Sequence[Fold],
    options: ForecastOptions,
    ray_log: str | None,
    progress: Progress,
) -> Networks:
    from distsec.deep.classifier import Network
    from distsec.deep.ray_train import fit_each
    from distsec.deep.regression import Regression

    pairs = list(product(options.nets, range(len(folds))))
    fits = [
        (Regression(net, CODES_A_DEVIATION, options.seed, options.epochs), n) for net, n in pairs
    ]
    lessons, lasting = [fold.lesson(series) for fold in folds], is_connected()
    progress.stage("Starting Ray")
    with ray_session(options.address, log_file=ray_log):
        crew = hire(options.workers, 1, False, min(len(fits), _MOST_BY_DEFAULT), options.wait)
        progress.stage(f"Training {len(fits)} networks on {counted(crew.workers, 'worker')}")
        fitted = fit_each(
            fits, lessons, crew, lambda done: progress.count("Networks", done, len(fits)), lasting
        )
    return {
        pair: (Network.from_files(each.files, options.horizon), each.steps)
        for pair, each in zip(pairs, fitted, strict=True)
    }
