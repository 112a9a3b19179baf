"""The options of every command that learns from labelled flows."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from distsec.core.option_types import (
    COLUMNS,
    Address,
    Names,
    OutFolder,
    Overwrite,
    Resume,
    Seed,
    Span,
    Synthetic,
    Uri,
    Wait,
)
from distsec.core.options import Help
from distsec.io.options import FLOW_INPUT, FlowInput, FlowOptions
from distsec.scoring.options import BlankClass, Label, ThreatOptions

if TYPE_CHECKING:
    from distsec.io.read import Reading


Track = Annotated[
    Uri | None,
    Help(
        "Log the finished run to this MLflow store: a server's URL, sqlite:///FILE or a folder.",
        "URI",
    ),
]


class LearningOptions(ThreatOptions):
    """Which rows and columns to learn from, and where to write the run."""

    out: OutFolder
    test: Annotated[
        FlowInput | None,
        FLOW_INPUT,
        Help("Test on this file or folder.", "FILE", default="a held-out part of the data"),
    ] = None
    label: Label = None
    blank_class: BlankClass = None
    drop: Annotated[Names, Help("Leave this column out.", "COL", COLUMNS)] = []
    keep: Annotated[Names, Help("Use a column that is dropped by default.", "COL", COLUMNS)] = []
    categorical: Annotated[
        Names, Help("Read this column's numbers as categories.", "COL", COLUMNS)
    ] = []
    context: Annotated[
        Span | None,
        Help(
            "Add features that describe what each source host did in this span, such as 5min.",
            "SPAN",
            COLUMNS,
        ),
    ] = None
    seed: Seed = 0
    address: Address = None
    wait: Wait = 0
    resume: Resume = False
    overwrite: Overwrite = False
    synthetic: Synthetic = False

    @cached_property
    def _test_options(self) -> FlowOptions:
        return FlowOptions.parse(data=self.test, link_header=self.link_header)

    @property
    def test_files(self) -> list[Any]:
        """The files that ``test`` names, or its table."""
        return self._test_options.data if self.test else []

    def test_reading(self) -> "Reading":
        """Return a reading of the files that ``test`` names."""
        return self._test_options.reading()
