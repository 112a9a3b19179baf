"""A replica's Prometheus metrics, through Ray's own."""

import threading
import time
from collections import Counter, deque
from typing import Any

from ray.serve import metrics

from distsec.serving.answers import Answer

PREFIX = "distsec_"
_FLUSH_SECONDS = 0.5
_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30]


class Meters:
    def __init__(self, model: str) -> None:
        self._model = {"model": model}
        by_route: Any = ("model", "operation")  # Ray's annotation allows one key.
        by_status: Any = (*by_route, "status")
        self._rows = metrics.Counter(f"{PREFIX}rows", "Rows answered.", by_route)
        self._seconds = metrics.Histogram(
            f"{PREFIX}request_seconds", "Time in the replica.", _SECONDS, by_status
        )
        self._batch = metrics.Histogram(
            f"{PREFIX}batch_requests", "Requests scored together.", [1, 2, 4, 8, 16], ("model",)
        )
        self._situation = metrics.Gauge(
            f"{PREFIX}situation_value", "The last window that this replica assessed.", ("model",)
        )
        self._assessed = metrics.Gauge(
            f"{PREFIX}situation_timestamp_seconds", "When it assessed that window.", ("model",)
        )
        self._requests: deque[tuple[str, int, float, int]] = deque()
        self._batches: deque[int] = deque()
        threading.Thread(target=self._record, name="meters", daemon=True).start()

    def request(self, route: str, status: int, seconds: float, answer: Answer | None) -> None:
        self._requests.append((route, status, seconds, answer.rows if answer else 0))
        if answer and answer.situation is not None:
            self._situation.set(answer.situation, dict(self._model))
            self._assessed.set(time.time(), dict(self._model))

    def batch(self, requests: int) -> None:
        self._batches.append(requests)

    def _record(self) -> None:
        """Off the path of a request, since Ray's calls are slow."""
        while True:
            time.sleep(_FLUSH_SECONDS)
            rows: Counter[str] = Counter()
            while self._requests:
                route, status, seconds, count = self._requests.popleft()
                self._seconds.observe(
                    seconds, self._model | {"operation": route, "status": str(status)}
                )
                rows[route] += count
            for route, count in (+rows).items():
                self._rows.inc(count, self._model | {"operation": route})
            while self._batches:
                self._batch.observe(self._batches.popleft(), dict(self._model))
