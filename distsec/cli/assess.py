from typing import Annotated

import typer

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, exit_status, run, say, table, tell
from distsec.cli.flags import option
from distsec.cli.follow import ABOVE, print_windows
from distsec.errors import OptionError, counted


def assess(
    model: flags.Model,
    data: flags.Data,
    window: Annotated[
        str | None, option("5min|1000", "A time span or a number of flows. Default: 5min if timed.")
    ] = None,
    by: Annotated[str | None, option("COL", "Assess each value of a column apart.")] = None,
    out: Annotated[str | None, option("DIR", "Write a report and windows.csv here.")] = None,
    fail_above: Annotated[
        str | None, option("LEVEL", "Exit with 1 if a window is above this level or value.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Tail a log; print each window as a line of JSON.")
    ] = False,
    lateness: Annotated[
        str | None, option("SPAN", "With --follow: how long a window waits. Default: 10min.")
    ] = None,
    state: Annotated[
        str | None,
        option("FILE", "With --follow: where the place is kept. Default: in ~/.local/state."),
    ] = None,
    rotated: Annotated[
        list[str] | None,
        option("PATTERN", "With --follow: the log's rotated files, if their names are unusual."),
    ] = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    source: flags.Source = None,
    link_header: flags.LinkHeader = None,
    benign: flags.Benign = None,
    threats: flags.Threats = None,
    levels: flags.Levels = None,
    address: flags.Spread = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Give each window of flows a situation value, an interval, a level and a threat load."""
    options = dict(locals())
    del options["follow"]
    unused = ("out", "address", "overwrite") if follow else ("lateness", "state", "rotated")
    with exit_status("Interrupted."):
        for name in unused:
            if options.pop(name):
                raise OptionError(
                    name, "does not go with --follow." if follow else "needs --follow."
                )
    if follow:
        del options["json"]
        print_windows(options)
    elif (result := run(lambda **given: distsec.assess(**given), show, options)).get("above"):
        tell(f"Windows above {result['fail_above']}: {result['above']:,}.")
        raise typer.Exit(ABOVE)


def show_windows(result: Result, most: int = 20) -> None:
    """The heaviest windows, in their own order."""
    windows = result["windows"]
    shown = sorted(windows, key=lambda window: -window["threat_load"])[:most]
    sourced = any(window["top_sources"] for window in shown)
    drifted = (result.get("drift") or {}).get("far", False)
    say(
        f"{counted(result['rows'], 'flow')} in {counted(len(windows), 'window')} of "
        + result["window"]
        + (f"; the {most} with the highest threat load:" if len(windows) > most else ":")
    )
    table(
        [
            "Start",
            "Flows",
            "Situation",
            "90%",
            "Level",
            "Load",
            *["Unfamiliar"] * drifted,
            *["Top source"] * sourced,
        ],
        [
            [
                str(window["start"]),
                f"{window['flows']:,}",
                f"{window['situation']:.2f}",
                "-" if window["low"] is None else f"{window['low']:.2f}-{window['high']:.2f}",
                window["level"] + " (thin)" * window["thin"],
                f"{window['threat_load']:,.0f}",
                *([f"{window['unfamiliar']:.0%}"] if drifted else []),
                *(entry["source"] for entry in window["top_sources"][:1]),
            ]
            for window in sorted(shown, key=lambda window: window["start"])
        ],
        text=(0, 4, 6 + drifted),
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
