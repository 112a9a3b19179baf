"""The options of ``tune``."""

from typing import Annotated, Any, Literal

from pydantic import Field

from distsec.core.option_types import RAY, Count, Rate, Uri
from distsec.core.options import Accepts, Help, Input, NotInJobs, PythonOnly
from distsec.learning.options import LearningOptions, Track

DEFAULT_TRIALS = 60
_SEARCH = "Search"
Positive = Annotated[float, Field(gt=0)]
TrialWorkers = Annotated[
    Count | None, Help("Run this many trials at once.", "N", RAY, "as many as fit the free CPUs")
]


class TuneOptions(LearningOptions):
    """How to split the flows, and how to search for a model."""

    split: Annotated[
        Literal["rows", "time", "host"] | None,
        Help(
            "How to divide the data into training, validation and test rows.",
            default="time for sensor logs, and else rows",
        ),
    ] = None
    max_false_alarms: Annotated[
        Rate | None, Help("Flag at most this share of benign flows, such as 0.01 or 1%.", "RATE")
    ] = None
    trials: Annotated[
        Count | None,
        Help(
            "Run exactly this many trials.",
            "N",
            _SEARCH,
            f"up to {DEFAULT_TRIALS} while they gain, or as many as fit in {{minutes}}",
        ),
    ] = None
    minutes: Annotated[
        Positive | None, Help("Finish the whole command in this many minutes.", "M", _SEARCH)
    ] = None
    space: Annotated[
        Uri | dict[str, Any] | None,
        Input(),
        Accepts("PathLike | Mapping[str, Any] | None"),
        Help(
            "Pin, narrow or add LightGBM parameters, with lines such as `num_leaves: [16, 64]`.",
            "FILE",
            _SEARCH,
        ),
    ] = None
    start_from: Annotated[
        Uri | None,
        Input("distsec.commands.tune.steering:files_to_send"),
        Help("Begin at the best trials of this earlier run.", "RUN", _SEARCH),
    ] = None
    objective: Annotated[
        Literal["macro-f1", "accuracy"],
        Help("What to maximise. Macro-F1 may cost up to half a point of accuracy.", group=_SEARCH),
    ] = "macro-f1"
    features: Annotated[
        Literal["auto", "all", "paper"],
        Help(
            "Use all columns, or the ICA and feature selection of the SSA-LightGBM paper. With "
            "auto, validation chooses.",
            group=_SEARCH,
        ),
    ] = "auto"
    searcher: Annotated[
        Literal["ssa", "ssa-paper", "tpe", "random"],
        Help(
            "The search algorithm: the sparrow search (ssa), its equations as the SSA-LightGBM "
            "paper prints them (ssa-paper), Optuna's TPE, or random search.",
            group=_SEARCH,
        ),
    ] = "ssa"
    population: Annotated[
        int,
        Field(ge=2, le=10_000),
        Help("The number of birds in the sparrow search.", "N", _SEARCH),
    ] = 10
    chaos: Annotated[bool, Help("Place the first birds with a chaotic map.", group=_SEARCH)] = True
    firefly: Annotated[bool, Help("Move the birds with a firefly step too.", group=_SEARCH)] = True
    workers: TrialWorkers = None
    cpus_per_trial: Annotated[
        Count, Help("The CPUs to reserve for each fit, and its threads.", "N", RAY)
    ] = 1
    memory: Annotated[
        Positive | None,
        Help("The memory that fits may use on each node, in GB.", "GB", RAY, "what Ray finds free"),
    ] = None
    track: Track = None
    callbacks: Annotated[
        list[Any],
        Field(exclude=True),
        PythonOnly(),
        NotInJobs("Call `distsec.tune` from Python."),
        Help("Ray Tune callbacks, which see each trial's parameters and figures."),
    ] = []

    def extras(self) -> list[str]:
        """TPE needs Optuna, and tracking MLflow."""
        needed = {"tpe": self.searcher == "tpe", "mlflow": self.track}
        return [extra for extra in needed if needed[extra]]

    @property
    def trial_limit(self) -> int | None:
        """The most trials to run. It is None if only ``minutes`` limits the search."""
        return self.trials or (None if self.minutes else DEFAULT_TRIALS)
