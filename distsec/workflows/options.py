"""Options, under the names that the CLI, job files and the Python API share."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from distsec.deep.architecture import Net
from distsec.errors import InputError, OptionError
from distsec.grey.weights import Weighting
from distsec.situation.scale import limit_of
from distsec.storage import Location, check_uri
from distsec.tables.folders import FlowFiles, flow_files
from distsec.tables.read import Reader, Reading
from distsec.tables.times import DateOrder
from distsec.workflows.option_types import (
    ASCENDING,
    LISTED,
    LOWER,
    ONE_OR_MANY,
    Count,
    Lateness,
    Levels,
    LinkHeader,
    Names,
    Nets,
    Rate,
    Seed,
    Span,
    Uri,
    Uris,
    Wait,
)

DEFAULT_TRIALS = 60
_PAPER = {
    "epochs": 120,
    "batch_size": 128,
    "learning_rate": 5e-4,
    "dropout": 0.5,
    "test_share": 0.3,
}
PathLike = str | os.PathLike[str]


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, **options: Any) -> Self:
        """Validate options, and find the files that they stand for."""
        return cls.validated(**options)

    @classmethod
    def validated(cls, **options: Any) -> Self:
        """An option that is None takes its default. No file is looked at."""
        for value in options.values():
            for each in value if isinstance(value, list | tuple) else [value]:
                check_uri(str(each))
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]) if first["loc"] else next(iter(options))
            if first["type"] in ("missing", "extra_forbidden"):
                state = "is required" if first["type"] == "missing" else "is not an option"
                raise OptionError(name, f"{state}.") from None
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            reason = reason.partition(", unable to ")[0]
            raise OptionError(name, f"{_shown(first['input'])}: {reason}.") from None


def _shown(value: Any) -> str:
    is_plain = isinstance(value, str | int | float | list | tuple | dict | os.PathLike)
    return repr(value)[:200] if is_plain else f"is a {type(value).__name__}"


class FlowOptions(Options):
    """Which flows to read, and how."""

    data: Uris
    link_header: LinkHeader | None = None
    time: str | None = None
    date_order: DateOrder | None = None
    first_hour: Annotated[int, Field(ge=0, le=23)] | None = None
    source: str | None = None
    _found: FlowFiles = FlowFiles([], [], {})

    @classmethod
    def parse(cls, **options: Any) -> Self:
        parsed = cls.validated(**options)
        found = flow_files(parsed.data, private=parsed.is_private, held_out=parsed.test_files)
        parsed._found = found
        return parsed.model_copy(update={"data": found.files})

    @property
    def is_private(self) -> bool:
        return False

    @property
    def test_files(self) -> list[str]:
        return []

    def reading(self) -> Reading:
        reader = Reader(self.link_header, self._found.owners)
        return Reading(list(map(Location.of_file, self.data)), reader, self._found.notes())


class ScaleOptions(FlowOptions):
    """How to judge flows."""

    benign: str | None = None
    threats: Uri | None = None
    levels: Levels | None = None


class LearningOptions(ScaleOptions):
    """What every run that learns from labelled rows takes."""

    out: Uri
    test: Uri | None = None
    label: str | None = None
    blank_class: str | None = None
    drop: Names = []
    keep: Names = []
    categorical: Names = []
    seed: Seed = 0
    address: str | None = None
    workers: Count | None = None
    wait: Wait = 0
    resume: bool = False
    overwrite: bool = False
    synthetic: bool = False
    context: Span | None = None

    @property
    def test_files(self) -> list[str]:
        return flow_files([self.test]).files if self.test else []

    def test_reading(self) -> Reading:
        return FlowOptions.parse(data=self.test, link_header=self.link_header).reading()


class TuneOptions(LearningOptions):
    split: Literal["rows", "time", "host"] | None = None
    max_false_alarms: Rate | None = None
    memory: Annotated[float, Field(gt=0)] | None = None
    """Gigabytes."""
    objective: Literal["macro-f1", "accuracy"] = "macro-f1"
    features: Literal["auto", "all", "paper"] = "auto"
    searcher: Literal["ssa", "ssa-paper", "tpe", "random"] = "ssa"
    chaos: bool = True
    firefly: bool = True
    population: Annotated[int, Field(ge=2, le=10_000)] = 10
    trials: Count | None = None
    minutes: Annotated[float, Field(gt=0)] | None = None
    cpus_per_trial: Count = 1

    @property
    def trial_limit(self) -> int | None:
        """``minutes`` alone leaves the number of trials open."""
        return self.trials or (None if self.minutes else DEFAULT_TRIALS)


class TrainOptions(LearningOptions):
    net: Annotated[Net, LOWER] = "dp-alexnet"
    classes: Names = []
    numeric: Names = []
    pixel_max: Annotated[float, Field(gt=0)] | None = None
    no_privacy: bool = False
    epsilon: Annotated[float, Field(ge=0.01, le=100)] = 3.0
    delta: Annotated[float, Field(ge=1e-10, le=1e-3)] | None = None
    rows: Annotated[int, Field(ge=1, le=10**12)] | None = None
    clip: Annotated[float, Field(ge=1e-4, le=1e4)] = 1.0
    preset: Literal["paper"] | None = None
    epochs: Annotated[float, Field(gt=0, le=1e6)] | None = None
    batch_size: Count | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.1
    test_share: Annotated[float, Field(gt=0, le=0.8)] = 0.2
    cpus_per_worker: Count = 1
    gpu: bool = False

    @property
    def is_private(self) -> bool:
        return not self.no_privacy

    @classmethod
    def validated(cls, **options: Any) -> Self:
        given = {name: value for name, value in options.items() if value is not None}
        parsed = super().validated(**(_PAPER if given.get("preset") == "paper" else {}) | given)
        unused = [name for name in ("epsilon", "delta", "rows", "clip") if name in given]
        if parsed.no_privacy and unused:
            raise InputError(f"Pass --{unused[0]} or --no-privacy, not both.")
        if parsed.context and not parsed.no_privacy:
            raise OptionError(
                "context",
                "would void the guarantee: one flow would change many rows. Leave it out, or pass "
                "--no-privacy.",
            )
        return parsed


class DemoOptions(Options):
    out: Uri | None = None
    trials: Count = 24
    seed: Seed = 0
    address: str | None = None
    overwrite: bool = False


class ContextOptions(FlowOptions):
    out: Uri
    span: Span = "5min"


class PredictOptions(FlowOptions):
    model: Uri
    out: Uri
    explain: bool = False
    benign: str | None = None
    address: str | None = None


class EvaluateOptions(FlowOptions):
    model: Uri
    label: str | None = None
    blank_class: str | None = None
    benign: str | None = None


class WindowOptions(ScaleOptions):
    model: Uri
    window: str | None = None
    by: str | None = None
    fail_above: Annotated[str | float, BeforeValidator(limit_of)] | None = None


class FollowOptions(WindowOptions):
    lateness: Lateness = 600
    state: Uri | None = None
    rotated: Annotated[list[Uri], ONE_OR_MANY] = []


class AssessOptions(WindowOptions):
    address: str | None = None
    out: Uri | None = None
    overwrite: bool = False


class StudyOptions(Options):
    """Of ``scale``."""

    out: Uri
    nodes: Annotated[
        list[Annotated[int, Field(ge=1, le=1024)]],
        LISTED,
        ASCENDING,
    ] = [1, 2]
    sizes: Annotated[
        list[Annotated[float, Field(gt=0, le=1)]],
        LISTED,
        ASCENDING,
    ] = [1.0]
    nets: Nets = []
    repeats: Annotated[int, Field(ge=1, le=100)] = 3
    steps: Annotated[int, Field(ge=1, le=100_000)] | None = None
    cpus_per_node: Annotated[int, Field(ge=1, le=1024)] | None = None
    gpus_per_node: Annotated[int, Field(ge=0, le=64)] = 0
    bandwidth: Annotated[float, Field(ge=1e-3, le=1e5)] = 10.0
    """Gbit/s."""
    latency: Annotated[float, Field(ge=0, le=1e4)] = 0.1
    """Milliseconds."""
    address: str | None = None
    wait: Wait = 0
    resume: bool = False
    overwrite: bool = False


class GradeOptions(Options):
    table: Uri | None = None
    """None for rows in memory."""
    sheet: str | None = None
    criteria: Uri | None = None
    votes: Uri | None = None
    name: str | None = None
    drop: Names = []
    keep: Names = []
    lower: Names = []
    higher: Names = []
    weights: Annotated[Weighting, LOWER] | None = None
    rho: Annotated[float, Field(gt=0, le=1)] | None = None
    spread: Annotated[float, Field(ge=0, lt=1)] = 0.25
    target: str | None = None
    model: Uri | None = None
    seed: Seed = 0
    out: Uri | None = None
    overwrite: bool = False
    example: bool = False
    template: Uri | None = None
