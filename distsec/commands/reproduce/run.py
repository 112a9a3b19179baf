"""``distsec reproduce``: a study of the SSA-LightGBM paper, beside its published figures."""

import time

from distsec.cluster.capacity import plan_trial_workers
from distsec.cluster.ray_executor import RayExecutor
from distsec.cluster.session import ray_session
from distsec.commands.reproduce import COMMAND
from distsec.commands.reproduce.experiment import Experiment
from distsec.commands.reproduce.options import ReproduceOptions
from distsec.commands.reproduce.result import ReproduceResult
from distsec.commands.reproduce.studies import STUDIES
from distsec.commands.tune.journal import record_sample, require_same_search
from distsec.commands.tune.prepare import Prepared, prepare
from distsec.core.errors import InputError
from distsec.core.progress import Progress
from distsec.core.runs.run import open_run
from distsec.io.names import folded_value
from distsec.methods.situation.threat_scale import DEFAULT_IMPACTS
from distsec.models.metrics import accuracy_ceiling, row_outcomes
from distsec.scoring.resolve import unknown_class_notes


def run(options: ReproduceOptions, progress: Progress) -> ReproduceResult:
    """Run a study, and write its run folder."""
    began = time.monotonic()
    with open_run(COMMAND, options) as run:
        progress.stage("Reading")
        official = options.with_official_split()
        options = official or options
        run.recorded_options = options.model_dump()
        run.record_inputs([*options.data, *options.test_files])
        if finished := run.finished_result(progress):
            return finished
        prepared = prepare(options.for_tune())
        require_same_search(run, prepared)
        test = prepared.test_block()
        if test.y.min() >= len(prepared.classes):
            raise InputError("The test rows have none of the classes that the training rows have.")
        notes = _notes(prepared, options, is_official=official is not None)

        progress.stage("Starting Ray")
        run.claim()
        with ray_session(options.address, log_file=run.folder.ray_log):
            worker_spec = plan_trial_workers(options.workers, 1, options.wait)
            run.begin()
            journal = run.folder.journal()
            record_sample(journal, prepared)
            experiment = Experiment(
                prepared, test, options, RayExecutor(), worker_spec, journal, progress
            )
            tables = STUDIES[options.study](experiment)
        ceiling = accuracy_ceiling(row_outcomes(test.hashes, test.y, test.y))
        result: ReproduceResult = {
            "data": options.data_names,
            "seed": options.seed,
            "synthetic": options.synthetic,
            "study": options.study,
            "trials": options.trials,
            "repeats": options.repeats,
            "searcher": options.searcher,
            "split": prepared.split,
            "test": {"rows": len(test.y), "ceiling": ceiling},
            "tables": tables,
            "notes": notes,
            "seconds": time.monotonic() - began,
            "report": str(run.folder.report),
        }
        run.finish(result)
        return result


def _notes(prepared: Prepared, options: ReproduceOptions, *, is_official: bool) -> list[str]:
    notes = prepared.notes + unknown_class_notes(prepared.test.classes[len(prepared.classes) :])
    if options.study == "classifiers":
        prepared.threat_scale.impacts(prepared.classes)  # Refuses an unclear benign class.
        notes += prepared.threat_scale.notes(prepared.classes)
    if options.searcher == "ssa" and options.study != "thresholds":
        notes.append(
            "The searches move the birds as distsec does, not by the equations of the "
            "SSA-LightGBM paper."
        )
    if prepared.sample.share < 1:
        notes.append(
            f"The study ran on a weighted sample of the {prepared.development.distinct:,} distinct "
            "training and validation rows."
        )
    if is_official:
        notes.append(
            f"The official split: training on {options.data[0]}, testing on {options.test}."
        )
    if not DEFAULT_IMPACTS.keys() <= set(map(folded_value, prepared.classes)):
        notes.append("The SSA-LightGBM paper's figures are for UNSW-NB15, which this is not.")
    return notes
