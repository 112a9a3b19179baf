"""A search space as a box of real numbers, and the configuration that a point stands for."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

Key = tuple[float, ...]
"""One value for each dimension. Two points with the same key are the same configuration."""


@dataclass(frozen=True)
class Dimension:
    """Values from ``low`` to ``high``, both included; only multiples of ``step`` if it is set."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    ordered: bool = True
    """False for the indices of a choice, where neighbours are no more alike than others."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise ValueError(f"[{self.low}, {self.high}] is not a finite range")
        if self.log and self.low <= 0:
            raise ValueError("a logarithmic range must start above 0")
        if self.step and not self._multiples():
            raise ValueError(f"[{self.low}, {self.high}] holds no multiple of {self.step}")

    def bounds(self) -> tuple[float, float]:
        """Return the edges of the box. The first and last step get a whole cell too."""
        low = self.low
        high = self.high
        if self.step:
            multiples = self._multiples()
            low = (multiples[0] - 0.5) * self.step
            high = (multiples[-1] + 0.5) * self.step
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def value(self, coordinate: float) -> float:
        """Return the allowed value that is nearest to a coordinate of the box."""
        return self.nearest(math.exp(coordinate) if self.log else float(coordinate))

    def nearest(self, value: float) -> float:
        """Return the allowed value that is nearest to a number."""
        if self.step:
            multiples = self._multiples()
            return self._value_at(min(max(round(value / self.step), multiples[0]), multiples[-1]))
        return min(max(value, self.low), self.high)

    def values(self) -> Iterator[float]:
        """Iterate over every value of a finite dimension."""
        return map(self._value_at, self._multiples()) if self.step else iter([self.low])

    @property
    def size(self) -> float:
        """The number of values, which is infinite for a continuous range."""
        if self.step:
            return len(self._multiples())
        return 1 if self.low == self.high else math.inf

    def _multiples(self) -> range:
        assert self.step
        first = math.ceil(self.low / self.step - 1e-9)
        last = math.floor(self.high / self.step + 1e-9)
        return range(max(first, 1) if self.log else first, last + 1)

    def _value_at(self, multiple: int) -> float:
        assert self.step
        value = multiple * self.step
        return value if isinstance(value, int) else float(f"{value:.15g}")  # 0.3, not 0.3000...04


class Space:
    """The box that several dimensions span."""

    def __init__(self, dimensions: Sequence[Dimension]) -> None:
        if not dimensions:
            raise ValueError("the search space has nothing to vary")
        self.dimensions = list(dimensions)
        self.lower, self.upper = np.array([d.bounds() for d in dimensions], dtype=float).T
        self.span = self.upper - self.lower
        self.ordered = np.array([d.ordered for d in dimensions])
        self.size = math.prod(float(d.size) for d in dimensions)

    def key(self, point: np.ndarray) -> Key:
        """Return the configuration that a point of the box stands for."""
        return tuple(d.value(x) for d, x in zip(self.dimensions, point, strict=True))

    def point(self, key: Key) -> np.ndarray:
        """Return a point of the box that stands for a configuration."""
        pairs = zip(self.dimensions, key, strict=True)
        return np.array([math.log(value) if d.log else value for d, value in pairs], dtype=float)

    def keys(self) -> Iterator[Key]:
        """Iterate over every configuration of a finite space."""
        return itertools.product(*(d.values() for d in self.dimensions))
