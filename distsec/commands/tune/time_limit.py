"""Divides the time of ``minutes`` among the stages, going by what the earlier ones took."""

import math
import time
from dataclasses import dataclass

from distsec.data.splits import FOLDS
from distsec.methods.boosting.finalists import ROUNDS_FACTOR, Finalist

ALL_FOLDS = FOLDS / (FOLDS - 1)
"""A fit to all folds takes this much longer than a trial."""
_LAST_STAGES_SECONDS = 5.0
_LAST_STAGES_SHARE = 0.2
"""Of the time before the search, which grows with the rows and with the machine's slowness."""
_SEARCH_SHARE_OF_LARGE_DATA = 0.3


@dataclass(frozen=True)
class TimeLimit:
    """The time that a whole run may take. Without a limit, that is infinite."""

    seconds: float
    began: float
    """The ``time.monotonic()`` at which the run's clock stood at 0."""
    start_up: float
    """The seconds that went to importing, reading and starting Ray."""
    workers: int

    def left_for_fits(self) -> float:
        """The time that is left, less that for calibration, the test and the report."""
        return self.seconds - (time.monotonic() - self.began) - self._last_stages

    def allows_feature_choice(self) -> bool:
        """Whether choosing features, which takes about as long as the start-up, leaves enough."""
        return self.left_for_fits() > 5 * min(self.start_up, _LAST_STAGES_SECONDS)

    def reserve(self, winner: Finalist | None, *, is_large: bool) -> float:
        """The time that the run needs after the search."""
        trial = winner.seconds if winner else 0.0
        final = ROUNDS_FACTOR * ALL_FOLDS * trial
        fits = max(final, (final + FOLDS * trial) / self.workers)
        if is_large and math.isfinite(self.seconds):
            available = self.seconds - self.start_up - self._last_stages
            fits = max(2 * fits, (1 - _SEARCH_SHARE_OF_LARGE_DATA) * available)
        return fits + self._last_stages

    def rounds_factor(self, winner: Finalist) -> float:
        """How many times the rounds of its trial the final fit has time for."""
        trials = self.left_for_fits() / max(winner.seconds, 1e-3)
        if self.workers == 1:
            trials -= FOLDS
        return min(max(trials / ALL_FOLDS, 1), ROUNDS_FACTOR)

    @property
    def _last_stages(self) -> float:
        return _LAST_STAGES_SECONDS + _LAST_STAGES_SHARE * self.start_up
