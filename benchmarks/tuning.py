"""``distsec tune`` against version 0.1.0, Optuna, FLAML and the reference, in pairs.

    python -m benchmarks.tuning UNSW_NB15_testing-set.csv --release CHECKOUT
    python -m benchmarks.tuning OTHER_FILE --confirm
    python -m benchmarks.tuning LARGE_FILE --large --search-times 3 --split host --seeds 2
    python -m benchmarks.tuning kddcup.data_10_percent.gz --large --search-times 1 5 --seeds 201

Each finished run is kept in --out, and is not run again. Exits with 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import t

import distsec
from benchmarks import tuning_peers
from benchmarks.reference import figures, finish, reference
from benchmarks.targets import judge
from benchmarks.whole_command import ROOT, run
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import prepare
from distsec.methods.boosting.feature_map import FeatureMap
from distsec.methods.boosting.rows import Rows

SEEDS = list(range(201, 211))
"""No default was tried on these."""
OURS = "distsec"
TIMED = "distsec, --minutes 0.5"
RELEASE = "Version 0.1.0"
FULL = "Optuna, 60 full trials"
SEARCH_TIMES = (0.25, 0.75, 1.75)
"""A peer's, as multiples of distsec's whole time. With its refit, the last is over twice that."""


def all_rows(prepared):
    """The merged training and validation rows, of which distsec's trials may have a sample."""
    if prepared.sample.share == 1:
        return prepared.sample.for_trials()
    development = prepared.development
    columns = FeatureMap(route="all", keep=list(range(len(prepared.inputs.names))))
    return Rows.joined(development.for_fitting(development.distinct, None, columns).collect())


class Split:
    """One seed's rows, and the methods that are measured on them. Each gives figures by name."""

    def __init__(self, data, folder, seed, by):
        self._data = data
        self._folder = folder
        self._seed = seed
        self._by = by
        self._prepared = prepare(TuneOptions.parse(data=data, out=folder, seed=seed, split=by))
        self._rows = all_rows(self._prepared)
        self._test_x = self._prepared.test_block().matrix()

    def command(self, name, *options, code=ROOT):
        where = "--split", self._by, "--out", self._folder, "--overwrite"
        done = run("tune", self._data, "--seed", self._seed, *where, *options, code=code)
        assert done.result["test"]["rows"] == len(self._test_x)
        classifier = distsec.load(self._folder).classifier
        tested = classifier.score(self._test_x).probabilities
        spent = {"seconds": done.seconds, "trials": done.result["trials"]}
        trees = classifier.forest.text.count("\nTree=")
        return {name: figures(self._prepared, tested, classifier.rule) | spent | {"trees": trees}}

    def peer(self, search, library, stops, **budget):
        """Search once, and finish the winner that there was at each of some seconds."""
        start_up = self._start_up(library)
        history = search(self._rows, self._seed, **budget)
        finished = {}
        found = {}
        for name, seconds in stops.items():
            winner, searched = history.winner(seconds)
            if winner.trial not in finished:
                began = time.monotonic()
                fit, fold_fit = history.fits(winner)
                tested = finish(fit, self._rows, self._test_x, fold_fit)
                finished[winner.trial] = time.monotonic() - began, figures(self._prepared, *tested)
            refit, measured = finished[winner.trial]
            trials = sum(trial.ended <= searched for trial in history.trials)
            found[name] = measured | {"seconds": start_up + searched + refit, "trials": trials}
        return found

    def references(self):
        names = "Reference", "Reference with the rule"
        return dict(zip(names, reference(self._prepared, self._seed), strict=True))

    def _start_up(self, library):
        script = f"import sys, lightgbm, pandas, {library}; pandas.read_csv(sys.argv[1])"
        began = time.monotonic()
        subprocess.run([sys.executable, "-c", script, self._data], check=True, capture_output=True)
        return time.monotonic() - began


def methods(split, found, options):
    """Yield the first name that each method gives figures for, and the method."""
    yield OURS, partial(split.command, OURS)
    if options.confirm:
        yield FULL, partial(split.peer, tuning_peers.tpe, "optuna", {FULL: np.inf}, trials=60)
        return
    if options.release:
        yield TIMED, partial(split.command, TIMED, "--minutes", 0.5)
        yield RELEASE, partial(split.command, RELEASE, code=options.release)
    for peer, search in (("Optuna", tuning_peers.tpe), ("FLAML", tuning_peers.flaml)):
        ours = found[OURS]["seconds"]
        stops = {f"{peer}, {share}": share * ours for share in options.search_times}
        seconds = max(stops.values())
        yield min(stops), partial(split.peer, search, peer.lower(), stops, seconds=seconds)
    if options.release:
        yield "Reference", split.references


