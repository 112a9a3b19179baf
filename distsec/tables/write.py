"""Writes tables as CSV or Parquet."""

import codecs
import re
from collections.abc import Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from distsec.storage import Location

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def write_tables(tables: Iterable[pa.Table], file: Location, *, mark: bool = False) -> int:
    """Write tables of one schema to one file, whole or not at all, and count the rows.

    ``mark`` begins a CSV file with the byte-order mark without which Excel garbles accents.
    """
    parquet = file.suffix in (".parquet", ".pq")
    stream = iter(tables if parquet else map(_inert_table, tables))
    first, rows = next(stream), 0
    with file.writing() as raw:
        sink = pa.CompressedOutputStream(raw, "gzip") if file.suffix == ".gz" else raw
        if parquet:
            writer = pq.ParquetWriter(sink, first.schema)
        else:
            sink.write(codecs.BOM_UTF8 if mark else b"")
            options = pyarrow.csv.WriteOptions(delimiter="\t" if file.suffix == ".tsv" else ",")
            writer = pyarrow.csv.CSVWriter(sink, first.schema, write_options=options)
        with sink, writer:
            for table in chain([first], stream):
                writer.write_table(table)
                rows += table.num_rows
    return rows


def _inert(text: str) -> str:
    """Text that a spreadsheet shows rather than runs."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _inert_table(table: pa.Table) -> pa.Table:
    columns = []
    for column in table.columns:
        if pa.types.is_string(column.type):
            encoded = column.combine_chunks().dictionary_encode()
            safe = pa.array(map(_inert, encoded.dictionary.to_pylist()), pa.string())
            column = safe.take(encoded.indices)
        columns.append(column)
    return pa.table(columns, names=[_inert(name) for name in table.column_names])
