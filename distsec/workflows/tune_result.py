"""Scores the test rows, once, and gathers what ``tune`` has to say."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from distsec.boosting.objective import Outcome
from distsec.errors import listing
from distsec.models.metrics import ceiling, confusion, intervals, summary
from distsec.situation.windows import THIN, Tally, Window
from distsec.tables.splits import VALIDATION
from distsec.workflows.assess import timeline
from distsec.workflows.evaluate import unknown_class_notes
from distsec.workflows.options import TuneOptions
from distsec.workflows.prepare import Prepared, TestRows
from distsec.workflows.scoring import Scoring
from distsec.workflows.situation_model import SituationModel
from distsec.workflows.tune_search import Found

FEWEST_TO_EVALUATE = 10
"""Distinct test rows of a class. With fewer, one row moves its recall by over ten points."""
_TIMELINE_WINDOWS = 80


def describe_columns(prepared: Prepared) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in prepared.dropped.items():
        by_reason[reason].append(name)
    dropped = "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
    categories = [column.name for column in prepared.inputs.columns if column.kind == "category"]
    return [
        f"Class column: {prepared.label} ({', '.join(prepared.classes)})",
        f"Using {len(prepared.inputs.names)} columns: {', '.join(prepared.inputs.names)}",
        f"As categories: {', '.join(categories) or 'none'}",
        f"Dropped: {dropped or 'none'}",
    ]


def tune_result(
    model: SituationModel, prepared: Prepared, found: Found, options: TuneOptions
) -> dict[str, Any]:
    """``model`` is the saved one, read back, so the figures are those that users will get."""
    test, winner, chosen = prepared.test, found.winner, found.selection.chosen
    scoring = Scoring(model)
    scores = [scoring.score(batch)[:2] for batch in test.batches]
    probabilities, predicted = map(np.concatenate, zip(*scores, strict=True))
    matrix = confusion(test.y, predicted, len(test.classes))
    distinct = [len(np.unique(test.groups[test.y == k])) for k in range(len(model.classes))]
    small = [
        name for name, n in zip(model.classes, distinct, strict=True) if n < FEWEST_TO_EVALUATE
    ]
    weights = found.selection.weights["paper" if chosen.route == "paper" else "fused"]
    members = [
        {"trial": trial.number, "params": {**trial.params, "n_estimators": outcome.rounds}}
        for trial, outcome in winner.members
    ]
    top_accuracy = found.study.top_accuracy
    return {
        "synthetic": options.synthetic,
        "data": options.data,
        "label": prepared.label,
        "classes": prepared.classes,
        "benign": prepared.scale.benign,
        "columns": prepared.inputs.names,
        "dropped": prepared.dropped,
        "split": {"by": options.split, "rows": dict(Counter(prepared.part_names.tolist()))},
        "small_classes": small,
        "objective": options.objective,
        "searcher": options.searcher,
        "trials": len(found.study.trials),
        "workers": found.workers,
        "best_params": members[0]["params"],
        "members": members,
        "decision_rule": dict(zip(model.classes, winner.rule.tolist(), strict=True)),
        "validation": _figures(winner.validation),
        "cross_validation": _figures(winner.cross_validation),
        "one_column": found.one_column[:5],
        "test": {
            **summary(matrix, test.classes, prepared.scale.benign),
            **intervals(test.y, predicted, test.groups, len(test.classes), options.seed),
            "ceiling": ceiling(test.groups, test.y),
        },
        "features": {
            "route": chosen.route,
            "kept": [weights[j].name for j in chosen.keep],
            **found.selection.model_dump(exclude={"chosen"}),
        },
        "history": [
            {
                **trial.model_dump(exclude={"outcomes"}),
                "n_estimators": outcome.rounds,
                **_figures(outcome),
                "score": found.study.objective.score(outcome, top_accuracy),
            }
            for trial, outcome in sorted(found.study.ranking(), key=lambda pair: pair[0].number)
        ],
        "timeline": _test_timeline(model, test, probabilities),
        "notes": scoring.notes() + _notes(model, prepared, found, small),
        "seconds": found.study.budget.elapsed(),
    }


def _figures(outcome: Outcome) -> dict[str, float]:
    return {"accuracy": outcome.accuracy, "macro_f1": outcome.macro_f1}


def _test_timeline(
    model: SituationModel, test: TestRows, probabilities: np.ndarray
) -> dict[str, Any] | None:
    """The test rows in file order, with the value that their true classes give."""
    if not model.scale.is_complete:
        return None
    window = Window(max(THIN, int(float(f"{len(test.y) / _TIMELINE_WINDOWS:.1g}"))))
    tally, at = Tally(), window.of(np.arange(len(test.y)))
    tally.add(at, model.estimator.cells.of(probabilities))
    result = timeline(model, model.scale, tally.counts(), window)
    if test.classes == model.classes:
        truths = np.bincount(at, model.scale.impacts(model.classes)[test.y]) / np.bincount(at)
        for record, truth in zip(result["windows"], truths.tolist(), strict=True):
            record["true"] = truth
    return result


def _notes(model: SituationModel, prepared: Prepared, found: Found, small: list[str]) -> list[str]:
    notes = prepared.notes + model.scale.notes(model.classes)
    notes += unknown_class_notes(prepared.test.classes[len(model.classes) :])
    if small:
        notes.append(
            f"Too small to evaluate, with under {FEWEST_TO_EVALUATE} distinct test rows: "
            f"{listing(small, 100)}."
        )
    if model.scale.benign is None:
        notes.append("The benign class is unclear. Name it with --benign, here or to `assess`.")
    if failed := len(found.study.trials) - len(found.study.scored()):
        notes.append(f"{failed} trials failed; ray.log says why.")
    # Against the model's gain over always answering with the commonest class.
    rows, benign = prepared.development, model.scale.benign
    y = rows.y[rows.parts == VALIDATION]
    commonest = np.bincount(y).max() / len(y)
    rival = commonest + 0.95 * max(found.winner.validation.accuracy - commonest, 0.02)
    benign_share = np.mean(y == model.classes.index(benign)) if benign else 1.0
    sure = 1 - 0.002 * min(benign_share, 1 - benign_share) if 0 < benign_share < 1 else np.inf
    suspects = [
        score["column"]
        for score in found.one_column
        if score["accuracy"] >= rival or (score["attack_or_not"] or 0) >= sure
    ]
    if suspects:
        notes.append(
            f"One column alone does about as well as the model, or tells attack from benign "
            f"without fail: {listing(suspects)}. If it gives the class away, --drop it."
        )
    return notes
