"""Files and folders named by a path or URI, through ``pyarrow.fs``."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
from pyarrow import fs

from distsec.errors import InputError


class Source(Protocol):
    """Bytes that can be read more than once. ``str()`` names them in a message."""

    def open_file(self) -> pa.NativeFile:
        """The bytes as they are, seekable."""

    def open_stream(self) -> pa.NativeFile:
        """The bytes, unpacked if their name says that they are compressed."""


@dataclass(frozen=True)
class InMemory:
    """A source that was never a file, such as the body of a request."""

    content: bytes
    shown: str

    def __str__(self) -> str:
        return self.shown

    def open_file(self) -> pa.NativeFile:
        return pa.BufferReader(self.content)

    open_stream = open_file


@dataclass(frozen=True)
class Location:
    """A place on some file system. ``str()`` gives it as the user wrote it."""

    filesystem: fs.FileSystem
    path: str
    shown: str

    @classmethod
    def of(cls, uri: str | os.PathLike[str]) -> "Location":
        text = os.fspath(uri)
        if not re.match(r"[a-z][a-z0-9+.-]+://", text):
            return cls(fs.LocalFileSystem(), str(Path(text).expanduser().resolve()), text)
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowException, OSError, ValueError, ImportError) as error:
            raise InputError(f"Cannot open {text}: {error}") from error
        return cls(filesystem, path, text)

    @classmethod
    def of_file(cls, uri: str) -> "Location":
        """A file that exists."""
        file = cls.of(uri)
        file.require_file()
        return file

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> "Location":
        return replace(self, path=f"{self.path}/{name}", shown=f"{self.shown.rstrip('/')}/{name}")

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def suffix(self) -> str:
        return Path(self.path).suffix.lower()

    def exists(self) -> bool:
        return self._type() != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self._type() == fs.FileType.Directory

    def listing(self) -> list[tuple[str, int | None, int | None]]:
        """The path, size and time of change of each entry of a folder."""
        with self._explained("read"):
            entries = self.filesystem.get_file_info(fs.FileSelector(self.path))
        return sorted((entry.path, entry.size, entry.mtime_ns) for entry in entries)

    def require_file(self) -> None:
        if self.is_folder():
            raise InputError(f"{self} is a folder. Name its files, as in {self / '*'}.")
        if not self.exists():
            raise InputError(f"{self} does not exist. Check the path.")
        if self._type() != fs.FileType.File:
            raise InputError(f"{self} is a pipe or device. Save its content to a file first.")

    def open_file(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def open_stream(self) -> pa.NativeFile:
        return self.filesystem.open_input_stream(self.path)

    def read_bytes(self) -> bytes:
        with self._explained("read"), self.open_file() as file:
            return file.read()

    def sha256(self) -> str:
        digest = hashlib.sha256()
        with self._explained("read"), self.open_file() as file:
            while block := file.read(1 << 22):
                digest.update(block)
        return digest.hexdigest()

    def make_folder(self) -> None:
        with self._explained("create"):
            self.filesystem.create_dir(self.path)

    def remove(self) -> None:
        with self._explained("remove"):
            if self.is_folder():
                self.filesystem.delete_dir(self.path)
            elif self.exists():
                self.filesystem.delete_file(self.path)

    @contextmanager
    def staged(self) -> Iterator["Location"]:
        """A twin to write to, which takes this name only if the block ends without error."""
        twin = replace(self, path=f"{self.path}.{secrets.token_hex(4)}.partial")
        try:
            yield twin
            with self._explained("write"):
                self.filesystem.move(twin.path, self.path)
        finally:
            twin.remove()

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """An output stream whose content appears whole or not at all."""
        with self.staged() as twin, self._explained("write"):
            self.filesystem.create_dir(self.path.rpartition("/")[0] or "/")
            with self.filesystem.open_output_stream(twin.path, compression=None) as stream:
                yield stream

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    def write_json(self, document: Any) -> None:
        self.write_bytes(to_json(document).encode() + b"\n")

    def _type(self) -> fs.FileType:
        with self._explained("read"):
            return self.filesystem.get_file_info(self.path).type

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise InputError(f"Cannot {verb} {self}: {reason}.") from error


def to_json(document: Any) -> str:
    """Strict JSON: a NaN that slips into a result is a bug, not an output."""
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
