"""One trial: a LightGBM fit that is scored at many sizes and stopped early if it does badly."""

import math
import os
import socket
import time
from collections.abc import Sequence
from typing import Literal

from distsec.methods.boosting.fitting import Fitter
from distsec.methods.boosting.objective import Objective, Outcome, best_accuracy, outcomes
from distsec.methods.boosting.rows import Rows
from distsec.methods.boosting.spaces import FitLimits, Value
from distsec.models.folder import Stored

CHECKPOINTS = (5, 10, 15, 20, 30, 40, 50, 65, 80)
"""The values of ``n_estimators`` that each fit scores on its way."""
_CONVERGED = 0.995
"""A fit ends when a checkpoint leaves more than this share of the loss."""

Status = Literal["complete", "stopped early", "out of time", "failed"]


def checkpoints_within(limits: FitLimits) -> list[int]:
    """Return the rounds at which trials are scored, if they must keep to limits."""
    if 0 < len(limits.rounds) <= len(CHECKPOINTS):
        return list(limits.rounds)
    last = limits.most_rounds or CHECKPOINTS[-1]
    doubling = [CHECKPOINTS[-1] * 2**power for power in range(1, last.bit_length())]
    return sorted({limits.rounds_up_to(n) for n in (*CHECKPOINTS, *doubling, last) if n <= last})


class TrialSpec(Stored):
    """What a worker is asked to fit, and when it should stop."""

    number: int
    params: dict[str, Value]
    top_accuracy: float = 0.0
    prune_below: dict[int, float] = {}
    """For some checkpoints, the penalised score below which the fit stops there."""
    seconds_left: float | None = None
    checkpoints: Sequence[int] = CHECKPOINTS


class Trial(Stored):
    """A trial that has ended, as the journal holds it."""

    number: int
    params: dict[str, Value]
    status: Status
    outcomes: list[Outcome] = []
    seconds: float = 0.0
    worker: str = ""
    node: str = ""
    ended: float = 0.0
    """Seconds into the run."""


class TrialRunner:
    """Runs any number of trials on the same rows."""

    def __init__(self, rows: Rows, objective: Objective, *, threads: int, seed: int) -> None:
        train, self._validation = rows.hold_out()
        self._fitter = Fitter(train, self._validation, threads=threads, seed=seed)
        self._prior = train.prior()
        self._objective = objective

    def run(self, spec: TrialSpec) -> Trial:
        """Fit until the loss converges, the trial is pruned, or time or rounds run out."""
        began = time.monotonic()
        results: list[Outcome] = []
        status: Status = "complete"
        previous_loss = math.inf
        for rounds, probabilities in self._fitter.staged_predict(spec.params, spec.checkpoints):
            by_rule = outcomes(probabilities, self._validation, self._prior, rounds)
            results += by_rule if self._objective.with_rule else by_rule[:1]
            if results[-1].log_loss > _CONVERGED * previous_loss - 1e-4:
                break
            previous_loss = results[-1].log_loss
            top = max(spec.top_accuracy, best_accuracy(results))
            score = self._objective.best_penalised_score(results, top)
            if score < spec.prune_below.get(rounds, -math.inf):
                status = "stopped early"
                break
            if spec.seconds_left is not None and time.monotonic() - began > spec.seconds_left:
                status = "out of time"
                break
        return Trial(
            number=spec.number,
            params=spec.params,
            status=status,
            outcomes=results,
            seconds=time.monotonic() - began,
            worker=f"{socket.gethostname()}:{os.getpid()}",
        )
