"""``distsec tune``: from labelled flows to a tested situation model."""

import importlib.util
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from distsec.boosting.classifier import BoostedClassifier
from distsec.errors import InputError
from distsec.models.folder import Manifest
from distsec.report.pages import tune_page
from distsec.runs.folder import RunFolder, fingerprints
from distsec.situation.calibration import HeldOut, fit_estimator
from distsec.tables.write import write_tables
from distsec.workflows.load import load
from distsec.workflows.options import PathLike, TuneOptions
from distsec.workflows.prepare import Prepared, prepare
from distsec.workflows.progress import Progress
from distsec.workflows.situation_model import SituationModel
from distsec.workflows.tune_result import describe_columns, tune_result
from distsec.workflows.tune_search import Found, search

# Options that a resumed run may change: they do not alter what a finished trial means.
_FREE_ON_RESUME = {
    *("data", "test", "out", "resume", "overwrite", "trials", "minutes"),
    *("address", "cpus_per_trial", "threats", "levels", "benign"),
}


def tune(
    data: PathLike | Sequence[PathLike], *, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    """Tune a model, test it once, and write a run folder to ``out``.

    Takes the options of ``distsec tune``, and returns what it prints with ``--json``.
    """
    began, progress = time.monotonic(), progress or Progress()
    parsed = TuneOptions.parse(data=data, **options)
    if parsed.resume and parsed.overwrite:
        raise InputError("Pass --resume or --overwrite, not both.")
    if parsed.searcher == "tpe" and importlib.util.find_spec("optuna") is None:
        raise InputError("--searcher tpe needs Optuna. Install it with `pip install optuna`.")
    folder = RunFolder(parsed.out, "tune")
    folder.check(overwrite=parsed.overwrite, resume=parsed.resume)
    inputs = fingerprints([*parsed.data, *filter(None, [parsed.test])])
    resuming = parsed.resume and bool(folder.recorded())
    if resuming:
        _require_same_run(folder, parsed, inputs)
        if folder.finished:
            progress.say(f"{folder.root} is finished already, and stays as it is.")
            return folder.metrics()
    progress.stage("Reading")
    prepared = prepare(parsed)
    for line in describe_columns(prepared):
        progress.say(line)

    with folder.claimed():
        found = search(
            prepared,
            parsed,
            folder,
            progress,
            began,
            begin=lambda: folder.begin(parsed.model_dump(), inputs, fresh=not resuming),
        )
        progress.stage("Calibrating situation values")
        _situation_model(prepared, found, parsed).save(folder.root / "model")
        progress.stage("Scoring the test rows")
        result = tune_result(load(parsed.out, "situation"), prepared, found, parsed)
        result |= {"model": str(folder.root / "model"), "report": str(folder.report)}
        parts = pa.table({"part": pa.array(prepared.part_names, pa.string())})
        write_tables([parts], folder.root / "split.csv")
        folder.finish(result, tune_page(result))
    return result


def _require_same_run(
    folder: RunFolder, options: TuneOptions, inputs: list[dict[str, str]]
) -> None:
    recorded = folder.recorded()
    same = [file["sha256"] for file in recorded["inputs"]] == [file["sha256"] for file in inputs]
    # A file that moved from the data to --test would have been trained on.
    if not same or len(recorded["options"]["data"]) != len(options.data):
        raise InputError(
            f"Cannot resume {folder.root}: the data is not what the run began with. Give the same "
            "files, or start again with --overwrite."
        )
    for name, value in options.model_dump(exclude=_FREE_ON_RESUME).items():
        if (before := recorded["options"].get(name)) != value:
            raise InputError(
                f"Cannot resume {folder.root}: it began with --{name.replace('_', '-')} {before}, "
                f"not {value}. Repeat the first command's options, or start again with --overwrite."
            )


def _situation_model(prepared: Prepared, found: Found, options: TuneOptions) -> SituationModel:
    rows, scale, winner = prepared.development, prepared.scale, found.winner
    # While the benign class is unclear, the commonest stands in for sizing the intervals.
    commonest = prepared.classes[np.bincount(rows.y).argmax()]
    sizing = scale if scale.is_complete else scale.model_copy(update={"benign": commonest})
    held = HeldOut(winner.probabilities[found.merged_into], rows.y, rows.parts)
    return SituationModel(
        Manifest(
            kind="situation",
            inputs=prepared.inputs,
            label=prepared.label,
            classes=prepared.classes,
            synthetic=options.synthetic,
        ),
        BoostedClassifier(
            prepared.inputs, prepared.classes, found.selection.chosen, winner.forest, winner.rule
        ),
        fit_estimator(held, sizing.impacts(prepared.classes), options.seed),
        scale,
    )
