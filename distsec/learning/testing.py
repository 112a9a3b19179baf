"""Tests a new model on rows that lie in partitions, of which only summaries are fetched."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from distsec.cluster.partitions import Partitions, Shuffle, records_of, starts_of
from distsec.learning.held_out import (
    MIN_ROWS_TO_EVALUATE,
    HeldOutFigures,
    held_out_figures,
    timeline_window,
)
from distsec.methods.situation.window_counts import WindowCounts, flow_entries, summed
from distsec.methods.situation.windows import Window, assess_windows
from distsec.models.metrics import RowOutcomes, distinct_rows_by_class, row_outcomes
from distsec.models.scorer import Scores
from distsec.scoring.input_monitor import InputMonitor, InputStats
from distsec.scoring.model import SituationModel
from distsec.scoring.results import Timeline
from distsec.scoring.timeline import timeline

ScoreRows = Callable[[Any, Any], tuple[Scores, InputStats | None]]
"""Takes a model and one partition's rows."""


@dataclass(frozen=True)
class TestRows:
    """The labelled rows on which a new model is tested, in the order of their files."""

    blocks: Partitions[Any]
    """Each has the rows' classes in ``y``, and ``hashes`` that identical rows share."""
    sizes: Sequence[int]
    classes: list[str]
    """The model's classes, then any that only the test rows have."""

    def __len__(self) -> int:
        return sum(self.sizes)


class TestResult(NamedTuple):
    """How a model did on its test rows."""

    figures: HeldOutFigures
    small_classes: list[str]
    """The model's classes that have too few distinct test rows to evaluate."""
    timeline: Timeline | None
    notes: list[str]
    """On the inputs of a model that scores flows."""


class _Summary(NamedTuple):
    stats: InputStats | None
    entries: pa.Table | None
    classes_by_window: Counter[tuple[int, int]]


def run_test(model: Any, rows: TestRows, score: ScoreRows, seed: int) -> TestResult:
    """Score the rows where they lie, and work out the figures and the timeline."""
    is_flows = isinstance(model, SituationModel)
    window = timeline_window(len(rows)) if is_flows and model.threat_scale.is_complete else None
    filled = np.flatnonzero(rows.sizes).tolist()
    blocks = rows.blocks.select(filled)
    starts = blocks.each(np.take(starts_of(rows.sizes), filled).tolist())
    shared = blocks.executor.share(model)
    summarised, records = blocks.map_many(2, _score_block, shared, score, starts, window)
    outcomes = count_outcomes(records, len(rows))
    summaries: list[_Summary] = summarised.collect()

    benign = model.threat_scale.benign if is_flows else None
    distinct = distinct_rows_by_class(outcomes)
    small = [name for k, name in enumerate(model.classes) if distinct[k] < MIN_ROWS_TO_EVALUATE]
    return TestResult(
        held_out_figures(outcomes, rows.classes, benign, seed),
        small,
        _timeline(model, window, summaries) if window else None,
        _input_notes(model, summaries) if is_flows else [],
    )


def count_outcomes(records: Partitions[np.ndarray], rows: int) -> RowOutcomes:
    """Count distinct rows by outcome. Each record has a row's ``key``, ``y`` and ``predicted``."""
    outcomes: RowOutcomes = Counter()
    for each in Shuffle(records, rows).buckets.summaries(_outcomes):
        outcomes.update(each)
    return outcomes


def held_out_timeline(model: SituationModel, y: np.ndarray, probabilities: np.ndarray) -> Timeline:
    """The timeline of test rows that have been scored in this process."""
    window = timeline_window(len(y))
    return _timeline(model, window, [_in_windows(model, window, 0, y, probabilities)])


def _score_block(
    block: Any, model: Any, score: ScoreRows, start: int, window: Window | None
) -> tuple[_Summary, np.ndarray]:
    (probabilities, predicted), stats = score(model, block)
    records = records_of(block.hashes, y=block.y.astype("i2"), predicted=predicted.astype("i2"))
    if window is None:
        return _Summary(stats, None, Counter()), records
    return _in_windows(model, window, start, block.y, probabilities)._replace(stats=stats), records


def _in_windows(
    model: SituationModel, window: Window, start: int, y: np.ndarray, probabilities: np.ndarray
) -> _Summary:
    numbers = window.numbers_of(start + np.arange(len(y)))
    entries = summed([flow_entries(numbers, model.estimator.cells_of(probabilities))])
    return _Summary(None, entries, Counter(zip(numbers.tolist(), y.tolist(), strict=True)))


def _outcomes(records: np.ndarray) -> RowOutcomes:
    return row_outcomes(records["key"], records["y"], records["predicted"])


def _timeline(model: SituationModel, window: Window, summaries: list[_Summary]) -> Timeline:
    """Assess the rows in file order, and add the value that their true classes give."""
    scale = model.threat_scale
    counts = WindowCounts(each.entries for each in summaries).counts()
    windows = assess_windows(counts, window, model.classes, model.estimator, scale)
    result = timeline(model, scale, windows, window)
    counts_WK = np.zeros((len(windows), len(model.classes)))
    for summary in summaries:
        for (number, k), rows in summary.classes_by_window.items():
            if k >= len(model.classes):  # It has no impact.
                return result
            counts_WK[number, k] += rows
    truths = counts_WK @ scale.impacts(model.classes) / counts_WK.sum(axis=1)
    for record, truth in zip(result["windows"], truths.tolist(), strict=True):
        record["true"] = truth
    return result


def _input_notes(model: SituationModel, summaries: list[_Summary]) -> list[str]:
    monitor = InputMonitor(model)
    for summary in summaries:
        if summary.stats:
            monitor.add(summary.stats)
    return monitor.notes() if monitor.rows else []
