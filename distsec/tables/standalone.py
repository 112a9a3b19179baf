"""Refuses files in which one row could decide how another is read, or pass for the header.

A private run needs this. The readers judge a file's encoding and decimal mark by its rows, and
column names go into a model as they are.
"""

import codecs
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from distsec.errors import InputError, listing
from distsec.tables.batch import Batch
from distsec.tables.formats import FEATURES
from distsec.tables.labels import class_key
from distsec.tables.remarks import Remarks
from distsec.tables.roles import looks_like_value

_TWO_BYTES = "[\x80-\U0010ffff]{2}"  # What a character of UTF-8 turns into in Windows-1252.


def require_true_header(batch: Batch, label: str, classes: Sequence[str]) -> None:
    if batch.unit != "line":
        return
    others = [name for name in batch.names if name != label]
    numbered = others == [str(place) for place in range(len(others))]  # As pandas writes them.
    odd = [] if numbered else [name for name in others if looks_like_value(name, batch)]
    if odd := [label] * (class_key(label) in map(class_key, classes)) + odd:
        raise InputError(
            f"The header of {batch.origin} may be a row: {odd[0]!r} looks like a value. Column "
            "names go into the model, so add a header, or rename that column."
        )


def require_separate_lines(batch: Batch, remarks: Remarks) -> None:
    encoding = codecs.lookup(batch.encoding or "utf-8").name
    if not encoding.startswith("utf") and (encoding != "cp1252" or _holds_utf_8(batch)):
        raise InputError(f"{batch.origin} mixes encodings, or has a rare one. Save it as UTF-8.")
    if joined := remarks.first("joined_lines"):
        raise InputError(
            f"{joined.origin}, line {joined.line} runs over a line end, and may hide other rows. "
            "Close its quote, or remove the line break."
        )


def require_separate_rows(batches: Sequence[Batch], remarks: Remarks) -> None:
    for batch in batches:
        require_separate_lines(batch, remarks)
    # The first rows name the columns. Those of another file or header would, were they absent.
    if empty := remarks.first("empty_files"):
        raise InputError(f"A private run takes no file without flows. Leave out {empty.origin}.")
    sensors = [batch for batch in batches if batch.format and batch.format.is_sensor]
    if len({frozenset(FEATURES).intersection(batch.names) for batch in sensors}) > 1:
        raise InputError(f"Some logs lack one of {listing(FEATURES)}. Leave those out.")


def _holds_utf_8(batch: Batch) -> bool:
    """Whether some text would read differently, were the rows in Windows-1252 not there."""
    texts = [cells for cells in batch.table.columns if pa.types.is_string(cells.type)]
    for cells in (pa.array(batch.names), *texts):
        for text in cells.filter(pc.match_substring_regex(cells, _TWO_BYTES)).unique().to_pylist():
            raw = text.encode("cp1252")
            if raw.decode("utf-8", "ignore").encode() == raw:
                return True
    return False
