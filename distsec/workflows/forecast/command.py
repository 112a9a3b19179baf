"""``distsec forecast``: the situation of the next windows, and the forecaster that gives it."""

import time
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from distsec.errors import InputError, OptionError
from distsec.extras import require_deep
from distsec.models.folder import model_folder
from distsec.runs.folder import RunFolder, fingerprints
from distsec.storage import Location
from distsec.tables.write import write_tables
from distsec.workflows.flows.situation_model import SituationModel
from distsec.workflows.forecast.contest import folds_for, hold_contest
from distsec.workflows.forecast.flows import Observer
from distsec.workflows.forecast.model import ForecastModel
from distsec.workflows.forecast.options import FOR_TRAINING, ForecastOptions
from distsec.workflows.forecast.result import backtest_table, contest_result, timelines
from distsec.workflows.load import load
from distsec.workflows.options import PathLike
from distsec.workflows.progress import Progress


def forecast(
    data: PathLike | Sequence[PathLike], *, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    """Train a forecaster into ``out``, or apply the one that ``model`` names.

    Takes the options of ``distsec forecast``, and returns what it prints with ``--json``.
    """
    parsed = ForecastOptions.parse(data=data, **options)
    folder = RunFolder(parsed.out, "forecast") if parsed.out else None
    if folder:
        folder.check(overwrite=parsed.overwrite)
    model = load(parsed.model) if parsed.model else None
    if isinstance(model, ForecastModel):
        return _apply(model, parsed, folder)
    if not isinstance(model, SituationModel | None):
        raise OptionError("model", f"{parsed.model} is no situation model and no forecaster.")
    if not folder:
        raise OptionError("out", "is required, unless --model names a saved forecaster.")
    if model and (parsed.label or parsed.blank_class):
        raise InputError("--model scores the flows, so --label and --blank-class have no use.")
    if parsed.nets:
        require_deep("Without --nets none, `forecast`")
    return _train(model, parsed, folder, progress or Progress())


def _train(
    scorer: SituationModel | None, options: ForecastOptions, folder: RunFolder, progress: Progress
) -> dict[str, Any]:
    began, reading = time.monotonic(), options.reading()
    progress.stage("Reading")
    with threadpool_limits(1):  # As in an endpoint: BLAS rounds by its number of threads.
        observed = Observer(options, scorer).observe(reading)
    folds, series = folds_for(observed.series, options), observed.series
    with folder.claimed():
        inputs = fingerprints(options.data)
        contest = hold_contest(observed, folds, scorer, options, folder.ray_log, progress)
        result = contest_result(contest, observed, folds)
        result |= {
            "timelines": timelines(series, options.history, contest),
            "model": str(folder.root / "model"),
            "data": options.data,
            "seconds": time.monotonic() - began,
        }
        result["notes"] = reading.notes() + result["notes"]
        folder.begin(options.model_dump(), inputs, fresh=True)
        contest.model.save(folder.draft / "model")
        write_tables([backtest_table(contest, series)], folder.draft / "backtest.csv")
        return _finish(folder, result)


def _apply(
    model: ForecastModel, options: ForecastOptions, folder: RunFolder | None
) -> dict[str, Any]:
    for name in options.model_fields_set.intersection(FOR_TRAINING):
        raise OptionError(name, f"is for training. The forecaster in {options.model} has its own.")
    if (
        folder
        and (folder.root / "model").path == model_folder(Location.of(str(options.model))).path
    ):
        raise OptionError("out", f"{folder.root} holds the forecaster. Name another folder.")
    reading = options.reading()
    with threadpool_limits(1):
        result, series = model.apply(reading, options)
    result |= {"data": options.data, "notes": reading.notes() + result["notes"]}
    if not folder:
        return result
    with folder.claimed():
        resolved = options.model_dump() | dict.fromkeys(FOR_TRAINING)
        folder.begin(resolved, fingerprints(options.data), fresh=True)
        return _finish(folder, result | {"timelines": timelines(series, result["history"], None)})


def _finish(folder: RunFolder, result: dict[str, Any]) -> dict[str, Any]:
    from distsec.report.forecast_plots import forecast_plot  # Matplotlib is slow to import.
    from distsec.report.pages import forecast_page

    result["report"] = str(folder.report)
    write_tables([pa.Table.from_pylist(result["forecasts"])], folder.draft / "forecast.csv")
    (folder.draft / "forecast.svg").write_bytes(forecast_plot(result).encode())
    folder.finish(result, forecast_page(result))
    return result
