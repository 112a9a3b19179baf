"""The LightGBM parameters that are searched. One fit scores all values of ``n_estimators``."""

from collections.abc import Mapping
from typing import NamedTuple

Value = bool | int | float


class Axis(NamedTuple):
    """Values from ``first`` to ``last``, in steps."""

    first: float
    last: float
    step: float = 1
    log_offset: int = 0
    """If set, the steps are numbered from this, and those numbers are searched on a log scale."""

    @property
    def steps(self) -> int:
        """The number of steps from the first value to the last."""
        return round(abs(self.last - self.first) / self.step)

    def value(self, drawn: float) -> float:
        """Turn the number that a searcher drew into the parameter's value."""
        if self.log_offset:
            drawn = self.first + (drawn - self.log_offset) * (self.last - self.first) / self.steps
        return round(drawn) if self.step == 1 else round(drawn, 9)

    def drawn_for(self, value: float) -> float:
        """Return the number to draw for the value that is nearest to this one."""
        index = round((value - self.first) / (self.last - self.first) * self.steps)
        index = min(max(index, 0), self.steps)
        if self.log_offset:
            return self.log_offset + index
        return self.value(self.first + index * self.step)


class Values(NamedTuple):
    """The values that a user allows a parameter, in order. A searcher draws their indexes."""

    allowed: tuple[Value, ...]

    @property
    def steps(self) -> int:
        """The number of steps from the first value to the last."""
        return len(self.allowed) - 1

    def value(self, drawn: float) -> Value:
        """Turn the number that a searcher drew into the parameter's value."""
        return self.allowed[round(drawn)]

    def drawn_for(self, value: float) -> int:
        """Return the number to draw for the value that is nearest to this one."""
        return min(range(len(self.allowed)), key=lambda index: abs(self.allowed[index] - value))


class FitLimits(NamedTuple):
    """What every fit keeps to, also the final one, which lowers the rate and adds rounds."""

    most_rounds: int | None = None
    rounds: tuple[int, ...] = ()
    rates: tuple[float, ...] = ()
    """The rounds and learning rates that the user allows, in order. Empty allows any."""
    named: frozenset[str] = frozenset()
    """The parameters that the user has set. Their penalties are never raised."""

    def rounds_up_to(self, most: float) -> int:
        """Return the most rounds that are allowed within a limit, or else the fewest."""
        if not self.rounds:
            return int(most)
        return max((each for each in self.rounds if each <= most), default=self.rounds[0])


ParameterSpace = Mapping[str, Axis | Values]

DEFAULT_SPACE: ParameterSpace = {
    "max_depth": Axis(4, 35),
    "num_leaves": Axis(5, 128, log_offset=5),
    "bagging_fraction": Axis(1, 0.1, 0.01, log_offset=1),
    "feature_fraction": Axis(0.1, 1, 0.01),
    "lambda_l1": Axis(0, 1, 0.01),
    "lambda_l2": Axis(0, 40, 0.1, log_offset=3),
    "learning_rate": Axis(0.02, 0.4, 0.01),
    "min_child_samples": Axis(2, 64, log_offset=2),
    "min_gain_to_split": Axis(0, 2, 0.01, log_offset=1),
    "class_balance": Axis(0, 0.6, 0.05),
}
"""The space of ``tune``, which covers that of the SSA-LightGBM paper."""

PORTFOLIO = [
    dict(zip(DEFAULT_SPACE, values, strict=True))
    for values in (
        (33, 83, 0.91, 0.77, 0.27, 0.5, 0.34, 16, 0.01, 0.2),
        (32, 7, 0.99, 0.47, 0.24, 0.6, 0.26, 3, 0.02, 0.55),
        (15, 7, 1.0, 0.86, 0.13, 0.2, 0.27, 4, 0.62, 0.05),
        (15, 27, 1.0, 0.95, 0.21, 0.1, 0.25, 20, 0.04, 0.55),
    )
]
"""Where the first birds start. ``benchmarks/portfolio.py`` finds these."""

TABLE_4: ParameterSpace = {
    "max_depth": Axis(8, 35),
    "num_leaves": Axis(5, 100),
    "bagging_fraction": Axis(0.1, 0.95, 0.01),
    "feature_fraction": Axis(0.1, 0.95, 0.01),
    "lambda_l1": Axis(0, 0.9, 0.01),
    "lambda_l2": Axis(0, 40),
    "learning_rate": Axis(0.02, 0.2, 0.01),
}
"""The space of the SSA-LightGBM paper."""
TABLE_4_ROUNDS = 100
