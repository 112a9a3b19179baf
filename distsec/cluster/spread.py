"""Cuts sources into pieces and works on the pieces, all over the cluster, with Ray Data."""

import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import ray
import ray.data
from ray.exceptions import RayError

from distsec.cluster.nodes import only_on, this_node
from distsec.errors import InputError

_CPUS_A_CUTTER = 4
_HELD = 32
"""Results that wait for an earlier one in this process. Any more go to the object store."""
_workers: dict[str, Callable[[Any], Any]] = {}


@dataclass(frozen=True)
class Done:
    """A piece on its way: first as it was cut, then as the result of the work on it."""

    source: int
    number: int
    value: Any = None
    error: InputError | None = None
    is_end: bool = False
    cutting: float = 0.0
    """Seconds."""
    node: str = ""
    worker: int = 0
    began: float = 0.0
    ended: float = 0.0
    """By the worker's own clock."""


@dataclass(frozen=True)
class Spread:
    sources: Sequence[Any]
    cut: Callable[[Any], Iterator[Any]]
    make_worker: Callable[[], Callable[[Any], Any]]
    """Called once in each process, for the function that works on a piece."""
    cpus: int
    cut_on: Sequence[str] = ()
    work_on: Sequence[str] = ()
    """The ids of the nodes to keep to, if any."""
    name: str = ""
    """Runs of one name share their workers' start-up."""

    def results(self) -> Iterator[Done]:
        """In the order of sources and pieces. So an error is the one that a plain loop meets."""
        waiting: dict[tuple[int, int], Any] = {}
        source = number = 0
        for done in self._as_they_come():
            place = done.source, done.number
            in_turn = place == (source, number) or len(waiting) < _HELD
            waiting[place] = done if in_turn else ray.put(done)
            while (source, number) in waiting:
                held = waiting.pop((source, number))
                done = held if isinstance(held, Done) else ray.get(held)
                if done.error:
                    raise done.error
                yield done
                source, number = (source + 1, 0) if done.is_end else (source, number + 1)
        if source < len(self.sources):
            raise InputError(f"{self.sources[source]} changed while it was read. Try again.")

    def _as_they_come(self) -> Iterator[Done]:
        """Ray Data's own ordering would let only the first source be cut at a time."""
        sources, cut, maker = self.sources, self.cut, ray.put(self.make_worker)
        name = self.name or secrets.token_hex(8)

        def cutting(batch: dict[str, np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
            for source in batch["item"].tolist():
                yield from map(_row, _cut(source, cut(sources[source])))

        def working(batch: dict[str, np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
            if name not in _workers:
                _workers.clear()
                _workers[name] = ray.get(maker)()
            for done in batch["done"]:
                yield _row(_work(done, _workers[name]))

        with _quiet_and_piecewise():
            cutters = ray.data.TaskPoolStrategy(size=1 + self.cpus // _CPUS_A_CUTTER)
            dataset = (
                ray.data.from_items(list(range(len(sources))), override_num_blocks=len(sources))
                # With no CPU of its own, a cutter can never starve the workers that it waits for.
                .map_batches(
                    cutting, batch_size=None, compute=cutters, num_cpus=0, **_on(self.cut_on)
                )
                .map_batches(working, batch_size=None, num_cpus=1, **_on(self.work_on))
            )
            try:
                for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
                    yield from batch["done"]
            except RayError as error:
                last = str(error).strip().splitlines()[-1]
                raise InputError(f"The cluster's workers failed: {last}") from error


def _cut(source: int, pieces: Iterator[Any]) -> Iterator[Done]:
    number, began = 0, time.perf_counter()
    try:
        for piece in pieces:
            yield Done(source, number, piece, cutting=time.perf_counter() - began)
            number, began = number + 1, time.perf_counter()
    except InputError as error:
        yield Done(source, number, error=error, is_end=True)
    else:
        yield Done(source, number, is_end=True)


def _work(done: Done, work: Callable[[Any], Any]) -> Done:
    if done.is_end:
        return done
    began = time.perf_counter()
    try:
        value = work(done.value)
    except InputError as error:
        return replace(done, value=None, error=error)
    ended = time.perf_counter()
    return replace(
        done, value=value, node=this_node(), worker=os.getpid(), began=began, ended=ended
    )


def _row(done: Done) -> dict[str, np.ndarray]:
    return {"done": np.array([done], dtype=object)}


def _on(ids: Sequence[str]) -> dict[str, Any]:
    return {"label_selector": only_on(ids)} if ids else {}


@contextmanager
def _quiet_and_piecewise() -> Iterator[None]:
    """Each piece is a block of its own, and Ray Data's messages go where Ray's others do."""
    before, logger = ray.data.DataContext.get_current(), logging.getLogger("ray.data")
    context, logging_before = before.copy(), (logger.handlers, logger.propagate, logger.level)
    context.target_max_block_size = 1
    context.enable_progress_bars = context.print_on_execution_start = False
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.ERROR)
    try:
        with ray.data.DataContext.current(context):
            yield
    finally:
        logger.handlers, logger.propagate = logging_before[:2]
        logger.setLevel(logging_before[2])
