"""The result of ``export``."""

from typing_extensions import TypedDict


class ExportResult(TypedDict):
    """Where the model was written."""

    to: str
    out: str
    version: str
    """The hash of the model's content."""
    notes: list[str]
