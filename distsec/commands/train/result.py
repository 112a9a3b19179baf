"""The result of ``train``. In a private run it is confidential, since its figures have no noise."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from distsec.learning.held_out import HeldOutFigures
from distsec.scoring.results import Timeline


class RowCounts(TypedDict):
    """The exact number of rows in each part of the data."""

    training: int
    validation: int
    test: int


class NetworkFigures(HeldOutFigures):
    """The figures of the saved network on the test rows."""

    commonest_class: float
    """The accuracy of always predicting the commonest class."""
    situation_error: dict[str, float] | None


class Seconds(TypedDict):
    """How long the steps, the test and the whole command took."""

    training: float
    test: float
    total: float


class TrainResult(TypedDict):
    """What was trained, under which guarantee, and how well it did."""

    confidential: bool
    synthetic: bool
    epsilon: float | None
    delta: float | None
    privacy: dict[str, Any] | None
    """The manifest's ``Guarantee``."""
    data: list[str]
    net: str
    input_shape: list[int]
    weights: int
    label: str | None
    classes: list[str]
    benign: str | None
    columns: list[str]
    dropped: dict[str, str]
    rows: RowCounts
    steps: int
    epochs: float
    batch_size: int
    learning_rate: float
    dropout: float
    workers: int
    gpu: bool
    restarts: int
    nodes: dict[str, int]
    """The number of workers that began to take steps on each node."""
    losses: list[list[float]]
    """Pairs of a step and the mean loss since the pair before."""
    small_classes: list[str]
    test: NetworkFigures
    timeline: Timeline | None
    notes: list[str]
    seconds: Seconds
    model: str
    report: NotRequired[str]
    mlflow_run: NotRequired[str]
    """With ``track``, the id of the run in the store."""
