"""``distsec assess --follow``: the windows of a growing log, each as it closes."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from distsec.errors import InputError
from distsec.situation.scale import Scale, is_above
from distsec.situation.tally import Tally
from distsec.situation.watermark import SECOND, Watermark
from distsec.situation.windows import Window, assess_windows
from distsec.storage import Location
from distsec.tables.batch import Batch
from distsec.tables.context import Context
from distsec.tables.read import batch_of
from distsec.tables.remarks import Remarks
from distsec.tables.tail import Tail
from distsec.workflows.flows.assess_batches import Placing
from distsec.workflows.flows.choices import chosen_scale
from distsec.workflows.flows.context import find_context, missing_span
from distsec.workflows.flows.scoring import Scoring
from distsec.workflows.flows.situation_model import SituationModel
from distsec.workflows.flows.timeline import counting_notes
from distsec.workflows.load import load
from distsec.workflows.options import FollowOptions, PathLike
from distsec.workflows.progress import Progress

Record = dict[str, Any]
_POLL_SECONDS = 0.2
_FOREVER = 2**62


def follow(
    model: PathLike,
    data: PathLike,
    *,
    stop: threading.Event | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Generator[Record, None, None]:
    """Yield each window of a log as it closes, from the log's start and across rotations.

    Takes the options of ``distsec assess --follow``. Once ``stop`` is set, the windows that are
    still open follow, marked ``partial``, and the generator ends.
    """
    parsed = FollowOptions.validated(model=model, data=data, **options)
    if parsed.window:
        Window.parse(parsed.window)
    file = Location.of_file(parsed.data[0])
    if len(parsed.data) > 1 or not file.is_local:
        raise InputError("--follow takes one log, on this machine.")
    loaded = load(parsed.model, "situation")
    scale = chosen_scale(parsed, loaded.classes, loaded.scale)
    scale.impacts(loaded.classes)
    windows = _Windows(loaded, scale, parsed, (progress or Progress()).say)
    # Not resolved: a link may be pointed at each new log.
    path = Path(file.path if "://" in str(file) else str(file)).expanduser().absolute()
    return _followed(Tail(path, str(file)), windows, stop or threading.Event())


def _followed(
    tail: Tail, windows: "_Windows", stop: threading.Event
) -> Generator[Record, None, None]:
    with closing(tail):
        quiet_since = time.monotonic()
        while True:
            for piece in tail.pieces():
                if windows.add(batch_of(piece, windows.options.link_header)):
                    yield from windows.closed()
                    quiet_since = time.monotonic()
                if stop.is_set():
                    break
            if stop.is_set():
                break
            yield from windows.closed(idle=time.monotonic() - quiet_since)
            time.sleep(_POLL_SECONDS)
        for piece in tail.last_pieces():
            windows.add(batch_of(piece, windows.options.link_header))
        yield from windows.rest()


class _Windows:
    """The windows that are open."""

    def __init__(
        self,
        model: SituationModel,
        scale: Scale,
        options: FollowOptions,
        say: Callable[[str], None],
    ) -> None:
        self._model, self._scale, self.options, self._say = model, scale, options, say
        self._tally, self._scoring, self._counts = Tally(), Scoring(model), Counter[str]()
        self._placing: Placing | None = None
        self._mark: Watermark | None = None
        self._held: _Held | None = None
        self._said: set[str] = set()
        self._closed_before = 0
        for note in scale.notes(model.classes) + counting_notes(model):
            say(f"Note: {note}")

    def add(self, batch: Batch) -> bool:
        """Whether it had flows."""
        self._report(batch)
        if not len(batch):
            return False
        placing = self._placing = self._placing or self._begin(batch)
        if self._mark and placing.times:
            in_time = self._mark.admit(placing.times(batch))
            self._count_late(int((~in_time).sum()), self._mark.set_backs)
            batch = batch.filter(in_time)
        if len(batch):
            (self._held.add if self._held else self._score)(batch)
        return True

    def closed(self, idle: float = 0.0) -> list[Record]:
        if self._mark:
            self._mark.wait(round(idle * SECOND))
            return self._close(self._mark.first_open)
        return self._close(self._scoring.rows // self._placing.window.size) if self._placing else []

    def rest(self) -> list[Record]:
        records = self.closed() + [r | {"partial": True} for r in self._close(_FOREVER)]
        late, cut = self._counts["late"], self._counts["cut_lines"]
        self._say(f"Flows assessed: {self._scoring.rows:,}; too late: {late:,}; cut off: {cut:,}.")
        return records

    def _begin(self, first: Batch) -> Placing:
        placing, inputs = (
            Placing.of(self.options, first, lambda: [first]),
            self._model.manifest.inputs,
        )
        if placing.window.timed:
            self._mark = Watermark(placing.window, self.options.lateness * SECOND)
        if not (span := missing_span(inputs, first)):
            inputs.require_columns(first)
        elif placing.window.timed:
            self._held = _Held(find_context(span, self.options, first, lambda: [first]))
        else:
            raise InputError("A model with context features follows time windows: --window 5min.")
        return placing

    def _score(self, batch: Batch) -> None:
        assert self._placing
        with threadpool_limits(1):
            self._placing.tally(
                [self._placing.place(self._model, batch)], self._scoring, self._tally
            )

    def _close(self, before: int) -> list[Record]:
        if before == self._closed_before or not self._placing:
            return []
        self._closed_before, window, model = before, self._placing.window, self._model
        for batch in self._held.release(window, before) if self._held else ():
            self._score(batch)
        if (counts := self._tally.take(before)).empty:
            return []
        grouped = bool(self._placing.by)
        with threadpool_limits(1):
            records = assess_windows(
                counts, window, model.classes, model.estimator, self._scale, grouped=grouped
            )
        for note in self._scoring.notes():
            self._say_once(note.split(maxsplit=1)[0], note)
        totals = {name: self._counts[name] for name in ("late", "cut_lines")}
        if (limit := self.options.fail_above) is not None:
            records = [r | {"above": is_above(r, limit)} for r in records]
        return [record | totals | {"partial": False} for record in records]

    def _report(self, batch: Batch) -> None:
        for remark in batch.remarks:
            self._counts[remark.kind] += remark.number
            (alone := Remarks()).add(0, [remark])
            for note in alone.notes():
                again = self._counts[remark.kind] if remark.kind == "cut_lines" else 0
                self._say_once(f"{remark.kind} {again}", note)

    def _count_late(self, late: int, set_backs: int) -> None:
        """Said at the first, and again with each further digit."""
        self._counts["late"] += late
        if total := self._counts["late"]:
            note = f"Flows that came after their window had closed: {total:,}. See --lateness."
            self._say_once(f"late {len(str(total))}", note)
        if set_backs:
            note = "Times went back by over a day, so windows begin anew from there and may repeat."
            self._say_once(f"set back {set_backs}", note)

    def _say_once(self, topic: str, note: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._say(f"Note: {note}")


class _Held:
    """Flows wait here until their window closes, when all of their context has come."""

    def __init__(self, stage: Context) -> None:
        self._stage = stage
        self._waiting: list[tuple[Batch, np.ndarray]] = []
        self._past: list[np.ndarray] = []

    def add(self, batch: Batch) -> None:
        self._waiting.append((batch, self._stage.facts(batch)))

    def release(self, window: Window, before: int) -> Iterator[Batch]:
        due, later = [], []
        for batch, facts in self._waiting:
            is_due = window.of(facts["time"]) < before
            due += [(batch.filter(is_due), facts[is_due])] if is_due.any() else []
            later += [] if is_due.all() else [(batch.filter(~is_due), facts[~is_due])]
        self._waiting = later
        if not due:
            return
        everything = np.concatenate([*self._past, *(facts for _, facts in due)])
        features, done = self._stage.features([everything]), sum(map(len, self._past))
        oldest = max(facts["time"].max() for _, facts in due) - self._stage.seconds * SECOND
        self._past = [everything[everything["time"] > oldest]]
        for batch, _ in due:
            yield self._stage.attached(batch, features[done : (done := done + len(batch))])
