"""Writes a study's points, projections, plots and report."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from distsec.report.pages import scale_page
from distsec.report.scale_plots import PLOTS, scale_plot
from distsec.runs.folder import RunFolder
from distsec.scaling.cost import Link, StepCost
from distsec.scaling.points import Measurement, points, projections
from distsec.tables.write import write_tables
from distsec.workflows.options import StudyOptions

_NOISY, _SHORT_SECONDS = 0.2, 2.0
_TASKS_A_WORKER = 4


def finish_study(
    folder: RunFolder,
    heading: Mapping[str, Any],
    runs: Sequence[Measurement],
    options: StudyOptions,
) -> dict[str, Any]:
    result = {
        **heading,
        "baseline_nodes": options.nodes[0],
        "points": points(runs),
        "projections": projections(runs, Link(options.bandwidth, options.latency)),
        "cost_model": {
            "bandwidth": options.bandwidth,
            "latency": options.latency,
            "gradient_bytes": {
                run.net: run.cost.gradient_bytes for run in runs if isinstance(run.cost, StepCost)
            },
        },
        "report": str(folder.report),
    }
    result["notes"] = _notes(result)
    for name in ("points", "projections"):
        if result[name]:
            write_tables([pa.Table.from_pylist(result[name])], folder.draft / f"{name}.csv")
    for name in PLOTS:
        (folder.draft / f"{name}.svg").write_bytes(scale_plot(result, name).encode())
    folder.finish(result, scale_page(result))
    return result


def _notes(result: Mapping[str, Any]) -> list[str]:
    found, machines, notes = result["points"], result["machines"], []
    if crowded := sorted({point["nodes"] for point in found if point["oversubscribed"]}):
        notes.append(
            f"From {crowded[0]} nodes on there are more workers than cores. Those points are "
            "marked oversubscribed, and say nothing about a real cluster."
        )
    if machines["hosts"] == 1 and found[-1]["nodes"] > 1:
        notes.append("All nodes share one machine, so no measured time includes a real network.")
    if len(machines["processors"]) > 1:
        notes.append("The nodes have different processors, which bends the SpeedUp.")
    if result["baseline_nodes"] > 1:
        notes.append(f"SpeedUp is against {result['baseline_nodes']} nodes, the fewest measured.")
    if noisy := sum(p["seconds_high"] - p["seconds_low"] > _NOISY * p["seconds"] for p in found):
        notes.append(
            f"At {noisy} of {len(found)} points the repeats differ by over {_NOISY:.0%}. Add more "
            "with --resume and a higher --repeats."
        )
    if min(point["seconds"] for point in found) < _SHORT_SECONDS:
        notes.append(
            f"Some points took under {_SHORT_SECONDS:g} s, too short to trust. Give the job more "
            f"{result['unit']}."
        )
    if result["timed"] != "train" and any(
        point["work"] < _TASKS_A_WORKER * point["workers"] for point in found
    ):
        notes.append(
            f"Some points have under {_TASKS_A_WORKER} {result['unit']} a worker, so the longest "
            "decide their time. Give the job more."
        )
    if result["confidential"]:
        notes.append(
            "No weights were kept. The row counts and times here carry no noise, so keep them "
            "as confidential as the data."
        )
    return notes
