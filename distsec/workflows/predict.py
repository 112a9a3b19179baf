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


def predict(
    model: PathLike, data: PathLike | Sequence[PathLike], *, out: PathLike
) -> dict[str, Any]:
    """Write one row for each input flow, in order, to a CSV or Parquet file."""
    options = PredictOptions.parse(model=model, data=data, out=out)
    loaded, file = load(options.model), Location.of(options.out)
    if file.is_folder():
        raise InputError(f"--out {file} is a folder. Name a .csv or .parquet file.")
    if any(Location.of(uri).path == file.path for uri in options.data):
        raise InputError(f"--out {file} is also an input. Name another file.")
    counts = Counter(dict.fromkeys(loaded.classes, 0))

    def scored() -> Iterator[pa.Table]:
        for batch in read_batches(options.data):
            table = loaded.predict(batch)
            for entry in table["prediction"].value_counts().to_pylist():
                counts[entry["values"]] += entry["counts"]
            yield table

    rows = write_tables(scored(), file)
    return {"rows": rows, "out": str(file), "predicted": dict(counts), "notes": loaded.notes()}
