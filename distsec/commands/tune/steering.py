"""What the options ``space`` and ``start_from`` make of the search."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.space_file import PARAMETERS, ROUNDS, read_space
from distsec.core.errors import OptionError
from distsec.core.runs.contents import read_json
from distsec.core.storage import Location
from distsec.methods.boosting.spaces import (
    DEFAULT_SPACE,
    PORTFOLIO,
    FitLimits,
    ParameterSpace,
    Value,
    Values,
)

_RESULT = "metrics.json"
_EARLIER_TRIALS = 3


class Steering(NamedTuple):
    """Where the search may go, and where it begins."""

    given: dict[str, list[Value]]
    """The values of each parameter that the user named."""
    space: ParameterSpace
    limits: FitLimits
    starts: list[dict[str, float]]
    """Distinct configurations, as the numbers that a searcher draws."""

    @property
    def size(self) -> int:
        """The number of configurations."""
        return math.prod(axis.steps + 1 for axis in self.space.values())


class _EarlierTrial(BaseModel, allow_inf_nan=False):
    number: int
    params: dict[str, float]
    score: float


class _EarlierMember(BaseModel):
    trial: int


class _EarlierRun(BaseModel):
    history: list[_EarlierTrial] = Field(min_length=1)
    members: list[_EarlierMember]


def read_steering(options: TuneOptions) -> Steering:
    """Read the files that steer the search, and refuse any mistake in them."""
    given = read_space(options.space) if options.space else {}
    space = {**DEFAULT_SPACE, **{name: Values(tuple(each)) for name, each in given.items()}}
    space.pop(ROUNDS, None)
    rounds = tuple(map(int, given.get(ROUNDS, ())))
    rates = tuple(given.get("learning_rate", ()))
    limits = FitLimits(max(rounds, default=None), rounds, rates, frozenset(given))
    earlier = _best_trials(Location.of(options.start_from)) if options.start_from else []
    starts = []
    for params in (*earlier, *PORTFOLIO):
        complete = {name: each.default for name, each in PARAMETERS.items()} | PORTFOLIO[0]
        complete.update(params)
        point = {name: axis.drawn_for(complete[name]) for name, axis in space.items()}
        if point not in starts:
            starts.append(point)
    return Steering(given, space, limits, starts)


def files_to_send(run: Location, options: object) -> dict[str, Location]:
    """The one file of an earlier run that a job takes along."""
    _best_trials(run)
    return {_RESULT: run / _RESULT}


def _best_trials(run: Location) -> list[Mapping[str, Any]]:
    """The parameters of the trials in an earlier run's model, and then of its next best."""
    try:
        earlier = _EarlierRun.model_validate(read_json(run / _RESULT))
    except ValidationError:
        raise OptionError(
            "start_from", "is not the folder of a finished `tune` run.", run
        ) from None
    in_model = {member.trial for member in earlier.members}
    ranked = sorted(earlier.history, key=lambda trial: (trial.number not in in_model, -trial.score))
    return [trial.params for trial in ranked[:_EARLIER_TRIALS]]
