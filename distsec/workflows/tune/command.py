"""``distsec tune``: from labelled flows to a tested situation model."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from distsec.boosting.classifier import BoostedClassifier
from distsec.extras import require_tpe
from distsec.models.folder import Manifest
from distsec.report.pages import tune_page
from distsec.runs.folder import RunFolder, fingerprints
from distsec.situation.calibration import HeldOut, calibrate
from distsec.tables.splits import VALIDATION
from distsec.tables.write import write_tables
from distsec.workflows.flows.situation_model import SituationModel, portrait
from distsec.workflows.learning.columns import describe_columns
from distsec.workflows.load import load
from distsec.workflows.options import PathLike, TuneOptions
from distsec.workflows.progress import Progress
from distsec.workflows.tune.prepare import Prepared, prepare
from distsec.workflows.tune.result import tune_result
from distsec.workflows.tune.room import require_room
from distsec.workflows.tune.search import Found, require_same_columns, search

# Options that a resumed run may change: they do not alter what a finished trial means.
_FREE_ON_RESUME = {"trials", "minutes", "workers", "cpus_per_trial", "memory", "max_false_alarms"}


def tune(
    data: PathLike | Sequence[PathLike], *, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    """Tune a model, test it once, and write a run folder to ``out``.

    Takes the options of ``distsec tune``, and returns what it prints with ``--json``.
    """
    return run_tune(TuneOptions.parse(data=data, **options), progress or Progress())


def run_tune(
    parsed: TuneOptions,
    progress: Progress,
    amend: Callable[[dict[str, Any], str], None] | None = None,
) -> dict[str, Any]:
    """``amend`` may add to the result before it is saved. It is also given the model's folder."""
    began = time.monotonic()
    if parsed.searcher == "tpe":
        require_tpe()
    folder = RunFolder(parsed.out, "tune")
    folder.check(overwrite=parsed.overwrite, resume=parsed.resume)
    if not (parsed.resume and folder.finished):
        require_room(parsed)
    inputs = fingerprints([*parsed.data, *parsed.test_files])
    resuming = parsed.resume and folder.resumes(parsed.model_dump(), inputs, _FREE_ON_RESUME)
    if resuming and folder.finished:
        progress.say(f"{folder.root} is finished already, and stays as it is.")
        return folder.metrics()
    progress.stage("Reading")
    prepared = prepare(parsed)
    if resuming:
        require_same_columns(folder, prepared.inputs.names)
    for line in describe_columns(
        prepared.label, prepared.classes, prepared.inputs, prepared.dropped
    ):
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
        _situation_model(prepared, found, parsed).save(folder.draft / "model")
        progress.stage("Scoring the test rows")
        result = tune_result(load(str(folder.draft), "situation"), prepared, found, parsed)
        result |= {"model": str(folder.root / "model"), "report": str(folder.report)}
        parts = pa.table({"part": pa.array(prepared.part_names, pa.string())})
        write_tables([parts], folder.draft / "split.csv")
        if amend:
            amend(result, str(folder.draft))
        folder.finish(result, tune_page(result))
    return result


def _situation_model(prepared: Prepared, found: Found, options: TuneOptions) -> SituationModel:
    rows, scale, winner = prepared.development, prepared.scale, found.winner
    held = HeldOut(winner.probabilities[rows.merged_into], rows.y, rows.parts)
    merged, benign = rows.merged, scale.benign_index(prepared.classes)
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
        calibrate(held, scale, prepared.classes, options.seed),
        scale,
        *portrait(
            prepared.inputs, merged.x, merged.y, merged.weight, merged.part == VALIDATION, benign
        ),
    )
