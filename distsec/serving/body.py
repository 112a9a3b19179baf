"""A request's rows, in whichever format they came, for the readers that files go through."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from distsec.errors import InputError, TooLarge
from distsec.serving import limits
from distsec.serving.replies import Refusal
from distsec.storage import InMemory
from distsec.tables import ipc
from distsec.tables.batch import Batch, check_rows
from distsec.tables.grid import Sheet, Sought, join_batches
from distsec.tables.json_rows import JsonRows
from distsec.tables.read import PARQUET, read_source
from distsec.tables.sheet import XLSX, read_sheet

ORIGIN = "the request"
GZIP = b"\x1f\x8b"
_JSON_ROWS = 4000
_FORMATS = "Send JSON rows, CSV or Arrow IPC as the whole body, as `curl --data-binary @FILE` does."


class Body:
    """The format is told by the content, since clients often declare none or a wrong one."""

    def __init__(
        self, content: bytes, declared: str, needed: Sequence[str], most_rows: int
    ) -> None:
        if content.startswith(GZIP):
            if (unpacked := gunzip(content, limits.MAX_BODY)) is None:
                raise TooLarge(limits.BODY_TOO_LARGE)
            content = unpacked
        if declared.startswith("multipart/") or content.startswith(PARQUET):
            raise Refusal(415, f"Forms and Parquet are not read. {_FORMATS}")
        if not content or content.isspace():
            raise InputError(f"The body is empty. {_FORMATS}")
        self._content, self._needed, self._most_rows = content, needed, most_rows
        self._is_arrow = ipc.is_ipc(content)
        self._json = None
        start = content[:200].lstrip(b"\xef\xbb\xbf \t\r\n")
        if self._is_arrow or content.startswith(XLSX):
            return
        if start.startswith((b"{", b"[{", b"[\n")) or ("json" in declared and b"\n" not in content):
            self._json = JsonRows(content, ORIGIN)
            self._count(len(self._json))
        elif (lines := max(map(content.count, b"\r\n"))) > 2 * most_rows + 1000:
            self._count(lines)  # Blank lines cost time too.

    @property
    def options(self) -> dict[str, Any]:
        """What a JSON body holds beside its rows."""
        return self._json.others if self._json else {}

    def batches(self) -> Iterator[Batch]:
        if self._json:
            yield from self._json.batches(self._needed, _JSON_ROWS)
        elif self._is_arrow:
            yield from ipc.read_ipc(self._content, ORIGIN, self._most_rows, limits.MAX_UNPACKED)
        elif self._content.startswith(XLSX):
            raise Refusal(415, f"A workbook or archive is not read here. {_FORMATS}")
        else:
            rows = 0
            for batch in read_source(InMemory(self._content, ORIGIN)):
                self._count(rows := rows + len(batch))
                yield batch

    def sheet(self, sought: Sought, name: str | None) -> Sheet:
        if self._json:
            return Sheet(join_batches(self._json.batches(self._needed, len(self._json))), [])
        if self._is_arrow:
            return Sheet(join_batches(self.batches()), [])
        return read_sheet(InMemory(self._content, ORIGIN), sought, name)

    def _count(self, rows: int) -> None:
        check_rows(rows, self._most_rows, ORIGIN)


def gunzip(content: bytes, most_bytes: int) -> bytes | None:
    """None if it unpacks to more."""
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(most_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack the body as gzip: {error}.") from error
    return unpacked if len(unpacked) <= most_bytes else None
