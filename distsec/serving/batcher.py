"""Scores the small requests that are waiting as one batch, in a thread of its own."""

import asyncio
import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from distsec.models.scorer import Scorer, Scores

Finish = Callable[[Scores], Any]
Prepare = Callable[[], tuple[np.ndarray, Finish]]
"""Reads one request. Gives its encoded rows, and what turns their scores into its answer."""


class Batcher:
    """No request waits for company: a batch is whatever arrived while the last was scored.

    Each request is read on its own first, so one that fails never joins a batch.
    """

    def __init__(self, scorer: Scorer, on_batch: Callable[[int], None]) -> None:
        self._scorer, self._on_batch = scorer, on_batch
        self._waiting: queue.SimpleQueue[tuple[Prepare, asyncio.Future[Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="batcher", daemon=True).start()

    def submit(self, prepare: Prepare) -> asyncio.Future[Any]:
        result = asyncio.get_running_loop().create_future()
        self._waiting.put((prepare, result))
        return result

    def _work(self) -> None:
        while True:
            jobs = [self._waiting.get()]
            jobs += [self._waiting.get() for _ in range(self._waiting.qsize())]
            ready = []
            for prepare, result in jobs:
                try:
                    if not result.cancelled():
                        ready.append((result, *prepare()))
                except Exception as error:
                    _deliver(result, error)
            if ready:
                self._score(ready)

    def _score(self, ready: list[tuple[asyncio.Future[Any], np.ndarray, Finish]]) -> None:
        try:
            scores, answers, first = self._scorer.score(stacked([x for _, x, _ in ready])), [], 0
            for _, x, finish in ready:
                answers.append(finish(Scores(*(part[first : first + len(x)] for part in scores))))
                first += len(x)
        except Exception as error:
            answers = [error] * len(ready)
        self._on_batch(len(ready))
        # Last of all, so that the event loop does not wake to find the interpreter held.
        for (result, _, _), answer in zip(ready, answers, strict=True):
            _deliver(result, answer)


def stacked(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _deliver(result: asyncio.Future[Any], outcome: Any) -> None:
    def settle() -> None:
        if not result.cancelled():
            (result.set_exception if isinstance(outcome, Exception) else result.set_result)(outcome)

    result.get_loop().call_soon_threadsafe(settle)
