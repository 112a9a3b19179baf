"""Reads a log as it grows, and on into the file that takes its name."""

import io
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from distsec.errors import InputError
from distsec.tables.batch import Batch
from distsec.tables.cutter import LogCutter
from distsec.tables.read import Piece, explained
from distsec.tables.remarks import Remark
from distsec.tables.text import BYTES, LATER, check_lines, decoded

LINGER_SECONDS = 10.0
"""How long a renamed log is watched after it last grew: its writer may flush it late."""
_MARK = 256
_NOT_TEXT = (b"PAR1", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"BZh", b"\xff\xfe", b"\xfe\xff")


class Tail:
    def __init__(self, path: Path, origin: str) -> None:
        self._path, self._origin = path, origin
        with explained(origin):
            self._log = _Log(path.open("rb", buffering=0), LogCutter(origin))
        self._renamed: list[_Log] = []

    def close(self) -> None:
        for log in (*self._renamed, self._log):
            log.file.close()

    def pieces(self) -> Iterator[Piece]:
        """What has been written since the last call. A line counts once it is ended."""
        with explained(self._origin):
            for log in list(self._renamed):
                yield from log.pieces()
                if time.monotonic() - log.last_grew > LINGER_SECONDS:
                    yield from log.rest()
                    self._renamed.remove(log)
                    log.file.close()
            while True:
                yield from (log := self._log).pieces()
                if log.is_truncated():
                    yield from log.rest()
                    file = log.file
                elif self._is_replaced():
                    yield from log.pieces()
                    log.last_grew, file = time.monotonic(), self._path.open("rb", buffering=0)
                    self._renamed.append(log)
                else:
                    return
                self._log = _Log(file, LogCutter(self._origin, log.cutter))

    def last_pieces(self) -> Iterator[Piece]:
        """The unended lines of renamed logs."""
        for log in self._renamed:
            yield from log.rest()

    def _is_replaced(self) -> bool:
        try:
            named = self._path.stat()
        except FileNotFoundError:
            return False
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(self._log.file.fileno()))


class _Log:
    """One file, from its start until it is truncated."""

    def __init__(self, file: io.FileIO, cutter: LogCutter) -> None:
        file.seek(0)
        self.file, self.cutter, self.last_grew = file, cutter, time.monotonic()
        self._line, self._waiting, self._last, self._has_begun = 1, "", b"", False
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)

    def pieces(self) -> Iterator[Piece]:
        while not self.is_truncated() and (more := self.file.read(LATER)):
            if not self._last and more.startswith(_NOT_TEXT):
                raise InputError(
                    f"--follow needs a log that grows by lines, and {self.cutter.origin} is "
                    "compressed, Parquet or UTF-16."
                )
            self._last, self.last_grew = (self._last + more)[-_MARK:], time.monotonic()
            # A writer that keeps its place in a truncated file leaves a hole before it.
            self._waiting = (self._waiting + self._newlines.decode(more.decode(BYTES))).lstrip("\0")
            check_lines(self._waiting, self._line, self.cutter.origin)
            yield from self._whole_lines()

    def rest(self) -> Iterator[Piece]:
        return self._take(len(self._waiting))

    def is_truncated(self) -> bool:
        """Whether what was read last is gone, even if the file has grown past that place again."""
        at = self.file.tell() - len(self._last)
        return os.pread(self.file.fileno(), len(self._last), at) != self._last

    def _whole_lines(self) -> Iterator[Piece]:
        if self._line == 1 and self.cutter.begins_midway(self._waiting):
            self._line, self._waiting = 2, self._waiting.partition("\n")[2]
            origin = self.cutter.origin
            yield Batch(pa.table({}), origin, np.empty(0)).remarked(Remark("cut_lines", origin, 1))
        text = self._waiting[: self._waiting.rfind("\n") + 1]
        in_quotes = self.cutter.has_quotes(text) and text.count('"') % 2 and len(text) < LATER
        if not in_quotes and (self._has_begun or self.cutter.can_begin(text)):
            yield from self._take(len(text))

    def _take(self, end: int) -> Iterator[Piece]:
        text, self._waiting, self._has_begun = self._waiting[:end], self._waiting[end:], True
        lines = decoded(text, self._line, self.cutter.origin)
        self._line += text.count("\n")
        return self.cutter.pieces(lines)
