"""The compiled forest against ``Booster.predict``: same model, same matrix, same threads."""

import time

import lightgbm as lgb
import numpy as np

from distsec.tables.batch import Batch


def scoring_speeds(model, flows, threads):
    """Rows a second, the best of three interleaved runs after a warm-up."""
    classifier = model.classifier
    encoded = classifier.inputs.encode(Batch.of(flows))
    x = np.ascontiguousarray(classifier.features.apply(encoded, classifier.inputs.category_counts))
    booster = lgb.Booster(model_str=classifier.forest.text)
    scorers = {
        "booster": lambda: booster.predict(x, num_threads=threads),
        "distsec": lambda: classifier.forest.predict(x, threads),
    }
    difference = np.abs(scorers["booster"]() - scorers["distsec"]()).max()
    speeds = dict.fromkeys(scorers, 0.0)
    for _ in range(3):
        for name, score in scorers.items():
            began = time.perf_counter()
            score()
            speeds[name] = max(speeds[name], len(x) / (time.perf_counter() - began))
    ratio = speeds["distsec"] / speeds["booster"]
    return {"trees": booster.num_trees(), **speeds, "ratio": ratio, "difference": difference}
