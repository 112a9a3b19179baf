"""``distsec reproduce``: one of the SSA-LightGBM paper's studies, beside the paper's figures."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from distsec.cluster.capacity import hire_for_trials
from distsec.cluster.ray_tasks import RayTasks
from distsec.cluster.session import ray_session
from distsec.errors import InputError
from distsec.models.metrics import ceiling
from distsec.report.pages import reproduce_page
from distsec.runs.folder import RunFolder, fingerprints
from distsec.situation.scale import TABLE_3
from distsec.tables.labels import class_key
from distsec.workflows.flows.choices import unknown_class_notes
from distsec.workflows.options import PathLike
from distsec.workflows.progress import Progress
from distsec.workflows.reproduce.bench import Bench
from distsec.workflows.reproduce.options import ReproduceOptions
from distsec.workflows.reproduce.studies import STUDIES
from distsec.workflows.tune.prepare import prepare
from distsec.workflows.tune.room import require_room
from distsec.workflows.tune.search import require_same_columns

_RECORDED = {"study", "data", "synthetic", "searcher", "trials", "repeats", "seed"}


def reproduce(
    study: str,
    data: PathLike | Sequence[PathLike],
    *,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Run a study, and write a run folder to ``out``.

    Takes the options of ``distsec reproduce``, and returns what it prints with ``--json``.
    """
    began, progress = time.monotonic(), progress or Progress()
    given = ReproduceOptions.parse(study=study, data=data, **options)
    folder = RunFolder(given.out, "reproduce")
    folder.check(overwrite=given.overwrite, resume=given.resume)
    if not (given.resume and folder.finished):
        require_room(given.tuning())
    progress.stage("Reading")
    parsed = given.officially_split()
    inputs = fingerprints([*parsed.data, *parsed.test_files])
    resuming = parsed.resume and folder.resumes(parsed.model_dump(), inputs, {"workers"})
    if resuming and folder.finished:
        progress.say(f"{folder.root} is finished already, and stays as it is.")
        return folder.metrics()
    prepared = prepare(parsed.tuning())
    if resuming:
        require_same_columns(folder, prepared.inputs.names)
    test, known = prepared.test, len(prepared.classes)
    if test.y.min() >= known:
        raise InputError("The test rows have none of the classes that the training rows have.")
    notes = prepared.notes + unknown_class_notes(test.classes[known:])
    if parsed.study == "classifiers":
        prepared.scale.impacts(prepared.classes)  # Refuses an unclear benign class.
        notes += prepared.scale.notes(prepared.classes)
    if parsed.searcher == "ssa" and parsed.study != "thresholds":
        notes.append("The searches move the birds as distsec does, not by the paper's equations.")
    if parsed is not given:
        notes.append(f"The official split: training on {parsed.data[0]}, testing on {parsed.test}.")
    if not TABLE_3.keys() <= set(map(class_key, prepared.classes)):
        notes.append("The paper's figures are for UNSW-NB15, which this is not.")

    progress.stage("Starting Ray")
    with folder.claimed(), ray_session(parsed.address, log_file=folder.ray_log):
        crew = hire_for_trials(parsed.workers, 1, parsed.wait)
        folder.begin(parsed.model_dump(), inputs, fresh=not resuming)
        bench = Bench(prepared, parsed, RayTasks(), crew, folder.journal(), progress)
        result = {
            **parsed.model_dump(include=_RECORDED),
            "split": {"by": prepared.split, "rows": dict(Counter(prepared.part_names.tolist()))},
            "test": {"rows": len(test.y), "ceiling": ceiling(test.groups, test.y)},
            "tables": STUDIES[parsed.study](bench),
            "notes": notes,
            "report": str(folder.report),
            "seconds": time.monotonic() - began,
        }
        folder.finish(result, reproduce_page(result))
    return result
