"""What each route answers, from the workflows that the commands run. Nothing here knows Ray."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from distsec.errors import InputError, listing
from distsec.models.scorer import Scores
from distsec.serving import limits
from distsec.serving.batcher import Finish, stacked
from distsec.serving.body import ORIGIN, Body
from distsec.serving.predictions import PredictionWriter
from distsec.serving.replies import ARROW, JSON, encode
from distsec.serving.routes import OPTIONS, ROUTES
from distsec.tables.plain_rows import PlainRows
from distsec.workflows.flows.assess import assess_rows
from distsec.workflows.flows.scoring import Scoring
from distsec.workflows.flows.sweep import Sweep
from distsec.workflows.forecast.options import ForecastOptions
from distsec.workflows.grade.input import table_of
from distsec.workflows.grade.result import graded
from distsec.workflows.options import AssessOptions, FlowOptions, GradeOptions

_AT_ONCE = 4 * 2**20
"""Bytes of JSON that one call may decode, while it holds the interpreter."""
_FLAG = re.compile(r"(?<![\w'-])(?<!curl )--([a-z]+(?:-[a-z]+)?)")


@dataclass(frozen=True)
class Call:
    route: str
    content: bytes
    declared: str = ""
    """The content type."""
    query: Sequence[tuple[str, str]] = ()
    wants_arrow: bool = False


@dataclass(frozen=True)
class Answer:
    content: bytes
    rows: int
    media_type: str = JSON
    situation: float | None = None
    """The value of the last window."""


class Answers:
    def __init__(self, name: str, model: Any) -> None:
        self.model, manifest = model, model.manifest
        self.routes, self._inputs = ROUTES[manifest.kind], manifest.inputs.names
        self.heading = {"model": name, "version": manifest.version}
        self.most_rows = limits.MAX_GRADED_ROWS if "grade" in self.routes else limits.MAX_ROWS
        if "predict" in self.routes:
            self.most_rows = min(limits.MAX_ROWS, limits.MAX_PROBABILITIES // len(model.classes))
            self._plain, self._writer = PlainRows(manifest.inputs), PredictionWriter(model.classes)

    def answer(self, call: Call) -> Answer:
        return getattr(self, f"_{call.route}")(call)

    def prepare(self, call: Call) -> tuple[np.ndarray, Finish]:
        """``predict`` in two halves, for the batcher to score between."""
        scoring, (parts, notes) = Scoring(self.model), self._encoded(call)
        scoring.count(x := stacked(list(parts)))
        return x, lambda scores: self._predictions([scores], scoring, notes(), call)

    def _predict(self, call: Call) -> Answer:
        scoring, scores, (parts, notes) = Scoring(self.model), [], self._encoded(call)
        for x in parts:
            scoring.count(x)
            scores.append(self.model.classifier.score(x))
        return self._predictions(scores, scoring, notes(), call)

    def _encoded(self, call: Call) -> tuple[Iterable[np.ndarray], Callable[[], list[str]]]:
        """Also gives the notes on reading, once all is read."""
        if len(call.content) <= _AT_ONCE and not call.query:
            x = self._plain.encode(call.content)
            if x is not None and len(x) <= self.most_rows:
                return [x], list
        body, given = self._open(call)
        reading = body.reading(FlowOptions.validated(data=ORIGIN, **given).link_header)
        return map(self.model.manifest.inputs.encode, body.flows(reading)), reading.notes

    def _predictions(
        self, parts: list[Scores], scoring: Scoring, notes: list[str], call: Call
    ) -> Answer:
        notes = [*map(without_flags, notes), *scoring.notes()]
        if call.wants_arrow:
            table, sink = pa.concat_tables(map(self.model.tabulate, parts)), pa.BufferOutputStream()
            about = self.heading | {"notes": encode(notes)}
            with pa.ipc.new_stream(sink, table.schema.with_metadata(about)) as writer:
                writer.write_table(table)
            return Answer(sink.getvalue().to_pybytes(), scoring.rows, ARROW)
        result = {"rows": scoring.rows, "predictions": self._writer.write(parts), "notes": notes}
        return Answer(encode(self.heading | result), scoring.rows)

    def _assess(self, call: Call) -> Answer:
        body, given = self._open(call)
        options = AssessOptions.validated(model=self.heading["model"], data=ORIGIN, **given)
        reading = body.reading(options.link_header)
        sweep = Sweep(self.model, partial(body.flows, reading), reading)
        result = assess_rows(sweep, options, limits.MAX_WINDOWS)
        latest = result.get("overall", result["windows"])[-1]["situation"]
        return self._whole(result, result["rows"], latest)

    def _forecast(self, call: Call) -> Answer:
        body, given = self._open(call)
        options = ForecastOptions.validated(data=ORIGIN, **given)
        reading = body.reading(options.link_header)
        result, _ = self.model.apply(partial(body.flows, reading), options, limits.MAX_WINDOWS)
        return self._whole(result | {"notes": reading.notes() + result["notes"]}, result["rows"])

    def _grade(self, call: Call) -> Answer:
        body, given = self._open(call)
        options = GradeOptions.parse(**given)
        wanted = self.model.wanted(options)
        table = table_of(body.sheet(wanted.sought(self.most_rows), options.sheet), wanted)
        return self._whole(graded(self.model, table, options, frozen=True), len(table.names))

    def _whole(self, result: dict[str, Any], rows: int, situation: float | None = None) -> Answer:
        result.pop("data", None)
        result["notes"] = [without_flags(note) for note in result["notes"]]
        return Answer(encode(self.heading | result), rows, situation=situation)

    def _open(self, call: Call) -> tuple[Body, dict[str, Any]]:
        body = Body(call.content, call.declared, self._inputs, self.most_rows)
        return body, _options(call, body.options)


def _options(call: Call, in_body: Mapping[str, Any]) -> dict[str, Any]:
    known, found = OPTIONS[call.route], dict[str, Any]()
    given: list[tuple[str, Any]] = [pair for pair in call.query if pair[0] != "keep"]
    if kept := [value for key, value in call.query if key == "keep"]:  # The one that may repeat.
        given.append(("keep", kept))
    for key, value in (*given, *in_body.items()):
        name = key.replace("-", "_")
        if name not in known:
            offered = f"It takes {listing(known)}" if known else "It takes none"
            raise InputError(f"{key[:60]!r} is no option of {call.route}. {offered}.")
        if name in found:
            raise InputError(f"The option {name!r} is given twice. Give it once.")
        found[name] = value
    return found


def without_flags(message: str) -> str:
    """A message of the command line's, with ``--date-order`` as a request spells it."""
    return _FLAG.sub(lambda flag: flag[1].replace("-", "_").join("``"), message)
