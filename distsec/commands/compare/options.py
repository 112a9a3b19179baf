"""The options of ``compare``."""

from typing import Annotated

from distsec.core.option_types import Overwrite, Seed, Uri
from distsec.core.options import Help, NotInJobs
from distsec.io.options import FlowOptions
from distsec.scoring.options import Benign, BlankClass, Label, Model, ScoringAddress


class CompareOptions(FlowOptions):
    """Which two models to compare, on which labelled flows."""

    model: Annotated[Model, Help("The model in use: a run folder, or the model folder in it.")]
    candidate: Annotated[Model, Help("The model that might replace it.")]
    fail_if_worse: Annotated[
        bool,
        NotInJobs("Run `distsec compare` itself."),
        Help(
            "Exit with status 1 if the candidate is worse beyond chance in macro-F1, detection or "
            "false alarms."
        ),
    ] = False
    out: Annotated[Uri | None, Help("Write a report to this folder.", "DIR")] = None
    overwrite: Overwrite = False
    label: Label = None
    blank_class: BlankClass = None
    benign: Benign = None
    seed: Seed = 0
    address: ScoringAddress = None
