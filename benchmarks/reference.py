"""The peer for accuracy: LightGBM with the paper's Table 4 values, on all 42 features."""

import lightgbm as lgb
from sklearn.metrics import accuracy_score, f1_score

TABLE_4 = {
    "max_depth": 28,
    "num_leaves": 44,
    "subsample": 0.95,
    "subsample_freq": 1,
    "colsample_bytree": 0.95,
    "n_estimators": 79,
    "reg_alpha": 0.9,
    "reg_lambda": 19,
    "learning_rate": 0.2,
}


def reference_predictions(flows, part, seed):
    """Trained on the rows that distsec refits on: training and validation."""
    x = flows.drop(columns=["id", "label", "attack_cat"])
    x = x.astype(dict.fromkeys(["proto", "service", "state"], "category"))
    model = lgb.LGBMClassifier(**TABLE_4, random_state=seed, verbosity=-1)
    model.fit(x[part != "test"], flows["attack_cat"][part != "test"])
    return model.predict(x[part == "test"])


def figures(true, predicted):
    return {
        "accuracy": accuracy_score(true, predicted),
        "macro_f1": f1_score(true, predicted, average="macro"),
        "false_alarms": (predicted[true == "Normal"] != "Normal").mean(),
    }
