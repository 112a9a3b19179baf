"""The options of ``forecast``."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from distsec.deep.architecture import Net
from distsec.forecasting.frame import MAX_HISTORY, MAX_HORIZON
from distsec.workflows.option_types import Count, Nets, Seed, Span, Uri, Wait
from distsec.workflows.options import ScaleOptions

FOR_TRAINING = (
    *("window", "history", "horizon", "nets", "folds", "epochs", "seed"),
    *("benign", "threats", "levels", "workers", "wait"),
)
"""A saved forecaster has settled these."""


def _none(value: Any) -> Any:
    return [] if str(value).strip("[]' ").lower() == "none" else value


class ForecastOptions(ScaleOptions):
    out: Uri | None = None
    model: Uri | None = None
    """A situation model that scores the flows, or a forecaster to apply."""
    window: Span = "5min"
    history: Annotated[int, Field(ge=2, le=MAX_HISTORY)] = 16
    horizon: Annotated[int, Field(ge=1, le=MAX_HORIZON)] = 6
    join: bool = False
    by: str | None = None
    label: str | None = None
    blank_class: str | None = None
    destination: str | None = None
    nets: Annotated[Nets, BeforeValidator(_none)] = list(get_args(Net))
    folds: Annotated[int, Field(ge=1, le=20)] = 2
    epochs: Annotated[float, Field(gt=0, le=10_000)] | None = None
    seed: Seed = 0
    address: str | None = None
    workers: Count | None = None
    wait: Wait = 0
    overwrite: bool = False
    synthetic: bool = False
