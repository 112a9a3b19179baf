"""What ``/v1/models`` says of a model."""

from typing import Any

from distsec.serving import limits
from distsec.serving.answers import Answers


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
