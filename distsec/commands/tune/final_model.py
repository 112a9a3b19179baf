"""From the best trials to the final model: rungs of more and more rows, and then one fit."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from distsec.cluster.executor import Executor
from distsec.cluster.fit_capacity import FitCapacity
from distsec.cluster.partitions import Partitions
from distsec.commands.tune.development import Development, Sample
from distsec.commands.tune.result import Rung
from distsec.commands.tune.time_limit import ALL_FOLDS, TimeLimit
from distsec.core.progress import Progress
from distsec.core.spelling import spell
from distsec.data.splits import FOLDS, TRAIN_ONLY, VALIDATION
from distsec.methods.boosting.feature_map import FeatureMap
from distsec.methods.boosting.finalists import (
    ROUNDS_FACTOR,
    Finalist,
    Winner,
    best_pair,
    fit_rule,
    make_winner,
    predict_fold,
    refit,
)
from distsec.methods.boosting.objective import Objective
from distsec.methods.boosting.rows import Rows
from distsec.methods.boosting.spaces import FitLimits

_FINALISTS_IN_FIRST_RUNG = 6
_CAT_SMOOTH = (10.0, 50.0)
"""LightGBM's default, and a value for when near copies make rare categories look common."""
_GROWTH = 4
_MIN_GAIN = 0.01
"""A share of the log loss."""
_LEAST_LOSS = 1e-12
_MIN_ROWS_PER_NODE = 100_000
"""With fewer, the nodes of a data-parallel fit wait for each other longer than they work."""
_BYTES_PER_CELL = 18
_BYTES_PER_SCORE = 24
_COPIES_IN_A_FOLD = 2


class FinalModel(NamedTuple):
    """The winner, and what it took."""

    winner: Winner
    rungs: list[Rung]
    drawn: int
    """About how many distinct rows the final fit was drawn from."""
    fitted: int
    """How many of them were left without the easy ones."""
    nodes: int
    notes: list[str]


def rows_that_pay(rungs: Sequence[Rung]) -> float:
    """The number of rows beyond which all others would together gain under ``_MIN_GAIN``.

    The loss is taken to fall with the square root of the rows. Then each rung gains half as much as
    the last, and all later ones together as much.
    """
    if len(rungs) < 2:
        return math.inf
    gain = 1 - rungs[-1]["log_loss"] / max(rungs[-2]["log_loss"], _LEAST_LOSS)
    further = math.floor(math.log2(gain / _MIN_GAIN)) + 1 if gain >= _MIN_GAIN else 0
    return rungs[-1]["rows"] * _GROWTH**further


