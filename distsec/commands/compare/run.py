"""``distsec compare``: two saved models on the same labelled flows."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from distsec.cluster.partitions import Partitions, records_of
from distsec.commands.compare import COMMAND
from distsec.commands.compare.differences import disagreement, joint_prediction, paired_differences
from distsec.commands.compare.options import CompareOptions
from distsec.commands.compare.result import CompareResult
from distsec.core.errors import InputError
from distsec.core.option_types import model_name
from distsec.core.progress import Progress
from distsec.core.runs.contents import read_config
from distsec.core.runs.run import open_run
from distsec.core.sources import Source
from distsec.core.spelling import spell
from distsec.core.storage import Location
from distsec.data.labels import find_benign, merge_classes
from distsec.data.splits import hash_columns
from distsec.io.batch import Batch
from distsec.io.read import Reading
from distsec.learning.testing import count_outcomes
from distsec.models.load import load
from distsec.models.metrics import RowOutcomes, distinct_rows_by_class
from distsec.scoring.context import with_model_context
from distsec.scoring.flow_source import open_flows, read_summary
from distsec.scoring.input_monitor import InputMonitor, InputStats, input_stats
from distsec.scoring.model import SituationModel
from distsec.scoring.resolve import (
    require_known_class,
    true_classes,
    unknown_class_notes,
    unlabelled_note,
)

_ROLES = ("Model", "Candidate")
_DECIDING = ("macro_f1", "detection_rate", "false_alarm_rate")


def run(options: CompareOptions, progress: Progress) -> CompareResult:
    """Score the labelled flows with both models, and bootstrap the differences."""
    names = [options.model, options.candidate]
    models = [load(name, "situation") for name in names]
    model, candidate = models
    known, _ = merge_classes(model.classes, candidate.classes)
    benign = _benign_class(models, known, options.benign)
    monitors = list(map(InputMonitor, models))
    also = [*candidate.manifest.inputs.names, model.manifest.label]
    with open_run(COMMAND, options) as run:
        with open_flows(model.manifest.inputs, options, options.address, also) as flows:
            flows = with_model_context(candidate.manifest.inputs, options, flows, flows.first())
            classes, outcomes = _score_both(flows, models, known, monitors, options)
            summary = read_summary(flows)
        present = [classes[k] for k in sorted(distinct_rows_by_class(outcomes))]
        require_known_class(options.data, known, present)
        overall, per_class = paired_differences(outcomes, classes, benign, options.seed)
        verdicts = {name: overall[name]["verdict"] for name in _DECIDING if name in overall}
        rows = sum(each["rows"] for each in per_class.values())
        unlabelled = monitors[0].rows - rows

        notes = flows.notes()
        for role, name, each, monitor in zip(_ROLES, names, models, monitors, strict=True):
            own = [*_learned_notes(name, flows.files), *monitor.notes()]
            own += unknown_class_notes(merge_classes(each.classes, present)[0][len(each.classes) :])
            notes += [f"{role}: {note}" for note in own]
        if unlabelled:
            notes.append(unlabelled_note(unlabelled, "rows"))
        if benign is None:
            notes.append(f"The benign class is unclear. Pass {spell('benign')} to compare alarms.")
        result: CompareResult = {
            "model": {"name": model_name(options.model), "version": model.manifest.version},
            "candidate": {
                "name": model_name(options.candidate),
                "version": candidate.manifest.version,
            },
            "data": options.data_names,
            "rows": rows,
            "unlabelled": unlabelled,
            "disagreement": disagreement(outcomes, len(classes)),
            "overall": overall,
            "per_class": per_class,
            "better": [name for name in verdicts if verdicts[name] == "better"],
            "worse": [name for name in verdicts if verdicts[name] == "worse"],
            "notes": notes,
            **summary,
        }
        if options.out:
            run.record_inputs(options.data)
            run.begin()
            run.finish(result)
        return result


def _benign_class(
    models: Sequence[SituationModel], classes: list[str], given: str | None
) -> str | None:
    if given:
        return find_benign(classes, given)
    named = [each.threat_scale.benign for each in models if each.threat_scale.benign]
    indexes = set(merge_classes(classes, named)[1].tolist())
    if len(indexes) > 1:
        raise InputError(
            f"The models take different classes for benign: {named[0]!r} and {named[1]!r}. Name "
            f"the right one with {spell('benign')}."
        )
    return classes[indexes.pop()] if indexes else None


class _Scored(NamedTuple):
    """The summary of a batch. Its classes are the models', and then any that only it has."""

    classes: list[str]
    stats: list[InputStats]


def _score_both(
    flows: Reading,
    models: list[SituationModel],
    known: list[str],
    monitors: list[InputMonitor],
    options: CompareOptions,
) -> tuple[list[str], RowOutcomes]:
    """Return all classes, and the outcomes of the labelled rows."""
    work = partial(_score_batch, models, known, options.label, options.blank_class)
    summaries, handles = zip(*flows.hold(work), strict=True)
    classes = known
    # Sorted, since the order in which new classes are met depends on where batches end.
    for name in sorted({name for each in summaries for name in each.classes}):
        classes, _ = merge_classes(classes, [name])
    for each in summaries:
        for monitor, stats in zip(monitors, each.stats, strict=True):
            monitor.add(stats)
    batches: Partitions[np.ndarray] = Partitions(flows.executor, handles)
    indexes = batches.each(merge_classes(classes, each.classes)[1] for each in summaries)
    records = batches.map(_with_shared_classes, indexes, len(classes))
    return classes, count_outcomes(records, monitors[0].rows)


def _score_batch(
    models: list[SituationModel],
    known: list[str],
    label: str | None,
    blank: str | None,
    batch: Batch,
) -> tuple[_Scored, np.ndarray]:
    encoded = [each.manifest.inputs.encode(batch) for each in models]
    predicted = []
    stats = []
    for model, x in zip(models, encoded, strict=True):
        _, as_known = merge_classes(known, model.classes)
        predicted.append(as_known[model.classifier.score(x).predictions].astype("i2"))
        stats.append(input_stats(model, x, batch).summary())
    classes, y = true_classes(batch, models[0].manifest.label, known, label, blank)
    hashes = hash_columns(column for x in encoded for column in x.T)
    records = records_of(hashes, y=y.astype("i2"), first=predicted[0], second=predicted[1])
    return _Scored(classes, stats), records[y >= 0]


def _with_shared_classes(records: np.ndarray, indexes: np.ndarray, classes: int) -> np.ndarray:
    joint = joint_prediction(records["first"].astype("i4"), records["second"], classes)
    return records_of(records["key"], y=indexes[records["y"]].astype("i2"), predicted=joint)


def _learned_notes(model: object, files: Sequence[Source]) -> Iterator[str]:
    """Say if a model's run folder shows that it learned from one of the files."""
    if not isinstance(model, str):
        return
    run_folder = re.sub(r"(?<=/)model/?$", "", model)
    config = read_config(Location.of(run_folder))
    learned = config.get("inputs", [])[: len(config.get("options", {}).get("data", []))]
    for file in files:
        name = PurePath(str(file)).name
        hashes = {each.get("sha256") for each in learned if PurePath(each["file"]).name == name}
        if hashes and file.sha256() in hashes:
            yield f"It learned from {file}, which flatters it. Compare on flows new to both."
