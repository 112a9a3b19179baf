"""The options of every command that reads flows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator

from distsec.core.errors import OptionError
from distsec.core.option_types import (
    COLUMNS,
    ONE_OR_MANY,
    DateOrder,
    is_ray_dataset,
    path_or_table,
)
from distsec.core.options import Accepts, Help, Input, Options

if TYPE_CHECKING:
    from distsec.io.discovery import FlowFiles
    from distsec.io.read import Reading

FLOW_INPUT = Input("distsec.io.discovery:files_to_send")
FOUND_BY_NAME = "found by its name"


def _flow_input(value: Any) -> Any:
    if is_ray_dataset(value):
        from distsec.cluster.ray_dataset import blocks_of

        return blocks_of(value)
    return value if hasattr(value, "blocks") and hasattr(value, "digest") else path_or_table(value)


FlowInput = Annotated[
    Any, PlainValidator(_flow_input), PlainSerializer(str), Accepts("PathLike | Table")
]
FlowInputs = Annotated[
    list[FlowInput],
    Field(min_length=1),
    ONE_OR_MANY,
    Accepts("PathLike | Table | Sequence[PathLike | Table]"),
]
TimeColumn = Annotated[
    str | None, Help("The column that says when a flow began.", "COL", COLUMNS, "found")
]
SourceColumn = Annotated[
    str | None, Help("The column of the source host.", "COL", COLUMNS, FOUND_BY_NAME)
]
DestinationColumn = Annotated[
    str | None, Help("The column of the destination host.", "COL", COLUMNS, FOUND_BY_NAME)
]
DateOrderOption = Annotated[
    DateOrder | None,
    Help("Whether the day or the month comes first in a date such as 03/04/2024.", group=COLUMNS),
]


class FlowOptions(Options):
    """Which flows to read, and how."""

    data: Annotated[
        FlowInputs,
        FLOW_INPUT,
        Help("Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs."),
    ]
    time: TimeColumn = None
    date_order: DateOrderOption = None
    first_hour: Annotated[
        Annotated[int, Field(ge=0, le=23)] | None,
        Help(
            "The hour at which each day's capture began, for CICFlowMeter's times without AM "
            "or PM.",
            "HOUR",
            COLUMNS,
        ),
    ] = None
    source: SourceColumn = None
    link_header: Annotated[
        Annotated[int, Field(ge=0, le=200)] | None,
        Help(
            "The bytes that Suricata or Argus counted before each IP header.",
            "BYTES",
            COLUMNS,
            "14, or 0 if the log shows raw IP",
        ),
    ] = None
    _found: "FlowFiles | None" = None
    _share: float = 1.0

    @classmethod
    def parse(cls, **given: Any) -> Self:
        """Validate options, and replace folders and patterns in ``data`` with their files."""
        from distsec.io.discovery import find_flow_files

        options = cls.validated(**given)
        if not options.data_paths:
            return options
        test_paths = [file for file in options.test_files if isinstance(file, str)]
        options._found = find_flow_files(
            options.data_paths, private=options.is_private, held_out=test_paths
        )
        return options.model_copy(update={"data": options._found.files})

    def check(self) -> None:
        """Refuse a table in memory beside other data."""
        if len(self.data) > 1 and len(self.data_paths) < len(self.data):
            raise OptionError("data", "takes paths, or a single table. Concatenate the tables.")

    @property
    def data_paths(self) -> list[str]:
        """The data files. Empty if the data is a table in memory."""
        return [file for file in self.data if isinstance(file, str)]

    @property
    def data_names(self) -> list[str]:
        """The data as results and messages name it."""
        return list(map(str, self.data))

    @property
    def folder_cells(self) -> Mapping[str, Mapping[str, str]]:
        """By file, the cells that the folders of a Hive-partitioned folder give to its rows."""
        return self._found.folder_columns if self._found else {}

    @property
    def is_private(self) -> bool:
        """Whether the run gives a privacy guarantee, which limits how files may be chosen."""
        return False

    @property
    def test_files(self) -> list[Any]:
        """The files that are held out for testing."""
        return []

    def reading(self) -> "Reading":
        """Prepare a reading of the data, which may be repeated."""
        from distsec.core.storage import open_source
        from distsec.io.discovery import FlowFiles
        from distsec.io.read import Reading

        found = self._found or FlowFiles([], [], {})
        settings = replace(found.settings(self.link_header), share=self._share)
        return Reading(list(map(open_source, self.data)), settings, found.notes())

    @property
    def share(self) -> float:
        """The share of the data that is read."""
        return self._share

    def with_share(self, share: float) -> Self:
        """Options that read only a share of the data, for a study of scaling."""
        options = self.model_copy()
        options._share = share
        return options
