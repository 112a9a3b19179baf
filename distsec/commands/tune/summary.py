"""Scores the test rows, once, and puts together the result of ``tune`` with its notes."""

from collections import Counter
from functools import partial
from typing import cast

import numpy as np

from distsec.commands.tune.blocks import Block
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import Prepared
from distsec.commands.tune.result import (
    Features,
    Figures,
    Member,
    RowsUsed,
    TrialSummary,
    TuneResult,
    ValidationFigures,
)
from distsec.commands.tune.search import SearchResult
from distsec.core.runs.run import Run
from distsec.core.spelling import spell
from distsec.core.text import plural, quoted_list
from distsec.data.splits import TRAIN_ONLY
from distsec.learning.held_out import (
    small_class_notes,
)
from distsec.learning.testing import run_test
from distsec.methods.boosting.alarms import alarm_rates
from distsec.methods.boosting.objective import Outcome
from distsec.methods.boosting.selection import Selection
from distsec.methods.boosting.study import Study
from distsec.models.load import load
from distsec.models.scorer import Scores
from distsec.scoring.input_monitor import InputStats, input_stats
from distsec.scoring.model import SituationModel
from distsec.scoring.resolve import unknown_class_notes

_ALLOWED_OVERRUN = 1.1
_COSTLY_DETECTION_LOSS = 0.05


def summarise(
    run: Run, prepared: Prepared, search: SearchResult, options: TuneOptions
) -> TuneResult:
    """Test the model as read back from the run's draft, so the figures are those users will get."""
    model = load(str(run.draft), "situation")
    test = prepared.test
    tested = run_test(model, test, partial(_score, prepared.shown_names), options.seed)
    figures = tested.figures
    small = tested.small_classes
    benign = prepared.threat_scale.benign

    winner = search.winner
    validation: ValidationFigures = {**_figures(winner.validation)}
    if prepared.benign_index is not None:
        rates = alarm_rates(winner, prepared.sample.rows, prepared.benign_index)
        validation = {**validation, **rates}
    members: list[Member] = [
        {"trial": each.trial, "params": {**each.params, "n_estimators": each.rounds}}
        for each in winner.members
    ]
    return {
        "synthetic": options.synthetic,
        "data": options.data_names,
        "label": prepared.label,
        "classes": prepared.classes,
        "benign": benign,
        "columns": prepared.inputs.names,
        "dropped": prepared.dropped,
        "split": prepared.split,
        "rows_used": _rows_used(prepared, search),
        "skipped": prepared.skipped,
        "small_classes": small,
        "objective": options.objective,
        "searcher": options.searcher,
        "trials": len(search.study.trials),
        "workers": search.workers,
        "nodes": dict(Counter(trial.node for trial in search.study.scored())),
        "final_fit_nodes": search.final.nodes,
        "best_params": members[0]["params"],
        "members": members,
        "decision_rule": {
            name: {"multiplier": float(multiplier), "offset": float(offset)}
            for name, multiplier, offset in zip(model.classes, *winner.rule, strict=True)
        },
        "max_false_alarms": options.max_false_alarms,
        "validation": validation,
        "cross_validation": _figures(winner.cross_validation),
        "one_column": search.one_column[:5],
        "test": figures,
        "features": _features(search.selection),
        "history": _history(search.study),
        "timeline": tested.timeline,
        "notes": [
            *tested.notes,
            *prepared.notes,
            *search.final.notes,
            *model.threat_scale.notes(model.classes),
            *unknown_class_notes(test.classes[len(model.classes) :]),
            *small_class_notes(small),
            *_search_notes(prepared, search.study),
            *_time_notes(search.study, options.minutes),
            *_leakage_notes(prepared, search),
            *_alarm_notes(prepared, search, options.max_false_alarms, figures["false_alarm_rate"]),
        ],
        "seconds": search.study.budget.elapsed(),
        "model": run.final_path("model"),
        "report": str(run.folder.report),
    }


def _score(names: list[str], model: SituationModel, block: Block) -> tuple[Scores, InputStats]:
    x = block.matrix()
    return model.classifier.score(x), input_stats(model, x).summary()._replace(names=names)


def _rows_used(prepared: Prepared, search: SearchResult) -> RowsUsed:
    return {
        "read": sum(prepared.split["rows"].values()),
        "distinct": prepared.development.distinct,
        "trials": search.trial_rows,
        "rungs": search.final.rungs,
        "final_sample": search.final.drawn,
        "final_fit": search.final.fitted,
        "calibration": len(prepared.sample.stream),
        "test": len(prepared.test),
    }


