"""``distsec predict``: a class and probabilities for each flow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from distsec.errors import InputError
from distsec.storage import Location
from distsec.tables.read import read_batches
from distsec.tables.write import write_tables
from distsec.workflows.load import load
from distsec.workflows.options import PathLike, PredictOptions
from distsec.workflows.scoring import Scoring


def predict(
    model: PathLike, data: PathLike | Sequence[PathLike], *, out: PathLike
) -> dict[str, Any]:
    """Write one row for each input flow, in order, to a CSV or Parquet file."""
    options = PredictOptions.parse(model=model, data=data, out=out)
    loaded, file = load(options.model, "situation"), Location.of(options.out)
    if file.is_folder():
        raise InputError(f"--out {file} is a folder. Name a .csv or .parquet file.")
    if any(Location.of(uri).path == file.path for uri in options.data):
        raise InputError(f"--out {file} is also an input. Name another file.")
    if file.exists() and not _holds_predictions(file):
        raise InputError(f"--out {file} exists and holds no predictions. Name another file.")
    scoring = Scoring(loaded)
    counts = Counter(dict.fromkeys(loaded.classes, 0))

    def scored() -> Iterator[pa.Table]:
        for batch in read_batches(options.data):
            table = loaded.tabulate(scoring.score(batch))
            for entry in table["prediction"].value_counts().to_pylist():
                counts[entry["values"]] += entry["counts"]
            yield table

    rows = write_tables(scored(), file)
    return {"rows": rows, "out": str(file), "predicted": dict(counts), "notes": scoring.notes()}


def _holds_predictions(file: Location) -> bool:
    """Whether a file is empty or an earlier output, and so is safe to replace."""
    if file.filesystem.get_file_info(file.path).size == 0:
        return True
    try:
        first, *others = next(read_batches([str(file)])).names
    except InputError:
        return False
    return first == "prediction" and all(name.startswith("p_") for name in others)
