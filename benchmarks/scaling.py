"""Steady SpeedUp on two local nodes of one core each, against one such node in the same run.

    python -m benchmarks.scaling UNSW_NB15_testing-set.csv

One and two nodes take turns, and each figure is a median. Exits with 1 if a target is missed.
"""

import argparse
from pathlib import Path

import distsec
from benchmarks.targets import judge

JOBS = Path(__file__).parents[1] / "jobs"
BATCH = 8192


def study(name, options, settings, **more):
    result = distsec.scale(
        JOBS / f"{name}.yaml",
        set={"data": options.unsw, **settings},
        out=f"{options.out}/{name}",
        nodes=[1, 2],
        cpus_per_node=1,
        repeats=options.repeats,
        address="local",
        overwrite=True,
        **more,
    )
    for point in result["points"]:
        parts = (
            point[key] for key in ("startup", "seconds", "compute", "communication", "waiting")
        )
        print(
            f"| {name} | {point['nodes']} | {' | '.join(f'{part:.2f}' for part in parts)} | "
            f"{point['speedup']:.2f} ({point['speedup_low']:.2f}-{point['speedup_high']:.2f}) |"
        )
    projected = {point["nodes"]: round(point["speedup"], 2) for point in result["projections"]}
    print(f"Projected: {projected}", flush=True)
    assert not any(point["oversubscribed"] for point in result["points"]), "this needs two cores"
    return result["points"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("unsw")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--out", default="runs/scaling")
    options = parser.parse_args()
    print("| | Nodes | Start-up | Steady | Compute | Communication | Waiting | SpeedUp |")
    one, two = study("train", options, {"classes": None, "batch_size": BATCH}, steps=40)
    _, tuned = study("tune", options, {"trials": 24})
    judge(
        [
            ("Milliseconds a step on one node", 1000 * one["seconds"] / one["work"], ">=", 80),
            (f"SpeedUp of training at batch {BATCH:,}", two["speedup"], ">=", 1.7),
            ("SpeedUp of tuning", tuned["speedup"], ">=", 1.7),
        ]
    )


if __name__ == "__main__":
    main()
