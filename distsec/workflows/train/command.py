"""``distsec train``: from labelled flows or images to a tested, differentially private network."""

import time
from collections.abc import Sequence
from typing import Any

from distsec.errors import InputError
from distsec.extras import require_deep
from distsec.runs.folder import RunFolder, fingerprints
from distsec.storage import Location
from distsec.workflows.learning.columns import describe_columns
from distsec.workflows.options import PathLike, TrainOptions
from distsec.workflows.progress import Progress
from distsec.workflows.train.examples import Examples
from distsec.workflows.train.flow_examples import flow_examples
from distsec.workflows.train.image_examples import image_examples

# Options that a resumed run may change: they alter neither the plan nor what it costs.
_FREE_ON_RESUME = {"workers", "cpus_per_worker", "gpu"}


def train(
    data: PathLike | Sequence[PathLike], *, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    """Train a network, test it once, and write a run folder to ``out``.

    Takes the options of ``distsec train``, and returns what it prints with ``--json``.
    """
    began, progress = time.monotonic(), progress or Progress()
    parsed = TrainOptions.parse(data=data, **options)
    require_deep("`train`")
    folder = RunFolder(parsed.out, "train")
    folder.check(overwrite=parsed.overwrite, resume=parsed.resume)
    inputs = fingerprints([*parsed.data, *parsed.test_files])

    def is_resuming() -> bool:
        return parsed.resume and folder.resumes(parsed.model_dump(), inputs, _FREE_ON_RESUME)

    if is_resuming() and folder.finished:
        progress.say(f"{folder.root} is finished already, and stays as it is.")
        return folder.metrics()
    progress.stage("Reading")
    examples = read_examples(parsed, as_format_1=is_resuming() and folder.began_in_format == 1)
    if examples.dropped is not None:
        model = examples.manifest
        for line in describe_columns(model.label, model.classes, model.inputs, examples.dropped):
            progress.say(line)
    for note in examples.notes:  # While there is time to stop and save the budget.
        progress.say(f"Note: {note}")

    # Imported late, so that input which can be refused is refused without loading torch.
    from distsec.report.pages import train_page
    from distsec.workflows.train.result import save_model, train_result
    from distsec.workflows.train.steps import take_steps

    with folder.claimed():
        # Asked again, since another run may have written the folder while this one read.
        trained = take_steps(examples, parsed, folder, inputs, progress, resuming=is_resuming())
        progress.stage("Scoring the test rows")
        save_model(trained, examples, folder.draft / "model", parsed.seed)
        result = train_result(trained, examples, parsed, folder.draft)
        result |= {"model": str(folder.root / "model"), "report": str(folder.report)}
        result["seconds"]["total"] = time.monotonic() - began
        folder.finish(result, train_page(result))
    return result


def read_examples(options: TrainOptions, *, as_format_1: bool = False) -> Examples:
    if any(Location.of(uri).suffix == ".npz" for uri in options.data):
        return image_examples(options)
    if options.pixel_max:
        raise InputError("--pixel-max is for images in an .npz file, not for flow tables.")
    return flow_examples(options, as_format_1=as_format_1)
