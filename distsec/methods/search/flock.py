"""What the sparrow searches share: the birds, their roles, and asking without waiting.

Producers (the best birds) explore, scroungers follow them, and sentinels react to danger.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from typing import Literal, NamedTuple

import numpy as np

from distsec.methods.search.chaos import ChaoticSequence
from distsec.methods.search.space import Space

Role = Literal["start", "producer", "scrounger", "sentinel", "firefly", "scout"]
Turn = tuple[Role, int]
"""The role in which a bird moves, and the bird's number."""

SAFETY_THRESHOLD = 0.8
"""Producers search nearby while a random alarm value is below this."""
_PRODUCER_SHARE = 0.2
_SENTINEL_SHARE = 0.15


class Move(NamedTuple):
    """A point that a bird proposes."""

    bird: int
    role: Role
    point: np.ndarray


class Flock(ABC):
    """Minimises over a space. ``ask`` always answers at once, from the results told so far.

    A generation is a list of turns. Each turn's move is worked out only when it is asked for,
    so a search told every result in order is the sequential algorithm, and one with many
    evaluations under way never waits for them. A bird keeps the best point it has found.
    """

    def __init__(
        self,
        space: Space,
        *,
        population: int,
        chaos: bool = True,
        firefly: bool = True,
        seed: int | None = None,
    ) -> None:
        if population < 2:
            raise ValueError("population must be at least 2")
        self.space = space
        self.population = population
        self.producers = max(1, round(_PRODUCER_SHARE * population))
        self.firefly = firefly
        self.rng = np.random.default_rng(seed)
        self.points = np.zeros((population, len(space.dimensions)))
        self.losses = np.full(population, math.inf)
        self._orbits = [ChaoticSequence(self.rng) for _ in space.dimensions] if chaos else None
        self._turns: deque[Turn] = deque(("start", bird) for bird in range(population))

    def ask(self) -> Move:
        """Return the next point to evaluate."""
        if not self._turns:
            self._turns.extend(self._next_generation())
        role, bird = self._turns.popleft()
        # A bird whose first point has failed or is still being evaluated has nowhere to move from.
        if role == "start" or math.isinf(self.losses[bird]) or len(self.ranking()) < 2:
            return Move(bird, "start", self._initial_point())
        return Move(bird, role, self._move(role, bird))

    def place(self, point: np.ndarray) -> Move:
        """Return a move to a given point, for a bird that has not started or else the worst."""
        if self._turns and self._turns[0][0] == "start":
            return Move(self._turns.popleft()[1], "start", point)
        return Move(int(self.losses.argmax()), "start", point)

    def tell(self, move: Move, loss: float) -> None:
        """Report a move's loss, which is NaN or infinite for an evaluation that failed."""
        if math.isfinite(loss) and loss <= self.losses[move.bird]:
            self.points[move.bird] = move.point
            self.losses[move.bird] = loss

    def ranking(self) -> np.ndarray:
        """Return the birds that have a result, best first."""
        return np.argsort(self.losses, kind="stable")[: np.isfinite(self.losses).sum()]

    def _role_turns(self) -> list[Turn]:
        """Producers move first, then scroungers, then a few random birds as sentinels."""
        order = np.argsort(self.losses, kind="stable").tolist()
        sentinel_count = max(1, round(_SENTINEL_SHARE * self.population))
        sentinels = self.rng.choice(order, sentinel_count, replace=False)
        turns: list[Turn] = [("producer", bird) for bird in order[: self.producers]]
        turns += [("scrounger", bird) for bird in order[self.producers :]]
        turns += [("sentinel", int(bird)) for bird in sentinels]
        return turns

    def _initial_point(self) -> np.ndarray:
        if self._orbits:
            # Successive values of an orbit are correlated, so each bird takes every third.
            unit = np.array([[next(orbit) for _ in range(3)][-1] for orbit in self._orbits])
        else:
            unit = self.rng.random(len(self.space.lower))
        return self.space.lower + unit * self.space.span

    @abstractmethod
    def _next_generation(self) -> list[Turn]:
        """Return the turns of the next generation."""

    @abstractmethod
    def _move(self, role: Role, bird: int) -> np.ndarray:
        """Return the point inside the space to which a bird moves next."""
