"""The trials of a run, and what they say about the next one."""

import math
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from distsec.methods.boosting.objective import Noise, Objective, Outcome, best_accuracy
from distsec.methods.boosting.spaces import FitLimits, Value
from distsec.methods.boosting.trial import Trial, TrialSpec, checkpoints_within

_PRUNING_ROUNDS = (10, 15, 20, 30, 50)
"""Rounds at which a trial below the median of earlier trials is stopped."""
_PATIENCE = 8
"""So many trials without a gain beyond the noise end a search that may stop by itself."""


class Stopping(NamedTuple):
    """When further trials are unlikely to gain more than the validation rows can show."""

    noise: Noise
    min_trials: int
    """The results that must be in first."""


@dataclass(frozen=True)
class TrialBudget:
    """The limits of a search. None means no limit."""

    trials: int | None
    seconds: float | None
    began: float
    """The ``time.monotonic()`` at which the run's clock stood at 0."""
    limits: FitLimits = field(default_factory=FitLimits)
    stopping: Stopping | None = None
    """Without it, the search goes on until a limit is reached."""
    reserve: Callable[["Study"], float] = lambda study: 0.0
    """The seconds that the run will need after the search."""

    def elapsed(self) -> float:
        """Return the seconds that the run has taken so far."""
        return time.monotonic() - self.began


class Study:
    """A search in which trial ``n`` is planned from the trials before ``n - lag`` and no others.

    So the order in which parallel trials happen to finish changes nothing: a seed gives one
    model, and a resumed run ends where an uninterrupted one would have. ``lag`` is twice
    the number of workers, so that a worker seldom waits for a result.
    """

    def __init__(
        self,
        objective: Objective,
        budget: TrialBudget,
        *,
        lag: int,
        finished: Iterable[Trial] = (),
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> None:
        self.objective = objective
        self.budget = budget
        self.lag = lag
        self.trials = {trial.number: trial for trial in finished}
        self._on_trial = on_trial

    def add(self, trial: Trial) -> None:
        """Record a trial that has just ended."""
        trial = trial.model_copy(update={"ended": self.budget.elapsed()})
        self.trials[trial.number] = trial
        self._on_trial(trial)

    def allows(self, number: int) -> bool:
        """Whether the budget allows the trial with this number. The first always runs."""
        limit = self.budget.trials
        if number == 0 or number in self.trials:
            return True
        if (limit is not None and number >= limit) or self.seconds_left() <= 0:
            return False
        return not self._has_converged(number - self.lag)

    def seconds_left(self) -> float:
        """The time that trials may still take."""
        budget = self.budget
        if budget.seconds is None:
            return math.inf
        return budget.seconds - budget.elapsed() - budget.reserve(self)

    def _has_converged(self, known: int) -> bool:
        """Whether the last of the first ``known`` trials gained no more than the noise."""
        stopping = self.budget.stopping
        if not stopping or known < stopping.min_trials:
            return False
        if not all(number in self.trials for number in range(known)):
            return False
        earlier, later = (
            [outcome for trial in self.scored(before) for outcome in trial.outcomes]
            for before in (max(known - _PATIENCE, 1), known)
        )
        return bool(earlier) and not self.objective.gains(earlier, later, stopping.noise)

    @property
    def done(self) -> bool:
        """Whether the budget allows no trial that is still missing."""
        return not self.allows(next(number for number in count() if number not in self.trials))

    def plan_trial(self, number: int, params: dict[str, Value]) -> TrialSpec:
        """Work out when a trial with these parameters should stop."""
        earlier = self.scored(before=number - self.lag)
        top = _top_accuracy(earlier)
        best_score = self.objective.best_penalised_score
        prune_below = {}
        checkpoints = checkpoints_within(self.budget.limits)
        for rounds in set(_PRUNING_ROUNDS).intersection(checkpoints[:-1]):
            scores = [
                best_score((each for each in trial.outcomes if each.rounds <= rounds), top)
                for trial in earlier
                if trial.status == "complete" or trial.outcomes[-1].rounds >= rounds
            ]
            if scores:
                prune_below[rounds] = statistics.median(scores)
        return TrialSpec(
            number=number,
            params=params,
            top_accuracy=top,
            prune_below=prune_below,
            seconds_left=self.seconds_left() if self.budget.seconds else None,
            checkpoints=checkpoints,
        )

    def score(self, trial: Trial) -> float:
        """Return the score that the searcher is told, given the best accuracy up to that trial."""
        top = _top_accuracy(self.scored(before=trial.number + 1))
        return self.objective.best_penalised_score(trial.outcomes, top)

    def scored(self, before: int | None = None) -> list[Trial]:
        """Return the trials that did not fail, in order."""
        return [
            trial
            for number, trial in sorted(self.trials.items())
            if trial.outcomes and (before is None or number < before)
        ]

    @property
    def top_accuracy(self) -> float:
        """The best accuracy of any trial so far."""
        return _top_accuracy(self.trials.values())

    def ranking(self) -> list[tuple[Trial, Outcome]]:
        """Return each scored trial with its best outcome, the best first."""
        top = self.top_accuracy
        pairs = [(trial, self.objective.best(trial.outcomes, top)) for trial in self.scored()]
        return sorted(pairs, key=lambda pair: self.objective.rank(pair[1], top), reverse=True)


def _top_accuracy(trials: Iterable[Trial]) -> float:
    return best_accuracy(outcome for trial in trials for outcome in trial.outcomes)
