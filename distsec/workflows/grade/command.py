"""``distsec grade``: grade and rank the rows of an indicator table."""

import os
from dataclasses import asdict
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from distsec.errors import InputError
from distsec.grey.columns import names_ranks
from distsec.grey.relational import Reference
from distsec.grey.supervised import RIVALS, learn_scores
from distsec.grey.surrogate import learn_grade
from distsec.runs.folder import RunFolder, fingerprints
from distsec.storage import Location
from distsec.tables.write import write_tables
from distsec.workflows.grade import example as grade_example
from distsec.workflows.grade import result as grade_result
from distsec.workflows.grade.input import open_table, read_input, table_of
from distsec.workflows.grade.model import GradeModel, Grader
from distsec.workflows.load import load
from distsec.workflows.options import GradeOptions

DEFAULT_RHO = 0.5
_FROZEN = ("criteria", "votes", "drop", "lower", "higher", "weights", "rho", "target")


def grade(table: object = None, **options: Any) -> dict[str, Any]:
    """Grades, levels, ranks and rank intervals for a file, a DataFrame or a dict of columns.

    Takes the options of ``distsec grade``, and returns what it prints with ``--json``.
    """
    is_file = isinstance(table, str | os.PathLike)
    parsed = GradeOptions.parse(table=table if is_file else None, **options)
    if (table is not None) + parsed.example + bool(parsed.template) != 1:
        raise InputError("Give a TABLE to grade, or else --example or --template DIR.")
    if parsed.template:
        return grade_example.write_template(parsed.template, overwrite=parsed.overwrite)
    if parsed.example:
        criteria = parsed.criteria or (None if parsed.model else str(grade_example.CRITERIA))
        parsed = parsed.model_copy(update={"table": str(grade_example.TABLE), "criteria": criteria})
    folder = RunFolder(parsed.out, "grade") if parsed.out else None
    if folder:
        folder.check(overwrite=parsed.overwrite)
        _spare_inputs(folder, parsed)
    # The matrices are small, and one thread makes a seed's result the same on any core count.
    with threadpool_limits(1):
        model, result = _apply(table, parsed) if parsed.model else _fit(table, parsed)
    if parsed.example:
        result |= {"data": [grade_example.NAME], "notes": [*result["notes"], grade_example.NOTE]}
    return _write(folder, parsed, model, result) if folder else result


def _apply(rows: object, options: GradeOptions) -> tuple[GradeModel, dict[str, Any]]:
    for name in _FROZEN:
        if getattr(options, name):
            raise InputError(f"--{name} is frozen in the model. Leave out it or --model.")
    model = load(str(options.model), "grade")
    wanted = model.wanted(options)
    table = table_of(open_table(rows, options, wanted), wanted)
    return model, grade_result.graded(model, table, options, frozen=True)


def _fit(rows: object, options: GradeOptions) -> tuple[GradeModel, dict[str, Any]]:
    given = read_input(rows, options)
    table, rho = given.table, options.rho or DEFAULT_RHO
    reference = Reference.fit(table.values, given.criteria, given.weighting, rho)
    normalised = reference.normalise(table.values)
    learned, cautions = None, []
    if table.target is None:
        training = learn_grade(reference, options.seed)
    else:
        learned = learn_scores(reference, normalised, table.target, table.names, options.seed)
        training = learned.training
        if not all(learned.beaten[rival] for rival in RIVALS):
            cautions.append(grade_result.verdict(learned))
    grader = Grader(
        reference=reference,
        network=training.best.network,
        baseline=np.sort(reference.grades(normalised)),
        name_column=table.name_column,
        linear=learned.linear if learned else None,
        lower_is_better=names_ranks(table.target_column or ""),
        cautions=cautions,
    )
    model = GradeModel.of(grader, table.target_column)
    result = grade_result.graded(model, table, options, frozen=False)
    result["votes"] = [asdict(vote) | {"kept": vote.kept} for vote in given.votes]
    result["reversals"] = grade_result.describe_reversals(reference, table)
    result["network"] = grade_result.describe_training(training)
    if learned and table.target is not None:
        result["validation"] = grade_result.describe_validation(reference, learned)
        result["notes"] += grade_result.score_notes(table.target, learned, grader)
    return model, result


def _spare_inputs(folder: RunFolder, options: GradeOptions) -> None:
    written = {(folder.root / name).path for name in ("model", "ranking.csv")} | {folder.root.path}
    for uri in (options.table, options.model):
        if uri and Location.of(uri).path in written:
            raise InputError(f"--out {folder.root} would replace {uri}. Name another folder.")


def _write(
    folder: RunFolder, options: GradeOptions, model: GradeModel, result: dict[str, Any]
) -> dict[str, Any]:
    from distsec.report.pages import grade_page  # Matplotlib is slow to import.

    result |= {"model": str(folder.root / "model"), "report": str(folder.report)}
    inputs = [uri for uri in (options.table, options.criteria, options.votes) if uri]
    resolved = options.model_dump() | {"rho": result["rho"], "weights": result["weights"]}
    page = grade_page(result)
    with folder.claimed():
        folder.begin(resolved, fingerprints(inputs), fresh=True)
        model.save(folder.draft / "model")
        write_tables([grade_result.ranking_table(result)], folder.draft / "ranking.csv", mark=True)
        folder.finish(result, page)
    return result