def paired(runs):
    """Each method's means, and distsec's gains over it with 95% intervals, in points or percent."""
    table = {}
    ours = pd.DataFrame([each[OURS] for each in runs])
    for name in runs[0]:
        own = pd.DataFrame([each[name] for each in runs])
        table[name] = dict(own.mean())
        gains = {key: ours[key] - own[key] for key in ("accuracy", "macro_f1")}
        gains["log_loss"] = (own["log_loss"] - ours["log_loss"]) / own["log_loss"].mean()
        for key, gain in gains.items():
            margin = t.ppf(0.975, len(gain) - 1) * gain.sem()
            table[name] |= {f"{key} gain": 100 * gain.mean(), f"{key} ±": 100 * margin}
    return pd.DataFrame(table).T


def plot(table, file):
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = dict(zip(("log_loss", "macro_f1"), figure.subplots(1, 2), strict=True))
    for tool, points in table.dropna(subset="seconds").groupby(lambda name: name.split(",")[0]):
        points = points.sort_values("seconds")
        for key, axes in panels.items():
            axes.plot(points["seconds"], points[key], "o-", label=tool)
    for axes, label in zip(panels.values(), ("Test log loss", "Test macro-F1"), strict=True):
        axes.set(xlabel="Seconds of the whole run", ylabel=label, xlim=0)
    panels["log_loss"].legend()
    figure.savefig(file, metadata={"Date": None})


def targets(table, options):
    """A gain is within the noise if its interval reaches zero."""
    times = table["seconds"] / table["seconds"][OURS]
    best_case = table["macro_f1 gain"] + table["macro_f1 ±"]
    if options.confirm:
        yield f"{FULL}: time over distsec's", times[FULL], ">=", 1
        yield "Upper end of the gain in macro-F1 over them, points", best_case[FULL], ">=", 0
        return
    for peer in ("Optuna", "FLAML"):
        own = table[table.index.str.startswith(peer)].sort_values("seconds")
        still_behind = own.index[own["log_loss gain"].cummin() > 0]
        name = f"{peer}: time up to which it stays behind in log loss, over distsec's"
        yield name, max(times[still_behind], default=0), ">=", 5 if options.large else 2
    if options.large:
        return
    yield "Time over the release's", 1 / times[RELEASE], "<=", 0.4
    yield "Upper end of the gain in macro-F1 over the release, points", best_case[RELEASE], ">=", 0
    yield "Gain in log loss over the release, %", table["log_loss gain"][RELEASE], ">=", -1
    yield "Miss of --minutes 0.5", abs(table["seconds"][TIMED] / 30 - 1), "<=", 0.1
    yield "Macro-F1 over the reference, points", table["macro_f1 gain"]["Reference"], ">=", 5
    yield "Accuracy over the reference, points", table["accuracy gain"]["Reference"], ">=", -0.5
    yield (
        "Macro-F1 over it with the rule",
        table["macro_f1 gain"]["Reference with the rule"],
        ">=",
        0,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--release", type=Path, help="A checkout of version 0.1.0.")
    kind.add_argument("--confirm", action="store_true", help="For other data than UNSW-NB15.")
    kind.add_argument("--large", action="store_true", help="For the large files.")
    parser.add_argument("--search-times", type=float, nargs="+", default=SEARCH_TIMES)
    parser.add_argument("--split", default="rows")
    parser.add_argument("--out", type=Path, default=Path("runs/tuning"))
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    out = options.out.resolve() / options.data.stem
    runs = []
    for seed in options.seeds:
        print(f"Seed {seed}...", file=sys.stderr)
        kept = out / f"seed-{seed}.json"
        found = json.loads(kept.read_text()) if kept.exists() else {}
        split = Split(options.data, out / "run", seed, options.split)
        for name, method in methods(split, found, options):
            if name not in found:
                found.update(method())
                kept.write_text(json.dumps(found))
        runs.append(found)
    table = paired(runs)
    print(table.to_string(float_format="{:.4g}".format))
    plot(table, out / "curves.svg")
    judge(targets(table, options))


if __name__ == "__main__":
    main()
