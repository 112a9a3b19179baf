"""Scores the small requests that are waiting as one batch, in a thread of its own."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from distsec.models.scorer import Scorer, Scores

Finish = Callable[[Scores], Any]
Prepare = Callable[[], tuple[np.ndarray, Finish]]
"""Reads one request. Gives its encoded rows, and what turns their scores into its answer."""


@dataclass
class _Job:
    prepare: Prepare
    result: Future[Any] = field(default_factory=Future)


class Batcher:
    """No request waits for company: a batch is whatever arrived while the last was scored.

    Each request is read on its own first, so one that fails never joins a batch.
    """

    def __init__(self, scorer: Scorer, on_batch: Callable[[int], None]) -> None:
        self._scorer, self._on_batch = scorer, on_batch
        self._waiting: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="batcher", daemon=True).start()

    def submit(self, prepare: Prepare) -> Future[Any]:
        job = _Job(prepare)
        self._waiting.put(job)
        return job.result

    def _work(self) -> None:
        while True:
            jobs = [self._waiting.get()]
            jobs += [self._waiting.get() for _ in range(self._waiting.qsize())]
            ready = []
            for job in jobs:
                try:
                    if job.result.set_running_or_notify_cancel():
                        ready.append((job.result, *job.prepare()))
                except Exception as error:
                    job.result.set_exception(error)
            if ready:
                self._score(ready)

    def _score(self, ready: list[tuple[Future[Any], np.ndarray, Finish]]) -> None:
        try:
            scores, first = self._scorer.score(np.concatenate([x for _, x, _ in ready])), 0
            for result, x, finish in ready:
                result.set_result(
                    finish(Scores(*(part[first : first + len(x)] for part in scores)))
                )
                first += len(x)
            self._on_batch(len(ready))
        except Exception as error:
            for result, _, _ in ready:
                if not result.done():
                    result.set_exception(error)
