"""Test figures, as `tune`, `train` and `evaluate` print them."""

from distsec.cli.console import Result, say, share, table


def figures_row(name: str, of: Result) -> list[str]:
    return [name, share(of["accuracy"]), share(of["macro_f1"])]


def interval_row(test: Result) -> list[str]:
    spans = [test[f"{key}_interval"] for key in ("accuracy", "macro_f1")]
    return ["Test: 90% interval", *(f"{low:.3f}-{high:.3f}" for low, high in spans)]


def show_classes(figures: Result) -> None:
    table(
        ["Class", "Rows", "Precision", "Recall", "F1", "False alarms"],
        [
            [
                name,
                f"{each['rows']:,}",
                *(share(each[key]) for key in ("precision", "recall", "f1")),
                "-" if each["false_alarms"] is None else f"{each['false_alarms']:,}",
            ]
            for name, each in figures["per_class"].items()
        ],
    )
    alarms, detected = figures["false_alarm_rate"], figures["detection_rate"]
    if (alarms, detected) != (None, None):
        say(f"False-alarm rate {share(alarms)}; attacks detected {share(detected)}.")
