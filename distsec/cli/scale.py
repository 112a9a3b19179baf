from typing import Annotated

import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, table
from distsec.cli.flags import option
from distsec.cli.progress import with_progress
from distsec.errors import counted

_NODES, _MODEL = "Nodes", "Projections"
_PARTS = ("startup", "seconds", "compute", "communication", "waiting", "speedup", "efficiency")


def scale(
    job: flags.JobFile,
    out: Annotated[str | None, option("DIR", "The run folder. Default: runs/JOB_ID.")] = None,
    nodes: Annotated[str | None, option("1,2,...", "Numbers of nodes. Default: 1,2.")] = None,
    sizes: Annotated[str | None, option("0.5,1", "Shares of the job's data. Default: 1.")] = None,
    nets: Annotated[str | None, option("all|A,B", "For train. Default: the job's network.")] = None,
    steps: Annotated[int | None, option("N", "For train, at size 1. Default: the job's.")] = None,
    repeats: Annotated[int | None, option("N", "Runs of each point. Default: 3.")] = None,
    address: Annotated[
        str | None,
        option(
            "ADDRESS",
            "A cluster's HOST:PORT or Jobs URL. Default: Ray's variables, or local nodes.",
            _NODES,
        ),
    ] = None,
    cpus_per_node: Annotated[
        int | None, option("N", "Default: all of a node's, or an equal share here.", _NODES)
    ] = None,
    gpus_per_node: Annotated[
        int | None, option("N", "For train: this many GPU workers a node.", _NODES)
    ] = None,
    wait: flags.Wait = None,
    bandwidth: Annotated[float | None, option("GBIT/S", "A node's. Default: 10.", _MODEL)] = None,
    latency: Annotated[float | None, option("MS", "A message's. Default: 0.1.", _MODEL)] = None,
    set: flags.Set = None,
    resume: flags.MayResume = None,
    overwrite: flags.MayOverwrite = None,
    json: flags.Json = False,
) -> None:
    """Time a train, tune or assess job over numbers of nodes and sizes of data."""
    run(
        with_progress(lambda **options: distsec.scale(**options)),
        show,
        locals(),
        interrupted=flags.RESUME_HINT,
    )


def show(result: Result) -> None:
    nets, model = result["timed"] == "train", result["cost_model"]
    say(f"Measured seconds of {result['timed']}, as medians:")
    header = ["Start-up", "Steady", "Compute", "Comm.", "Waiting", "SpeedUp", "Efficiency", ""]
    table(
        [*["Network"] * nets, "Size", "Nodes", *header],
        [
            [
                *[point["net"]] * nets,
                f"{point['size']:g}",
                str(point["nodes"]),
                *(f"{point[key]:.2f}" for key in _PARTS),
                "oversubscribed" * point["oversubscribed"],
            ]
            for point in result["points"]
        ],
    )
    if projected := result["projections"]:
        whole = [point for point in projected if point["size"] == projected[-1]["size"]]
        best = {}
        # Of the counts whose SpeedUp prints alike, the fewest nodes come last, and so stay.
        for point in sorted(whole, key=lambda p: (round(p["speedup"], 1), -p["nodes"])):
            best[point["net"]] = point
        peaks = ", ".join(
            f"{p['speedup']:.1f} on {counted(p['nodes'], 'node')}" + f" ({p['net']})" * nets
            for p in best.values()
        )
        say(
            f"Projected, not measured, at {model['bandwidth']:g} Gbit/s and {model['latency']:g} "
            f"ms: SpeedUp is highest at {peaks}."
        )
