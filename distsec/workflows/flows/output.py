"""The one file that a command writes, which may replace only its own earlier output."""

from collections.abc import Callable

from distsec.errors import InputError
from distsec.storage import Location
from distsec.tables.read import read_batches
from distsec.workflows.options import ContextOptions, PredictOptions

_NOT_WRITTEN = (".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".html", ".arrow", ".feather")
IsOutput = Callable[[list[str]], bool]
"""Judges a file by its column names."""


def output_file(options: PredictOptions | ContextOptions, what: str, is_ours: IsOutput) -> Location:
    file = Location.of(options.out)
    if any(Location.of(uri).path == file.path for uri in options.data):
        raise InputError(f"--out {file} is also an input. Name another file.")
    require_replaceable(file, what, is_ours)
    return file


def require_replaceable(file: Location, what: str, is_ours: IsOutput) -> None:
    if file.is_folder():
        raise InputError(f"--out {file} is a folder. Name a .csv or .parquet file.")
    if not file.exists() or not file.size():
        if file.shown == "-" or file.suffix in _NOT_WRITTEN:
            raise InputError(f"--out {file} cannot be written. Name a .csv, .tsv or .parquet file.")
        return
    try:
        if is_ours(next(read_batches([str(file)])).names):
            return
    except InputError:
        pass
    raise InputError(f"--out {file} exists and holds no {what}. Name another file.")
