"""Each command's options, under the names that the CLI and the Python API share."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from distsec.errors import InputError
from distsec.grey.weights import Weighting
from distsec.situation.scale import Cuts
from distsec.tables.times import DateOrder

DEFAULT_TRIALS = 60
PathLike = str | os.PathLike[str]


def _path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


Uri = Annotated[str, Field(min_length=1), BeforeValidator(_path)]
Uris = Annotated[list[Uri], BeforeValidator(_one_or_many), Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(_one_or_many)]
Levels = Annotated[Cuts, BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, **options: Any) -> Self:
        """Validate options; one that is None takes its default."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]).replace("_", "-")
            if first["type"] in ("missing", "extra_forbidden"):
                state = "is required" if first["type"] == "missing" else "is not an option"
                raise InputError(f"--{name} {state}.") from None
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise InputError(f"--{name} {first['input']!r}: {reason}.") from None


class FlowOptions(Options):
    """How to read and judge flows."""

    data: Uris
    time: str | None = None
    date_order: DateOrder | None = None
    source: str | None = None
    benign: str | None = None
    threats: Uri | None = None
    levels: Levels | None = None


class TuneOptions(FlowOptions):
    out: Uri
    test: Uri | None = None
    label: str | None = None
    blank_class: str | None = None
    drop: Names = []
    keep: Names = []
    categorical: Names = []
    split: Literal["rows", "time", "host"] = "rows"
    objective: Literal["macro-f1", "accuracy"] = "macro-f1"
    features: Literal["auto", "all", "paper"] = "auto"
    searcher: Literal["ssa", "ssa-paper", "tpe", "random"] = "ssa"
    chaos: bool = True
    firefly: bool = True
    population: Annotated[int, Field(ge=2, le=10_000)] = 10
    trials: Annotated[int, Field(ge=1)] | None = None
    minutes: Annotated[float, Field(gt=0)] | None = None
    cpus_per_trial: Annotated[int, Field(ge=1)] = 1
    seed: Seed = 0
    address: str | None = None
    resume: bool = False
    overwrite: bool = False
    synthetic: bool = False

    @property
    def trial_limit(self) -> int | None:
        """``minutes`` alone leaves the number of trials open."""
        return self.trials or (None if self.minutes else DEFAULT_TRIALS)


class DemoOptions(Options):
    out: Uri | None = None
    trials: Annotated[int, Field(ge=1)] = 24
    seed: Seed = 0
    address: str | None = None
    overwrite: bool = False


class PredictOptions(Options):
    model: Uri
    data: Uris
    out: Uri


class EvaluateOptions(Options):
    model: Uri
    data: Uris
    label: str | None = None
    blank_class: str | None = None
    benign: str | None = None


class AssessOptions(FlowOptions):
    model: Uri
    window: str | None = None
    by: str | None = None
    out: Uri | None = None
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
    weights: Annotated[Weighting, BeforeValidator(lambda word: str(word).lower())] | None = None
    rho: Annotated[float, Field(gt=0, le=1)] | None = None
    spread: Annotated[float, Field(ge=0, lt=1)] = 0.25
    target: str | None = None
    model: Uri | None = None
    seed: Seed = 0
    out: Uri | None = None
    overwrite: bool = False
    example: bool = False
    template: Uri | None = None
