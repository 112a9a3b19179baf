"""Whole commands on large data: what stays in their own process, and what a second node gains.

    python -m benchmarks.spreading UNSW_NB15_testing-set.csv kddcup.data_10_percent.gz RELEASE

RELEASE is a checkout of version 0.1.0. Its ``tune`` takes half an hour, so it is run once and its
run folder is kept. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import distsec
from benchmarks.large_table import write_tables
from benchmarks.targets import judge
from benchmarks.whole_command import run
from distsec.cluster.local_nodes import local_nodes, usable_cores
from distsec.cluster.logs import ray_log

PARTS = ("quality", "overhead", "nodes", "kdd")
FOUR_STEPS = ("--epochs", 0.07, "--rows", 82_332)
_UNRELATED_WORK = (
    "import numpy; rng = numpy.random.default_rng(); [rng.random(10**6).sort() for _ in range(400)]"
)


def on_nodes(count, *arguments):
    """Run a command on a cluster of one-core nodes, which is up already."""
    import ray

    with ray_log(os.devnull), local_nodes(count, 1, 0):
        done = run(*arguments, "--address", ray.get_runtime_context().gcs_address)
    print(
        f"{arguments[0]} of {Path(arguments[1 + (arguments[0] == 'assess')]).name} on {count}: "
        f"{done.seconds:.1f} s; its own process {done.own_share:.1%}, {done.megabytes:.0f} MB",
        flush=True,
    )
    return done


def unrelated_ratio():
    """How much more work two processes on a core each do than one, on this machine and now."""
    seconds = []
    for cores in (usable_cores()[:1], usable_cores()[:2]):
        began = time.monotonic()
        work = sys.executable, "-c", _UNRELATED_WORK
        for process in [subprocess.Popen(["taskset", "-c", str(core), *work]) for core in cores]:
            process.wait()
        seconds.append(time.monotonic() - began)
    return 2 * seconds[0] / seconds[1]


def held_out_figures(model, file):
    rows = pd.read_csv(file)
    scores = distsec.load(model).predict(rows).to_pandas()
    columns = scores.columns.get_indexer("p_" + rows["attack_cat"])
    of_true_class = scores.to_numpy()[np.arange(len(rows)), columns].astype(float)
    macro_f1 = f1_score(rows["attack_cat"], scores["prediction"], average="macro")
    return -np.log(of_true_class.clip(1e-15)).mean(), macro_f1


def quality(options, folder):
    """Both split by host, which keeps the variants of a real row on one side."""
    tuning = "tune", folder / "large.csv", "--split", "host"
    if not (folder / "release/metrics.json").exists():
        theirs = "--trials", 4, "--memory", 100, "--out", folder / "release", "--overwrite"
        run(*tuning, *theirs, code=options.release)
    release_seconds = json.loads((folder / "release/metrics.json").read_text())["seconds"]
    ours = run(*tuning, "--out", folder / "host", "--overwrite")
    figures = [
        held_out_figures(folder / name, folder / "held-out.csv") for name in ("release", "host")
    ]
    print(f"Release: {release_seconds:.0f} s; now: {ours.seconds:.0f} s; log loss, F1: {figures}")
    (their_loss, their_f1), (loss, macro_f1) = figures
    paired = distsec.compare(folder / "release", folder / "host", folder / "held-out.csv")
    _, gain_at_best = paired["overall"]["macro_f1"]["interval"]
    print(f"Macro-F1: {paired['overall']['macro_f1']}")
    return [
        ("Speed of tune over the release's", release_seconds / ours.seconds, ">=", 4),
        ("Held-out log loss over the release's", loss / their_loss, "<=", 1.01),
        # One of the held-out rows of Worms moves it by about a point.
        ("Held-out macro-F1 less the release's", macro_f1 - their_f1, ">=", -0.02),
        ("Upper end of that difference's 95% interval", gain_at_best, ">=", 0),
    ]


def spread_over_alone(model, data):
    ratios = []
    for _ in range(2):
        alone = run("assess", model, data)
        spread = run("assess", model, data, "--address", "local")
        assert spread.result.pop("nodes") and spread.result == alone.result
        print(f"assess of {data.name}: {alone.seconds:.1f} s alone, {spread.seconds:.1f} s spread")
        ratios.append(spread.seconds / alone.seconds)
    return f"Spread assess of {data.name} over one process", median(ratios), "<=", 1.4


def overhead(options, folder):
    targets = [
        spread_over_alone(folder / "host", folder / name) for name in ("large.csv", "folder")
    ]
    short = "train", options.unsw, *FOUR_STEPS, "--out", folder / "short", "--overwrite"
    ratios = []
    for _ in range(3):
        ours = run(*short)
        theirs = run(
            *short[:-3], "--out", folder / "short-release", "--overwrite", code=options.release
        )
        steps = ours.result["steps"], theirs.result["steps"]
        print(f"{steps} steps: {ours.seconds:.1f} s, and {theirs.seconds:.1f} s in the release")
        ratios.append(ours.seconds / theirs.seconds)
    return [*targets, ("A four-step train over the release's", median(ratios), "<=", 0.5)]


def commands(data, model, folder, *tuning):
    return {
        "tune": ("tune", data, *tuning, "--out", model, "--overwrite"),
        "assess": ("assess", model, data),
        "train": ("train", data, "--out", folder / "trained", "--overwrite"),
    }


def node_targets(name, arguments):
    one, two = (on_nodes(count, *arguments) for count in (1, 2))
    print(f"Two unrelated processes reach {unrelated_ratio():.2f}", flush=True)
    return two, [
        (f"{name}: SpeedUp on two nodes", one.seconds / two.seconds, ">=", 1.7),
        (f"{name}: its own share of the CPU time", two.own_share, "<=", 0.1),
        (f"{name}: its own MB", two.megabytes, "<=", 900),
    ]


def nodes(options, folder):
    targets = []
    tuning = "--split", "host", "--seed", 1  # Another seed than that of ``quality``.
    wholes = commands(folder / "large.csv", folder / "host", folder, *tuning)
    tenths = commands(folder / "tenth.csv", folder / "tenth", folder, *tuning)
    for name, arguments in wholes.items():
        if name in options.commands:
            whole, found = node_targets(name, arguments)
            tenth = on_nodes(2, *tenths[name])
            growth = whole.megabytes / tenth.megabytes
            targets += [*found, (f"{name}: its own MB over that at a tenth", growth, "<=", 1.1)]
    return targets


def kdd(options, folder):
    targets = []
    for name, arguments in commands(options.kdd, folder / "kdd", folder).items():
        if name in options.commands:
            targets += node_targets(f"{name} of KDD", arguments)[1]
    if "assess" in options.commands:
        targets.append(spread_over_alone(folder / "kdd", options.kdd))
    return targets


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("unsw", "kdd", "release"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--commands", nargs="+", default=("tune", "assess", "train"))
    parser.add_argument("--out", type=Path, default="runs/spreading")
    options = parser.parse_args()
    folder = options.out.resolve()
    if not (folder / "large.csv").exists():
        write_tables(options.unsw, folder)
    judge([target for part in options.parts for target in globals()[part](options, folder)])


if __name__ == "__main__":
    main()
