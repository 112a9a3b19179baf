"""Arguments and options that several commands share."""

from typing import Annotated, Any

import typer


def option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


DATA_PANEL, SCALE_PANEL = "Columns", "Situation scale"
RESUME_HINT = "Interrupted. To continue, repeat the command with --resume and no --overwrite."

Model = Annotated[str, typer.Argument(help="A run folder, or the model folder in it.")]
Data = Annotated[
    list[str],
    typer.Argument(
        help="Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs."
    ),
]
Out = Annotated[str, option("DIR", "The run folder to write.")]
OutFile = Annotated[str, option("FILE", "A .csv, .tsv or .parquet file to write.")]
Test = Annotated[str | None, option("FILE", "Test on this file or folder, not on a fifth of DATA.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of tables.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run that --out holds.")]
Seed = Annotated[int | None, option("S", "Seed of every random choice. Default: 0.")]
Address = Annotated[
    str | None,
    option("HOST:PORT", "Join this Ray cluster. Default: RAY_ADDRESS, or a private Ray."),
]
MayResume = Annotated[bool | None, typer.Option("--resume", help="Continue an interrupted run.")]
MayOverwrite = Annotated[
    bool | None, typer.Option("--overwrite", help="Replace the run that --out holds.")
]
JobFile = Annotated[str, typer.Argument(metavar="JOB.yaml", help="A job file, as in jobs/.")]
Set = Annotated[list[str] | None, option("KEY=VALUE", "Replace a setting of the job file.")]
Wait = Annotated[
    float | None, option("MINUTES", "Wait this long for a cluster that is busy or can grow.")
]
Spread = Annotated[
    str | None,
    option("HOST:PORT", "Spread the files over this Ray cluster; local for a private one."),
]
Label = Annotated[
    str | None, option("COL", "The class column. Default: found by name.", DATA_PANEL)
]
BlankClass = Annotated[
    str | None, option("CLASS", "The class of blank and Background rows.", DATA_PANEL)
]
Drop = Annotated[list[str] | None, option("COL", "Leave a column out.", DATA_PANEL)]
Keep = Annotated[
    list[str] | None, option("COL", "Use a column that is dropped by default.", DATA_PANEL)
]
Categorical = Annotated[
    list[str] | None, option("COL", "Read a column's numbers as categories.", DATA_PANEL)
]
Time = Annotated[str | None, option("COL", "The time column. Default: found.", DATA_PANEL)]
Source = Annotated[str | None, option("COL", "The source host column. Default: found.", DATA_PANEL)]
DateOrder = Annotated[str | None, option("dmy|mdy", "How to read 03/04/2024.", DATA_PANEL)]
FirstHour = Annotated[
    int | None,
    option(
        "HOUR",
        "For CICFlowMeter's clock without AM or PM: the hour at which each day's capture began.",
        DATA_PANEL,
    ),
]
LinkHeader = Annotated[
    int | None,
    option(
        "BYTES",
        "What Suricata or Argus counted before each IP header. Default: 14, or 0 for raw IP.",
        DATA_PANEL,
    ),
]
Context = Annotated[
    str | None, option("SPAN", "Add what each source host did in the last 5min, say.", DATA_PANEL)
]
Benign = Annotated[str | None, option("CLASS", "The benign class. Default: found.", SCALE_PANEL)]
Threats = Annotated[
    str | None,
    option("FILE", "Each class's impact: CSV (class,impact), JSON or YAML.", SCALE_PANEL),
]
Levels = Annotated[
    str | None,
    option("A,B,C,D", "Where guarded, elevated, high and severe begin (1.5,3,5,7).", SCALE_PANEL),
]