@dataclass(frozen=True)
class Finisher:
    """What the last stages of ``tune`` need."""

    development: Development
    sample: Sample
    judged: Any
    """The handle of the sample's rows with the chosen features, on which fits are compared."""
    trial_rows: Any
    pilot: Any
    """Handles too."""
    features: FeatureMap
    objective: Objective
    limits: FitLimits
    time_limit: TimeLimit
    executor: Executor
    find_capacity: Callable[[], FitCapacity]
    """Nodes may come and go, so it is asked before each decision."""
    seed: int
    progress: Progress

    def on_all_rows(self, best: Finalist) -> FinalModel:
        """Finish a search whose trials had all rows. The final fit runs beside the folds."""
        rows = self._first_rows()
        size = len(self.sample.drawn())
        fitted = self.executor.run(_fitted_rows, self.trial_rows)
        member = best.with_lower_learning_rate(self.time_limit.rounds_factor(best), self.limits)
        capacity = self.find_capacity()
        self.progress.stage("Fitting the model", f"to {fitted:,} rows")
        cpus = min(capacity.cpus, max(capacity.total_cpus // 2, capacity.total_cpus - FOLDS))
        texts = self._refit([member], rows, max(cpus, capacity.trial_cpus))
        crossed = self._cross_validate(best, rows, {})
        return FinalModel(self._winner([member], crossed, texts), [], size, fitted, 1, [])

    def in_rungs(self, finalists: list[Finalist]) -> FinalModel:
        """Fit to ever larger samples while that pays, and at last to as many rows as still do."""
        distinct = self.development.distinct
        size = len(self.sample.drawn())
        rows = self._first_rows()
        row_bytes = self._row_bytes * self.executor.run(_fitted_rows, self.trial_rows) / size
        largest = min(
            distinct / _GROWTH, self.find_capacity().worker_bytes / row_bytes / _COPIES_IN_A_FOLD
        )
        finalists = finalists[:_FINALISTS_IN_FIRST_RUNG]
        if any(self.development.categories) and "cat_smooth" not in self.limits.named:
            finalists = [each.with_cat_smooth(n) for n in _CAT_SMOOTH for each in finalists]
        rungs: list[Rung] = []
        while True:
            self.progress.stage("Validating the best trials", f"on {size:,} rows")
            held_out = [self._predict(each, rows, VALIDATION) for each in finalists]
            pair, loss = self.executor.run(best_pair, self.objective, self.judged, *held_out)
            needs_penalties = bool(rungs) and max(pair) >= len(finalists) // 2
            finalists = [finalists[i] for i in pair]
            fitted = sum(rows.summaries(_fitted_rows))
            rungs.append(Rung(rows=size, fitted=fitted, log_loss=loss))
            wanted = min(rows_that_pay(rungs), distinct)
            next_fits = 2 * len(finalists) + FOLDS - 1
            in_time = self._rows_in_time(finalists, after=next_fits * _GROWTH * size)
            if min(wanted, in_time) <= _GROWTH * size or _GROWTH * size > largest:
                break
            size *= _GROWTH
            rows = self._draw(size)
            finalists += [each.with_higher_penalties(_GROWTH, self.limits) for each in finalists]
        wanted = min(wanted, self._rows_in_time(finalists, after=(FOLDS - 1) * size))
        affordable = max(self.find_capacity().total_bytes / row_bytes, size)
        self.progress.stage("Cross-validating the best trial", f"on {size:,} rows")
        crossed = self._cross_validate(finalists[0], rows, {VALIDATION: held_out[pair[0]]})

        notes = []
        if affordable < wanted:
            notes.append(
                f"The final fit has memory for about {int(affordable):,} of the {distinct:,} "
                f"distinct rows, and more would help. Add nodes, or raise {spell('memory')}."
            )
        if min(wanted, affordable) > size:
            growth = min(wanted, affordable) / size
            if needs_penalties:  # They won the last rung, so further rows are near copies too.
                finalists = [each.with_higher_penalties(growth, self.limits) for each in finalists]
            size = int(min(wanted, affordable))
            rows = self._draw(size)
            fitted = sum(rows.summaries(len))
        self.executor.run(len, crossed)  # The cluster's CPUs are then free again.
        factor = ROUNDS_FACTOR * min(self._rows_in_time(finalists, after=0) / size, 1)
        members = [each.with_lower_learning_rate(factor, self.limits) for each in finalists]
        texts, nodes = self._fit_large(members, rows, fitted)
        return FinalModel(self._winner(members, crossed, texts), rungs, size, fitted, nodes, notes)

    def _first_rows(self) -> Partitions[Rows]:
        return Partitions(self.executor, [self.trial_rows])

    def _predict(self, finalist: Finalist, rows: Partitions[Rows], fold: int) -> Any:
        return predict_fold(finalist, rows, self.judged, fold, self.seed)

    def _cross_validate(self, best: Finalist, rows: Partitions[Rows], done: dict[int, Any]) -> Any:
        """Start the folds that are not ``done`` yet, and the fit of the decision rule."""
        parts = self.sample.rows.part
        folds = np.unique(parts[parts != TRAIN_ONLY]).tolist()
        logs = [done[fold] if fold in done else self._predict(best, rows, fold) for fold in folds]
        return self.executor.submit(fit_rule, self.objective, self.judged, folds, *logs)

    def _winner(self, members: list[Finalist], crossed: Any, texts: list[Any]) -> Winner:
        return self.executor.run(make_winner, members, crossed, self.judged, *texts)

    def _rows_in_time(self, members: list[Finalist], after: int) -> float:
        """The rows that the final fit has time for, ``after`` other fits to so many in all."""
        workers = self.time_limit.workers
        trial = max(statistics.mean(each.seconds for each in members), 1e-3)
        rows = len(self.sample.drawn()) * self.time_limit.left_for_fits() / trial - after / workers
        return rows * min(workers / len(members), 1) / (ROUNDS_FACTOR * ALL_FOLDS)

    @property
    def _row_bytes(self) -> int:
        """The memory that one row takes in a fit."""
        scores = self.development.classes * _BYTES_PER_SCORE
        return len(self.features.keep) * _BYTES_PER_CELL + scores

    def _draw(self, size: int) -> Partitions[Rows]:
        pieces = self.development.for_fitting(size, self.executor.get(self.pilot), self.features)
        if pieces.executor.is_remote:
            return Partitions(self.executor, pieces.handles)
        return Partitions.of(self.executor, pieces.collect())

    def _refit(self, members: list[Finalist], rows: Partitions[Rows], cpus: int) -> list[Any]:
        return refit(members, Partitions(self.executor.with_cpus(cpus), rows.handles), self.seed)

    def _fit_large(
        self, members: list[Finalist], rows: Partitions[Rows], count: int
    ) -> tuple[list[Any], int]:
        """Fit each member on all cores of a node, or data-parallel on several."""
        capacity = self.find_capacity()
        needed = math.ceil(count * self._row_bytes / capacity.node_bytes)
        nodes = min(max(needed, count // _MIN_ROWS_PER_NODE, 1), capacity.nodes)
        where = f" on {nodes} nodes" if nodes > 1 else ""
        self.progress.stage("Fitting the model", f"to {count:,} rows{where}")
        if nodes == 1:
            return self._refit(members, rows, capacity.cpus_for(len(members))), nodes
        from distsec.methods.boosting.ray_train import fit_on_nodes

        spec = capacity.on_nodes(nodes)
        return [fit_on_nodes(rows, member, spec, self.seed) for member in members], nodes


def _fitted_rows(rows: Rows) -> int:
    """Count the rows that easy-row sampling has kept."""
    return len(rows.without_columns().for_fitting())
