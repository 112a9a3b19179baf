"""How ``compare`` shows its result."""

from distsec.commands.compare.options import CompareOptions
from distsec.commands.compare.result import (
    CLASS_FIGURES,
    OVERALL_FIGURES,
    CompareResult,
    Difference,
)
from distsec.core.terminal import say, table, tell
from distsec.core.text import NO_VALUE, fixed, percent


def show(result: CompareResult) -> None:
    """Print the differences overall and in each class, and the conclusion."""
    say(f"Model: {result['model']['name']}")
    say(f"Candidate: {result['candidate']['name']}")
    say(f"They disagree on {percent(result['disagreement'])} of {result['rows']:,} rows.")
    say()
    rows = [
        [
            OVERALL_FIGURES[name],
            percent(each["model"], 2),
            percent(each["candidate"], 2),
            in_points(each),
            each["verdict"],
        ]
        for name, each in result["overall"].items()
    ]
    table(["", "Model", "Candidate", "Points (95% interval)", "Candidate is"], rows, text=(0, 4))
    rows = [
        [
            name,
            fixed(each["rows"], 0),
            *(in_points(each["figures"].get(key)) for key in CLASS_FIGURES),
        ]
        for name, each in result["per_class"].items()
    ]
    table(["Class", "Rows", *CLASS_FIGURES.values()], rows)
    say(conclusion(result))


def in_points(figure: Difference | None) -> str:
    """A difference and its interval, in percentage points."""
    if figure is None:
        return NO_VALUE
    low, high = figure["interval"]
    return f"{100 * figure['difference']:+z.2f} ({100 * low:+z.2f} to {100 * high:+z.2f})"


def conclusion(result: CompareResult) -> str:
    """One sentence on how the candidate compares."""
    parts = [
        f"{word} in {', '.join(OVERALL_FIGURES[name].lower() for name in names)}"
        for word, names in (("better", result["better"]), ("worse", result["worse"]))
        if names
    ]
    verdict = ", and ".join(parts).replace("-f1", "-F1") or "within chance of the model"
    return f"The candidate is {verdict}."


def exit_status(result: CompareResult, options: CompareOptions) -> int:
    """Return 1 if the candidate is worse and ``fail_if_worse`` is set, and else 0."""
    if not (options.fail_if_worse and result["worse"]):
        return 0
    tell(f"Failed. {conclusion(result)}")
    return 1
