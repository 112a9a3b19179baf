"""Finds the configurations at which the first birds of ``tune`` start.

    python -m benchmarks.portfolio mnist.npz ctu-008.conn.log.labeled ...

Random configurations are tried on the given flow logs, on synthetic flows, and on two sets of
digits, which have the many overlapping classes that the logs lack. No file that another benchmark
judges ``tune`` by may be among them. Each configuration that is picked is the one that, with the
earlier ones, comes nearest to the best of every set.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from benchmarks.reference import CORES
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import prepare
from distsec.data.synthetic import training_flows
from distsec.methods.boosting.easy_row_sampling import sample_easy_rows
from distsec.methods.boosting.objective import Objective
from distsec.methods.boosting.spaces import DEFAULT_SPACE
from distsec.methods.boosting.trial import TrialRunner, TrialSpec
from distsec.methods.boosting.tune_trials import domain_of

CONFIGURATIONS = 100
PICKED = 4
CHECKPOINTS = (5, 10, 15, 20, 30, 40, 50)
"""A start must be quick as well as good."""


def digits(pixels, labels):
    """Each class is made 1.4 times as rare as the one before, as attacks are."""
    is_kept = np.random.default_rng(0).random(len(labels)) < 1.4 ** -labels.astype(float)
    table = pd.DataFrame(pixels[is_kept]).add_prefix("pixel_")
    return table.assign(label=[f"digit {label}" for label in labels[is_kept]])


def configurations():
    rng = np.random.default_rng(0)
    found = []
    while len(found) < CONFIGURATIONS:
        params = {
            name: axis.value(domain_of(axis).sample(random_state=rng))
            for name, axis in DEFAULT_SPACE.items()
        }
        if params["learning_rate"] >= 0.15 and params["feature_fraction"] >= 0.4:
            found.append(params)
    return found


def regrets(data, tried):
    """How far the log loss of each configuration is above the best, in the penalised score."""
    prepared = prepare(TuneOptions.parse(data=data, out="-", split="rows"))
    rows, _ = sample_easy_rows(prepared.sample.for_trials(), 0)
    runner = TrialRunner(rows, Objective(), threads=1, seed=0)
    trials = (
        runner.run(TrialSpec(number=0, params=params, checkpoints=CHECKPOINTS)) for params in tried
    )
    penalties = np.array([min(each.loss_penalty for each in trial.outcomes) for trial in trials])
    return penalties - penalties.min()


def main():
    mnist, *logs = sys.argv[1:]
    with np.load(mnist) as arrays:
        pooled = arrays["x_train"].reshape(-1, 4, 7, 4, 7).mean(axis=(2, 4)).reshape(-1, 16)
        sets = [digits(pooled, arrays["y_train"]), training_flows(30_000, 0), *logs]
    sets.append(digits(*load_digits(return_X_y=True)))
    tried = configurations()
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        table = np.array(list(pool.map(regrets, sets, repeat(tried))))
    # The mean alone breaks the ties of later picks, in favour of what is good everywhere.
    best = np.full(len(sets), np.inf)
    picked = []
    for _ in range(PICKED):
        merit = np.minimum(best[:, None], table).mean(axis=0) + 0.1 * table.mean(axis=0)
        merit[picked] = np.inf
        picked.append(merit.argmin())
        best = np.minimum(best, table[:, picked[-1]])
        print(tried[picked[-1]], "leaves", best.round(3))


if __name__ == "__main__":
    main()
