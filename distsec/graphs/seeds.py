"""Steps 1 and 2 of DPFS-BM: limits on the graphs, and the frequent kinds of edge."""

import math
from typing import NamedTuple

import numpy as np

from distsec.graphs.budget import Budget
from distsec.graphs.database import Graphs, Holdings
from distsec.graphs.limits import choose_limit

_FALSE_SEEDS = 20  # About so many may pass that no graph has. They cost time, but hardly accuracy.


class Seeds(NamedTuple):
    kinds: np.ndarray
    length: int
    """The most kinds of edge that a graph counted for."""
    multiplicity: int
    """The most edges that a pattern may have between two vertices."""


def private_seeds(
    graphs: Graphs, budget: Budget, for_limits: float, for_seeds: float, most: int, least: int = 0
) -> Seeds:
    """Enough kinds for ``most`` patterns that ``least`` graphs have, and never none.

    The graphs' alphabet must be public or released.
    """
    held, each = Holdings.of(graphs.graph_of_edge, graphs.kinds()), for_limits / 2
    length = choose_limit(budget, "limits", held.lengths(), each, 2 / for_seeds)
    multiplicity = choose_limit(budget, "limits", graphs.multiplicities(), each, 1 / each)

    kinds = graphs.alphabet.kinds()
    counts = np.bincount(np.searchsorted(kinds, held.truncated(length)), minlength=len(kinds))
    noisy, scale = budget.noisy("seeds", counts, length, for_seeds), length / for_seeds
    floor = max(scale * math.log(max(len(kinds) / (2 * _FALSE_SEEDS), 2)), least - 5 * scale)
    count = int(np.clip(np.count_nonzero(noisy >= floor), 1, 2 * (most + _FALSE_SEEDS)))
    return Seeds(np.sort(kinds[np.argsort(-noisy, kind="stable")[:count]]), length, multiplicity)
