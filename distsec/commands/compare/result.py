"""The result of ``compare``."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from distsec.scoring.results import ReadSummary

OVERALL_FIGURES = {
    "macro_f1": "Macro-F1",
    "detection_rate": "Attacks detected",
    "false_alarm_rate": "False alarms",
    "accuracy": "Accuracy",
}
CLASS_FIGURES = {"f1": "F1", "detection_rate": "Detected", "false_alarm_rate": "False alarms"}
"""The figures that are compared, each with its name for people."""
Verdict = Literal["better", "worse", "within chance"]


class Difference(TypedDict):
    """One figure of both models. The difference is the candidate's less the model's."""

    model: float
    candidate: float
    difference: float
    interval: list[float]
    """The 95% interval of the difference."""
    verdict: Verdict


Differences = dict[str, Difference]
"""By figure. One that the rows cannot show, such as false alarms without benign rows, is absent."""


class ClassDifferences(TypedDict):
    """The differences in one class.

    Its flows are detected if they are flagged as any attack. Its false alarms are the share of the
    benign flows that are taken for it.
    """

    rows: int
    figures: Differences


class ComparedModel(TypedDict):
    """A model as it was named, and the hash of its content."""

    name: str
    version: str


class CompareResult(ReadSummary):
    """What ``compare`` returns, and with ``out`` writes to ``metrics.json``."""

    model: ComparedModel
    candidate: ComparedModel
    data: list[str]
    rows: int
    unlabelled: int
    disagreement: float
    """The share of the labelled rows for which the two predict different classes."""
    overall: Differences
    per_class: dict[str, ClassDifferences]
    better: list[str]
    worse: list[str]
    """Those of ``macro_f1``, ``detection_rate`` and ``false_alarm_rate`` that have this verdict."""
    notes: list[str]
    report: NotRequired[str]
