"""``distsec predict``: a class and probabilities for each flow."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from distsec.errors import InputError
from distsec.storage import Location
from distsec.tables.batch import Batch
from distsec.tables.read import read_batches
from distsec.tables.write import Part, render, write_parts
from distsec.workflows.load import load
from distsec.workflows.options import PathLike, PredictOptions
from distsec.workflows.scoring import Scoring, score_apart
from distsec.workflows.situation_model import SituationModel
from distsec.workflows.sweep import Sweep, sweep_of


def predict(model: PathLike, data: PathLike | Sequence[PathLike], **options: Any) -> dict[str, Any]:
    """Write one row for each input flow, in order, to the CSV or Parquet file ``out``.

    Takes the options of ``distsec predict``, and returns what it prints with ``--json``.
    """
    parsed = PredictOptions.parse(model=model, data=data, **options)
    loaded, file = load(parsed.model, "situation"), Location.of(parsed.out)
    if any(Location.of(uri).path == file.path for uri in parsed.data):
        raise InputError(f"--out {file} is also an input. Name another file.")
    require_replaceable(file)
    scoring, counts = Scoring(loaded), np.zeros(len(loaded.classes), dtype=np.int64)

    def parts(sweep: Sweep) -> Iterator[Part]:
        for part, predicted, gaps in sweep.results(partial(_predicted, file.suffix)):
            scoring.add(part.rows, gaps)
            counts[:] += predicted
            yield part

    with sweep_of(loaded, parsed.model, parsed.data, parsed.address) as sweep:
        rows = write_parts(parts(sweep), file)
    return {
        "rows": rows,
        "out": str(file),
        "predicted": dict(zip(loaded.classes, counts.tolist(), strict=True)),
        "notes": scoring.notes(),
        **sweep.summary(),
    }


def require_replaceable(file: Location) -> None:
    if file.is_folder():
        raise InputError(f"--out {file} is a folder. Name a .csv or .parquet file.")
    if file.exists() and not _holds_predictions(file):
        raise InputError(f"--out {file} exists and holds no predictions. Name another file.")


def _predicted(
    suffix: str, model: SituationModel, batch: Batch
) -> tuple[Part, np.ndarray, np.ndarray]:
    scores, gaps = score_apart(model, batch)
    predicted = np.bincount(scores.predictions, minlength=len(model.classes))
    return render(model.tabulate(scores), suffix), predicted, gaps


def _holds_predictions(file: Location) -> bool:
    """Whether a file is empty or an earlier output, and so is safe to replace."""
    if file.size() == 0:
        return True
    try:
        first, *others = next(read_batches([str(file)])).names
    except InputError:
        return False
    return first == "prediction" and all(name.startswith("p_") for name in others)