def _figures(outcome: Outcome) -> Figures:
    return {"accuracy": outcome.accuracy, "macro_f1": outcome.macro_f1}


def _features(selection: Selection) -> Features:
    chosen = selection.chosen
    weights = selection.weights["paper" if chosen.route == "paper" else "fused"]
    stored = selection.model_dump(exclude={"chosen"})
    kept = [weights[j].name for j in chosen.keep]
    return {
        "route": chosen.route,
        "kept": kept,
        "weights": stored["weights"],
        "sweep": stored["sweep"],
    }


def _history(study: Study) -> list[TrialSummary]:
    history = []
    top_accuracy = study.top_accuracy
    for trial in study.scored():
        fields = trial.model_dump(exclude={"outcomes"})
        best = study.objective.best(trial.outcomes, top_accuracy)
        score = study.objective.score(best, top_accuracy)
        history.append({**fields, "n_estimators": best.rounds, **_figures(best), "score": score})
    return cast(list[TrialSummary], history)


def _search_notes(prepared: Prepared, study: Study) -> list[str]:
    notes = []
    if prepared.threat_scale.benign is None:
        notes.append(
            f"The benign class is unclear. Name it with {spell('benign')}, here or to `assess`."
        )
    if failed := len(study.trials) - len(study.scored()):
        notes.append(f"{plural(failed, 'trial')} failed; ray.log says why.")
    absent = [prepared.classes[k] for k in np.flatnonzero(prepared.validation_counts == 0)]
    if absent and prepared.split["by"] != "rows":
        notes.append(
            f"Split by {prepared.split['by']}, the validation part has no {quoted_list(absent)}, "
            "so neither the search nor the validation figures reflect them. Add data, or try "
            f"{spell('split', 'rows')}."
        )
    return notes


def _time_notes(study: Study, minutes: float | None) -> list[str]:
    seconds = study.budget.elapsed()
    if minutes is None or seconds <= 60 * minutes * _ALLOWED_OVERRUN:
        return []
    return [
        f"The run took {seconds:.0f} s, more than {spell('minutes', minutes)} allows. Reading, one "
        "trial, the final fit and the test cannot be left out."
    ]


def _leakage_notes(prepared: Prepared, search: SearchResult) -> list[str]:
    shares = prepared.validation_counts / prepared.validation_counts.sum()
    # A column is suspect if it has nearly all of the model's gain over the commonest class.
    commonest = shares.max()
    model_gain = max(search.final.winner.validation.accuracy - commonest, 0.02)
    suspect_accuracy = commonest + 0.95 * model_gain
    benign_share = 0 if prepared.benign_index is None else shares[prepared.benign_index]
    minority_share = min(benign_share, 1 - benign_share)
    suspect_binary_accuracy = 1 - 0.002 * minority_share if minority_share else np.inf
    suspects = [
        score["column"]
        for score in search.one_column
        if score["accuracy"] >= suspect_accuracy
        or (score["attack_or_not"] or 0) >= suspect_binary_accuracy
    ]
    if not suspects:
        return []
    return [
        "One column alone does about as well as the model, or tells attack from benign without "
        f"fail: {quoted_list(suspects)}. If it leaks the class, leave it out with {spell('drop')}."
    ]


def _alarm_notes(
    prepared: Prepared, search: SearchResult, limit: float | None, test_rate: float | None
) -> list[str]:
    if limit is None or prepared.benign_index is None:
        return []
    rows = prepared.sample.rows
    limited, unlimited = (
        alarm_rates(winner, rows, prepared.benign_index, rows.part != TRAIN_ONLY)
        for winner in (search.winner, search.final.winner)
    )
    detected = limited["detection_rate"] or 0
    detected_unlimited = unlimited["detection_rate"] or 0
    notes = []
    if detected < detected_unlimited - _COSTLY_DETECTION_LOSS:
        notes.append(
            f"{spell('max_false_alarms', limit)} is costly. In cross-validation the model detects "
            f"{detected:.1%} of the attacks with it, and without it {detected_unlimited:.1%}, at "
            f"{unlimited['false_alarm_rate'] or 0:.2%} false alarms. Raise the limit, or add "
            "benign flows."
        )
    if test_rate is not None and test_rate > limit:
        notes.append(
            f"False alarms were within {limit:.2%} on validation, but {test_rate:.2%} on the test "
            "rows. Expect the latter on new traffic."
        )
    return notes
