"""The OpenAPI document, with each served model's own columns and examples."""

import csv
import io
from importlib.metadata import version
from typing import Any

from distsec.serving.description import example_rows
from distsec.serving.replies import ARROW, JSON
from distsec.serving.routes import OPTIONS

Document = dict[str, Any]
_TEXT, _NUMBER, _COUNT = ({"type": kind} for kind in ("string", "number", "integer"))
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_SUMMARIES = {
    "predict": "A class and probabilities for each flow, in order.",
    "assess": "Each window's situation value, interval, level and threat load.",
    "grade": "Each row's grade, level and rank, against the model's frozen reference.",
    "forecast": "The situation of the next windows, from flows that span the model's history.",
}
_PARAMETERS: dict[str, Document] = {
    "window": {"description": "A time span (5min) or a number of flows.", "examples": ["1000"]},
    "by": {"description": "Take each value of this column apart."},
    "time": {"description": "The time column. Default: found."},
    "date_order": {"description": "How to read 03/04/2024.", "enum": ["dmy", "mdy"]},
    "first_hour": {
        "description": "For a clock without AM or PM: the hour at which each day's capture began.",
        "type": "integer",
        "minimum": 0,
        "maximum": 23,
    },
    "source": {"description": "The source host column. Default: found."},
    "destination": {"description": "The destination host column. Default: found."},
    "label": {"description": "The class column. Default: the model's."},
    "blank_class": {"description": "The class of blank and Background rows. Default: the model's."},
    "benign": {"description": "The benign class. Default: the model's."},
    "levels": {"description": "Where the upper four levels begin.", "examples": ["1.5,3,5,7"]},
    "link_header": {
        "description": "What Suricata or Argus counted before each IP header: 14, or 0 for raw IP.",
        "type": "integer",
        "minimum": 0,
    },
    "name": {"description": "The name column. Default: found."},
    "sheet": {"description": "The sheet of a workbook. Default: found."},
    "keep": {"description": "Grade this row, though it looks like a total."},
    "spread": {"description": "How far weights move for rank intervals.", "type": "number"},
    "seed": {"description": "Seed of the rank intervals.", "type": "integer", "minimum": 0},
}
_ERRORS = {
    "401": "The API key is missing or wrong.",
    "403": "A server without a key was called under another name, or from another site.",
    "408": "The body came too slowly.",
    "413": "The request is over a limit.",
    "415": "The body's format is not read.",
    "422": "A mistake in the rows or options. Rows count from 1.",
    "503": "Busy. Try again after Retry-After seconds.",
}


def _object(**properties: Document) -> Document:
    return {"type": "object", "required": list(properties), "properties": properties}


def _array(items: Document) -> Document:
    return {"type": "array", "items": items}


_NUMBER_OR_NULL = {"type": ["number", "null"]}
_BY_CLASS = {"type": "object", "additionalProperties": _NUMBER}
_RESULTS = {
    "predict": {"predictions": _array(_object(prediction=_TEXT, probabilities=_BY_CLASS))},
    "assess": {
        "windows": _array(
            _object(
                start={"type": ["string", "integer"]},
                flows=_COUNT,
                **dict.fromkeys(("situation", "threat_load"), _NUMBER),
                **dict.fromkeys(("low", "high", "unfamiliar"), _NUMBER_OR_NULL),
                level=_TEXT,
                thin={"type": "boolean"},
                shares=_BY_CLASS,
                top_sources=_array(_object(source=_TEXT, flows=_COUNT, threat_load=_NUMBER)),
            )
        )
    },
    "forecast": {
        "forecaster": _TEXT,
        "forecasts": _array(
            _object(
                **dict.fromkeys(("capture", "origin", "start", "level"), _TEXT),
                ahead=_COUNT,
                **dict.fromkeys(("situation", "low", "high"), _NUMBER),
            )
        ),
    },
    "grade": {
        "alternatives": _array(
            _object(
                name=_TEXT,
                gra=_NUMBER,
                bpnn=_NUMBER,
                level=_TEXT,
                **dict.fromkeys(("rank", "rank_best", "rank_worst", "baseline_rank"), _COUNT),
                groups=_BY_CLASS,
                improve=_array(_object(indicator=_TEXT, value=_NUMBER, gain=_NUMBER)),
                outside=_array(_TEXT),
            )
        )
    },
}


def openapi(models: list[Document], *, keyed: bool) -> Document:
    listed = _object(name=_TEXT, routes=_array(_TEXT))
    paths = {
        "/healthz": _get("Whether every model has a replica.", _object(status=_TEXT), security=[]),
        "/v1/models": _get("Each model's version and inputs.", _object(models=_array(listed))),
        "/metrics": _get("Prometheus metrics.", _TEXT, media_type="text/plain"),
    }
    for model in models:
        paths[model["path"]] = _get("This model's version and inputs.", listed)
        paths |= {f"{model['path']}/{route}": _post(model, route) for route in model["routes"]}
    schemes = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "distsec", "version": version("distsec")},
        "paths": paths,
        "security": [{name: []} for name in schemes if keyed],
        "components": {"securitySchemes": schemes, "schemas": {"Error": _object(error=_TEXT)}},
    }


def _get(summary: str, schema: Document, media_type: str = JSON, **more: Any) -> Document:
    answers = _responses({media_type: {"schema": schema}}, "401", "403", "503")
    return {"get": {"summary": summary, "responses": answers, **more}}


def _post(model: Document, route: str) -> Document:
    examples, text = example_rows(model), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([examples[0], *map(dict.values, examples)])
    row = _object(**{column["name"]: _cell(column, route) for column in model["inputs"]})
    rows = _array(row) | {"minItems": 1, "maxItems": model["limits"]["rows"]}
    bodies = {
        JSON: {"schema": _object(rows=rows), "example": {"rows": examples}},
        "text/csv": {"schema": _TEXT, "example": text.getvalue()},
        ARROW: _BINARY,
    }
    result = _object(model=_TEXT, version=_TEXT, **_RESULTS[route], notes=_array(_TEXT))
    answers = {JSON: {"schema": result}} | ({ARROW: _BINARY} if route == "predict" else {})
    operation = {
        "operationId": f"{route}_{model['name']}",
        "summary": _SUMMARIES[route],
        "tags": [model["name"]],
        "parameters": [
            {"name": name, "in": "query", "schema": _TEXT | _PARAMETERS[name]}
            for name in OPTIONS[route]
        ],
        "requestBody": {"required": True, "content": bodies},
        "responses": _responses(answers, *_ERRORS),
    }
    return {"post": operation}


def _cell(column: Document, route: str) -> Document:
    if column["kind"] == "category":
        return {"type": ["string", "null"], "examples": column["categories"][:20]}
    if column["kind"] != "number":
        return {"type": ["number", "string", "null"]}
    return _NUMBER if route == "grade" else _NUMBER_OR_NULL


def _responses(content: Document, *errors: str) -> Document:
    refusal = {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}
    return {"200": {"description": "The answer.", "content": content}} | {
        status: {"description": _ERRORS[status], "content": refusal} for status in errors
    }
