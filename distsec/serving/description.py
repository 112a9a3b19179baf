"""What ``/v1/models`` says of a model."""

from typing import Any

from distsec.serving import limits
from distsec.serving.answers import Answers
from distsec.situation.windows import Window

_EXAMPLE_SECONDS = 1_767_225_600  # The start of 2026.


def describe(answers: Answers) -> dict[str, Any]:
    manifest = answers.model.manifest
    return {
        "name": answers.heading["model"],
        "version": manifest.version,
        "kind": manifest.kind,
        "routes": list(answers.routes),
        "inputs": [
            {"name": column.name, "kind": column.kind}
            | ({"categories": column.categories} if column.kind == "category" else {})
            for column in manifest.inputs.columns
        ],
        "classes": manifest.classes,
        "privacy": manifest.privacy and manifest.privacy.model_dump(),
        "synthetic": manifest.synthetic,
        "written_by": manifest.written_by,
        "limits": {"bytes": limits.MAX_BODY, "rows": answers.most_rows},
        "example": _example(answers.model),
    } | (_of_forecaster(answers.model) if manifest.kind == "forecast" else {})


def example_rows(description: dict[str, Any]) -> list[dict[str, Any]]:
    return description.get("example_rows") or [description["example"]]


def _of_forecaster(model: Any) -> dict[str, Any]:
    """It needs flows at both ends of its history."""
    own, window = model.settings, Window.parse(model.settings.window)
    flow = {"src_ip": "192.0.2.1", "dst_ip": "192.0.2.2", "bytes": 1, "packets": 1} | _example(
        model
    )
    flow |= {} if model.scorer else {model.manifest.label: model.manifest.classes[0]}
    if by := own.columns.get("by"):
        flow.setdefault(by, "example")
    first = _EXAMPLE_SECONDS // window.size
    rows = [{"ts": window.start(first + n), **flow} for n in (0, own.frame.history - 1)]
    return {
        "forecaster": own.method,
        "window": own.window,
        "history": own.frame.history,
        "horizon": own.frame.horizon,
        "example": rows[0],
        "example_rows": rows,
    }


def _example(model: Any) -> dict[str, Any]:
    """A made-up row that the model accepts."""
    if model.manifest.kind == "grade":
        reference = model.grader.reference
        middle = ((reference.low + reference.high) / 2).tolist()
        row = dict(zip(model.manifest.inputs.names, middle, strict=True))
        return {model.grader.name_column or "name": "Example"} | row
    return {
        column.name: next(filter(None, column.categories), None) if column.categories else 1
        for column in model.manifest.inputs.columns
    }
