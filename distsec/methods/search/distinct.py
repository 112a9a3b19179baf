"""Asks a flock for configurations, and never hands out the same one twice."""

import math

import numpy as np

from distsec.methods.search.flock import Flock, Move
from distsec.methods.search.space import Key

_NEIGHBOUR_ATTEMPTS = 60


class DistinctSearch:
    """Wraps a flock, and replaces a repeated configuration with a new one nearby."""

    def __init__(self, flock: Flock) -> None:
        self._flock = flock
        self._space = flock.space
        self._moves: dict[Key, Move] = {}

    def ask(self) -> Key | None:
        """Return a configuration that has not been asked for, or None if there are no more."""
        space = self._space
        if len(self._moves) >= space.size:
            return None
        move = self._flock.ask()
        point = self._unused_near(move.point)
        key = space.key(point)
        if key in self._moves:
            keys = space.keys() if math.isfinite(space.size) else iter(())
            unused = next((key for key in keys if key not in self._moves), None)
            if unused is None:
                return None
            key = unused
            point = space.point(key)
        self._moves[key] = move._replace(point=point)
        return key

    def place(self, key: Key) -> bool:
        """Hand out a given configuration. Returns false if it has been handed out before."""
        is_new = key not in self._moves
        if is_new:
            self._moves[key] = self._flock.place(self._space.point(key))
        return is_new

    def tell(self, key: Key, loss: float) -> None:
        """Report the loss of a configuration that has been handed out."""
        self._flock.tell(self._moves[key], loss)

    def _unused_near(self, centre: np.ndarray) -> np.ndarray:
        """Look for an unused point ever further from ``centre``. The search may fail."""
        space = self._space
        point = centre
        for attempt in range(_NEIGHBOUR_ATTEMPTS):
            if space.key(point) not in self._moves:
                break
            radius = min(1.0, 0.01 * 1.2**attempt) * space.span
            low = np.maximum(space.lower, centre - radius)
            high = np.minimum(space.upper, centre + radius)
            point = self._flock.rng.uniform(low, high)
        return point
