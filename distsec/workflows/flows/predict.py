"""``distsec predict``: a class and probabilities for each flow."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from distsec.errors import InputError, listing
from distsec.storage import Location
from distsec.tables.batch import Batch
from distsec.tables.labels import find_benign
from distsec.tables.values import numbers
from distsec.tables.write import Part, render, table_suffix, write_parts
from distsec.workflows.flows.explain import COLUMNS, Baseline, explanation
from distsec.workflows.flows.output import output_file, require_replaceable, stamp
from distsec.workflows.flows.scoring import Oddities, Scoring, oddities
from distsec.workflows.flows.situation_model import SituationModel
from distsec.workflows.flows.sweep import Sweep, sweep_of
from distsec.workflows.load import load
from distsec.workflows.options import PathLike, PredictOptions

PREDICTIONS = "predictions"


def predict(model: PathLike, data: PathLike | Sequence[PathLike], **options: Any) -> dict[str, Any]:
    """Write one row for each input flow, in order, to the CSV or Parquet file ``out``.

    Takes the options of ``distsec predict``, and returns what it prints with ``--json``.
    """
    parsed = PredictOptions.parse(model=model, data=data, **options)
    loaded = load(parsed.model, "situation")
    file = output_file(parsed)
    require_predictions(file)
    benign = _benign_index(loaded, parsed) if parsed.explain else None
    scoring, counts = Scoring(loaded), np.zeros(len(loaded.classes), dtype=np.int64)

    def parts(sweep: Sweep) -> Iterator[Part]:
        baseline = None if benign is None else Baseline.of(loaded, benign, next(sweep.read()))
        for part, predicted, odd in sweep.results(
            partial(_predicted, table_suffix(file.path), baseline)
        ):
            scoring.add(odd)
            counts[:] += predicted
            yield part

    with sweep_of(loaded, parsed.model, parsed, parsed.address) as sweep:
        rows = write_parts(parts(sweep), file)
    stamp(file, PREDICTIONS)
    return {
        "rows": rows,
        "out": str(file),
        "data": parsed.data,
        "predicted": dict(zip(loaded.classes, counts.tolist(), strict=True)),
        "drift": scoring.drift(),
        "notes": sweep.notes() + scoring.notes(),
        **sweep.summary(),
    }


def require_predictions(file: Location) -> None:
    """Refuse a file that is in the way of predictions."""
    require_replaceable(file, PREDICTIONS, _are_predictions)


def _are_predictions(rows: Batch) -> bool:
    """A user's own column may begin with p_ too, but then the probabilities do not sum to 1."""
    others = [name for name in rows.names[1:] if name not in COLUMNS]
    if rows.names[0] != "prediction" or not all(name.startswith("p_") for name in others):
        return False
    return bool(np.allclose(sum(numbers(rows, name) for name in others), 1))


def _benign_index(model: SituationModel, options: PredictOptions) -> int:
    benign = find_benign(model.classes, options.benign) if options.benign else model.scale.benign
    if benign is None:
        raise InputError(
            f"--explain needs the benign class. Pass --benign with one of {listing(model.classes)}."
        )
    return model.classes.index(benign)


def _predicted(
    suffix: str, baseline: Baseline | None, model: SituationModel, batch: Batch
) -> tuple[Part, np.ndarray, Oddities]:
    x = model.manifest.inputs.encode(batch)
    scores = model.classifier.score(x)
    table = model.tabulate(scores)
    if baseline:
        for name, cells in explanation(model, batch, x, scores.predictions, baseline).items():
            table = table.append_column(name, cells)
    predicted = np.bincount(scores.predictions, minlength=len(model.classes))
    return render(table, suffix), predicted, oddities(model, x, batch)
