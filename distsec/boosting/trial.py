"""One trial: a LightGBM fit that is scored at many sizes and stopped when it is hopeless."""

import math
import os
import socket
import time
from typing import Literal

from distsec.boosting.fitting import Fitter
from distsec.boosting.objective import Objective, Outcome, best_accuracy, outcomes
from distsec.boosting.rows import Rows
from distsec.models.folder import Stored

CHECKPOINTS = (5, 10, 15, 20, 30, 40, 50, 65, 80, 100, 125, 150)
"""The values of ``n_estimators`` that each fit scores on its way."""
_PATIENCE = 2


class Order(Stored):
    """What a worker is asked to do."""

    number: int
    params: dict[str, int | float]
    top_accuracy: float = 0.0
    bars: dict[int, float] = {}
    """For some checkpoints, the score below which the fit stops there."""
    seconds_left: float | None = None


class Trial(Stored):
    number: int
    params: dict[str, int | float]
    status: Literal["complete", "stopped early", "out of time", "failed"]
    outcomes: list[Outcome] = []
    seconds: float = 0.0
    worker: str = ""
    node: str = ""
    ended: float = 0.0
    """Seconds into the run."""


class TrialRunner:
    def __init__(self, rows: Rows, objective: Objective, *, threads: int, seed: int) -> None:
        train, self._held = rows.hold_out()
        self._fitter = Fitter(train, self._held, threads=threads, seed=seed)
        self._prior, self._objective = train.prior(), objective

    def run(self, order: Order) -> Trial:
        began, held = time.monotonic(), self._held
        found: list[Outcome] = []
        status: Literal["complete", "stopped early", "out of time"] = "complete"
        lowest_loss, stalled = math.inf, 0
        for rounds, probabilities in self._fitter.stages(order.params, CHECKPOINTS):
            found += outcomes(probabilities, held, self._prior, rounds)
            loss = found[-1].log_loss
            stalled = 0 if loss < 0.998 * lowest_loss - 1e-5 else stalled + 1
            lowest_loss = min(lowest_loss, loss)
            if stalled >= _PATIENCE:
                break
            score = self._objective.best_score(found, max(order.top_accuracy, best_accuracy(found)))
            if score < order.bars.get(rounds, -math.inf):
                status = "stopped early"
                break
            if order.seconds_left is not None and time.monotonic() - began > order.seconds_left:
                status = "out of time"
                break
        return Trial(
            number=order.number,
            params=order.params,
            status=status,
            outcomes=found,
            seconds=time.monotonic() - began,
            worker=f"{socket.gethostname()}:{os.getpid()}",
        )
