"""The stages of ``tune``, from reading to the finished run folder."""

from collections.abc import Callable

from distsec.cluster.executor import Executor
from distsec.commands.tune import COMMAND
from distsec.commands.tune.journal import require_same_search, require_same_space
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import Prepared, prepare
from distsec.commands.tune.result import TuneResult
from distsec.commands.tune.search import (
    SearchResult,
    run_search,
    trial_workers,
)
from distsec.commands.tune.steering import read_steering
from distsec.commands.tune.summary import summarise
from distsec.core.progress import Progress
from distsec.core.runs.run import open_run
from distsec.io.write import write_parts
from distsec.learning.columns import describe_columns
from distsec.learning.reading import open_inputs
from distsec.methods.boosting.classifier import BoostedClassifier
from distsec.methods.situation.calibration import HeldOut, calibrate
from distsec.models.folder import Manifest
from distsec.scoring.model import SituationModel


def run_stages(
    options: TuneOptions,
    progress: Progress,
    extend: Callable[[TuneResult, str], TuneResult],
    began: float,
) -> TuneResult:
    """Tune a model, test it once, and write the run folder."""
    steering = read_steering(options)
    with open_run(COMMAND, options) as run, open_inputs(options, run) as holder:
        if finished := run.finished_result(progress):
            return finished
        progress.stage("Reading")
        data = prepare(options, holder)
        require_same_search(run, data)
        require_same_space(run, steering)
        for line in describe_columns(data.label, data.classes, data.inputs, data.dropped):
            progress.say(line)

        run.claim()
        if not holder.is_remote:
            progress.stage("Starting Ray")
        with trial_workers(run, options) as workers:
            run.begin()  # Only once Ray is known to be usable, since it may clear an earlier run.
            search = run_search(run, data, options, steering, workers, progress, began)
            progress.stage("Calibrating situation values")
            _situation_model(data, search, options, workers[0]).save(run.draft / "model")
        progress.stage("Scoring the test rows")
        result = extend(summarise(run, data, search, options), str(run.draft))
        progress.stage("Writing the report")
        write_parts(data.split_file(), run.draft / "split.csv")
        run.finish(result)
        return result


def _situation_model(
    data: Prepared, search: SearchResult, options: TuneOptions, executor: Executor
) -> SituationModel:
    winner = search.winner
    manifest = Manifest(
        kind="situation",
        inputs=data.inputs,
        label=data.label,
        classes=data.classes,
        synthetic=options.synthetic,
    )
    features = search.selection.chosen
    classifier = BoostedClassifier(data.inputs, data.classes, features, winner.forest, winner.rule)
    rows = data.sample.rows
    stream = data.sample.stream
    held_out = HeldOut(
        winner.probabilities[stream], rows.y[stream], rows.part[stream], data.sample.is_in_stretch
    )
    scale = data.threat_scale
    calibration = calibrate(held_out, scale, data.classes, options.seed, executor=executor)
    return SituationModel(manifest, classifier, calibration, scale, *executor.get(search.summary))
