"""``distsec train``: from labelled flows or images to a tested, differentially private network."""

import time

from distsec.cluster.executor import Executor
from distsec.cluster.session import is_connected
from distsec.commands.train import COMMAND
from distsec.commands.train.examples import Examples
from distsec.commands.train.flow_examples import flow_examples
from distsec.commands.train.image_examples import image_examples
from distsec.commands.train.options import TrainOptions
from distsec.commands.train.result import TrainResult
from distsec.core.errors import OptionError
from distsec.core.extras import require_extra
from distsec.core.progress import Progress
from distsec.core.runs.run import open_run
from distsec.learning.columns import describe_columns
from distsec.learning.reading import open_inputs
from distsec.tracking.tracked import tracked


def run(options: TrainOptions, progress: Progress) -> TrainResult:
    """Train a network, test it once, and write the run folder."""
    return tracked(options, progress, lambda: _train(options, progress))


def _train(options: TrainOptions, progress: Progress) -> TrainResult:
    began = time.monotonic()
    require_extra("deep", "`train`")
    ray_stays_up = is_connected()
    with open_run(COMMAND, options) as run, open_inputs(options, run) as executor:
        if finished := run.finished_result(progress):
            return finished
        progress.stage("Reading")
        as_format_1 = run.is_resuming() and run.folder.began_in_format == 1
        examples = read_examples(options, executor, as_format_1=as_format_1)
        if examples.dropped is not None:
            manifest = examples.manifest
            lines = describe_columns(
                manifest.label, manifest.classes, manifest.inputs, examples.dropped
            )
            for line in lines:
                progress.say(line)
        for note in examples.notes:  # While there is time to stop and save the budget.
            progress.say(f"Note: {note}")

        # Imported late, so that input which can be refused is refused without loading torch.
        from distsec.commands.train.saving import save_model
        from distsec.commands.train.summary import summarise
        from distsec.commands.train.training import take_steps

        run.claim()
        training = take_steps(examples, options, run, progress, ray_stays_up=ray_stays_up)
        progress.stage("Scoring the test rows")
        save_model(training, examples, run.draft / "model", options.seed)
        result = summarise(training, examples, options, run, began)
        progress.stage("Writing the report")
        run.finish(result)
        return result


def read_examples(
    options: TrainOptions, executor: Executor | None = None, *, as_format_1: bool = False
) -> Examples:
    """Read the data as images if it is an ``.npz`` file, and else as flows."""
    executor = executor or Executor()
    if options.has_images:
        return image_examples(options, executor)
    if options.pixel_max:
        raise OptionError("pixel_max", "is for images in an .npz file, not for flow tables.")
    return flow_examples(options, executor, as_format_1=as_format_1)
