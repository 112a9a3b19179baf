"""The options of ``reliability``."""

from typing import Annotated, Literal

from pydantic import Field

from distsec.workflows.option_types import LOWER, Rate, Seed, Uri
from distsec.workflows.options import Options


class ReliabilityOptions(Options):
    spec: Uri
    patterns: Uri | None = None
    confidence: Annotated[Rate, Field(ge=0.5, le=0.999999)] = 0.95
    method: Annotated[Literal["exact", "monte-carlo"], LOWER] | None = None
    samples: Annotated[int, Field(ge=100, le=10**10)] = 1_000_000
    seed: Seed = 0
    address: str | None = None
    out: Uri | None = None
    overwrite: bool = False
