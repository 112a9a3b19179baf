"""The part of ``assess`` that is done for each batch: score its flows and place them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from distsec.situation.windows import Tally, Window
from distsec.tables.batch import Batch
from distsec.tables.times import OrderUnknown, TimeReader
from distsec.tables.values import words
from distsec.workflows.judging import clock, source_column, time_column
from distsec.workflows.options import AssessOptions
from distsec.workflows.scoring import Scoring, score_apart
from distsec.workflows.situation_model import SituationModel
from distsec.workflows.sweep import Sweep


class Placed(NamedTuple):
    cells: np.ndarray
    gaps: np.ndarray
    groups: pa.Array | None
    sources: pa.Array | None
    times: np.ndarray | Batch | None
    """The batch itself, if its dates can only be read with the rest of the stream."""


@dataclass(frozen=True)
class Placing:
    """How flows fall into windows, as the options and the first batch settle it."""

    window: Window
    times: TimeReader | None
    by: str | None
    source: str | None

    @classmethod
    def of(cls, options: AssessOptions, sweep: Sweep) -> tuple[Self, Iterator[Batch]]:
        """Also gives the reading that this began."""
        window = Window.parse(options.window) if options.window else None
        batches = sweep.read()
        first = next(batches)
        window = window or Window.parse("5min" if time_column(options, first) else "1000")
        times = clock(options, first, sweep.read, f"--window {window}") if window.timed else None
        by = options.by and first.resolve(options.by, "--by")
        if times:
            times.learn_order(first)
        return cls(window, times, by, source_column(options, first)), chain([first], batches)

    def detached(self) -> Self:
        """For a process that cannot read the stream."""
        return replace(self, times=self.times and self.times.detached())

    def place(self, model: SituationModel, batch: Batch) -> Placed:
        try:
            times: np.ndarray | Batch | None = self.times(batch) if self.times else None
        except OrderUnknown:
            times = batch
        scores, gaps = score_apart(model, batch)
        groups, sources = (_words(batch, name) if name else None for name in (self.by, self.source))
        return Placed(model.estimator.cells_of(scores.probabilities), gaps, groups, sources, times)

    def tally(self, batches: Iterable[Placed], scoring: Scoring) -> Tally:
        tally = Tally()
        for cells, gaps, groups, sources, times in batches:
            if isinstance(times, Batch) and self.times:
                times = self.times(times)
            if not isinstance(times, np.ndarray):
                times = np.arange(len(cells)) + scoring.rows
            tally.add(self.window.of(times), cells, groups, sources)
            scoring.add(len(cells), gaps)
        return tally


def _words(batch: Batch, name: str) -> pa.Array:
    cells = words(batch, name)
    return pa.array(cells.distinct, pa.string()).take(cells.index)
