"""The result of ``tune``."""

from typing import NotRequired

from typing_extensions import TypedDict

from distsec.io.read_warnings import Skipped
from distsec.learning.held_out import HeldOutFigures
from distsec.methods.boosting.leakage import ColumnScore
from distsec.methods.boosting.spaces import Value
from distsec.scoring.results import Timeline


class Split(TypedDict):
    """How the data was divided, and the number of rows in each part."""

    by: str
    rows: dict[str, int]


class Figures(TypedDict):
    """Figures on rows that a fit held out."""

    accuracy: float
    macro_f1: float


class ValidationFigures(Figures):
    """The figures on the validation rows. The two rates need a benign class."""

    false_alarm_rate: NotRequired[float | None]
    detection_rate: NotRequired[float | None]


class Member(TypedDict):
    """A LightGBM fit in the model, and the trial that its parameters come from."""

    trial: int
    params: dict[str, Value]


class ClassRule(TypedDict):
    """A class's score is its probability times ``multiplier``, less ``offset``."""

    multiplier: float
    offset: float


class Weight(TypedDict):
    """A feature's importance by three measures, and their mean."""

    name: str
    mrmr: float
    spearman: float
    xgboost: float
    fused: float


class Subset(Figures):
    """The features that one threshold keeps, and how a small model does with them."""

    route: str
    threshold: float
    features: int
    chosen: bool


class Features(TypedDict):
    """The features in the model, their weights by route, and under ``sweep`` all subsets tried."""

    route: str
    kept: list[str]
    weights: dict[str, list[Weight]]
    sweep: list[Subset]


class TrialSummary(Figures):
    """A trial at its best number of rounds. It ``ended`` so many seconds into the run."""

    number: int
    params: dict[str, Value]
    status: str
    seconds: float
    worker: str
    node: str
    ended: float
    n_estimators: int
    score: float


class Rung(TypedDict):
    """A validation of fits to so many distinct rows, or ``fitted`` without the easy ones."""

    rows: int
    fitted: int
    log_loss: float


class RowsUsed(TypedDict):
    """How many rows each stage used. Between ``distinct`` and ``final_fit``, copies count once."""

    read: int
    distinct: int
    """The distinct training and validation rows."""
    trials: int
    rungs: list[Rung]
    """Empty if the trials had all rows."""
    final_sample: int
    final_fit: int
    """The rows of the final sample that were not left out as easy."""
    calibration: int
    test: int


class TuneResult(TypedDict):
    """What ``tune`` returns, and writes to ``metrics.json``."""

    synthetic: bool
    data: list[str]
    label: str
    classes: list[str]
    benign: str | None
    columns: list[str]
    dropped: dict[str, str]
    """Why each other column is not a feature."""
    split: Split
    rows_used: RowsUsed
    skipped: Skipped
    small_classes: list[str]
    """The classes with too few test rows to evaluate."""
    objective: str
    searcher: str
    trials: int
    workers: int
    nodes: dict[str, int]
    """How many trials ran on each node."""
    final_fit_nodes: int
    best_params: dict[str, Value]
    members: list[Member]
    decision_rule: dict[str, ClassRule]
    max_false_alarms: float | None
    validation: ValidationFigures
    cross_validation: Figures
    one_column: list[ColumnScore]
    """The columns that predict the class best on their own, as a check for leakage."""
    test: HeldOutFigures
    features: Features
    history: list[TrialSummary]
    timeline: Timeline | None
    notes: list[str]
    seconds: float
    model: str
    report: str
    mlflow_run: NotRequired[str]
    """With ``track``, the id of the run in the store."""
