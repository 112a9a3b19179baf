from typing import Annotated

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table
from distsec.cli.flags import option


def assess(
    model: flags.Model,
    data: flags.Data,
    window: Annotated[
        str | None, option("5min|1000", "A time span or a number of flows. Default: 5min if timed.")
    ] = None,
    by: Annotated[str | None, option("COL", "Assess each value of a column apart.")] = None,
    out: Annotated[str | None, option("DIR", "Write a report and windows.csv here.")] = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    source: flags.Source = None,
    benign: flags.Benign = None,
    threats: flags.Threats = None,
    levels: flags.Levels = None,
    address: flags.Spread = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Give each window of flows a situation value, an interval, a level and a threat load."""
    run(lambda **options: distsec.assess(**options), show, locals())


def show_windows(result: Result, most: int = 20) -> None:
    """The heaviest windows, in their own order."""
    windows = result["windows"]
    shown = sorted(windows, key=lambda window: -window["threat_load"])[:most]
    sourced = any(window["top_sources"] for window in shown)
    say(
        f"{result['rows']:,} flows in {len(windows):,} windows of {result['window']}"
        + (f"; the {most} with the highest threat load:" if len(windows) > most else ":")
    )
    table(
        ["Start", "Flows", "Situation", "90%", "Level", "Load", *["Top source"] * sourced],
        [
            [
                str(window["start"]),
                f"{window['flows']:,}",
                f"{window['situation']:.2f}",
                "-" if window["low"] is None else f"{window['low']:.2f}-{window['high']:.2f}",
                window["level"] + " (thin)" * window["thin"],
                f"{window['threat_load']:,.0f}",
                *(entry["source"] for entry in window["top_sources"][:1]),
            ]
            for window in sorted(shown, key=lambda window: window["start"])
        ],
        text=(0, 4, 6),
    )


def show(result: Result) -> None:
    if "groups" not in result:
        show_windows(result)
        return
    say(f"{result['rows']:,} flows in windows of {result['window']}; the highest threat loads:")
    table(
        [result["by"], "Flows", "Load", "Situation", "Highest window"],
        [
            [
                group["by"] or "(missing)",
                f"{group['flows']:,}",
                f"{group['threat_load']:,.0f}",
                f"{group['situation']:.2f}",
                f"{group['peak']:.2f}",
            ]
            for group in result["groups"]
        ],
    )
