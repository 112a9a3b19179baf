"""Tells what kind of text a flow file holds, and gives each block of it the means to be parsed."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

from distsec.errors import InputError
from distsec.tables.batch import check_width
from distsec.tables.delimited import Block
from distsec.tables.formats import Format, names_for_row
from distsec.tables.formats.zeek import ZEEK
from distsec.tables.json_lines import JsonBlock, is_record, is_sensor_log, json_format
from distsec.tables.layout import SEPARATORS, Layout, decimal_mark, find_layout
from distsec.tables.text import MAX_JSON_LINE, Lines, is_json
from distsec.tables.values import parse_number

_ZEEK = re.compile(r'^"?#(separator |fields"?[\t,;|])', re.MULTILINE | re.IGNORECASE)
_FIELDS = re.compile(r'^"?#fields"?([\t,;|])(.*)', re.MULTILINE | re.IGNORECASE)
_PATH = re.compile(r'^"?#path\W+(\w+)', re.MULTILINE)
_HEAD = 20_000
_IOT_23 = "   "
"""Stands for the tab before each label column."""


class OtherLog(InputError):
    """A sensor's log that holds no flows."""


class Cutter:
    """Takes the blocks of one file in order. The first must hold the header and a row."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.layout: Layout | None = None
        self._json: Format | None = None
        self._is_zeek = False

    def pieces(self, lines: Lines) -> Iterator[Block | JsonBlock]:
        if not lines.text or lines.text.isspace():
            return
        if not (self.layout or self._json or self._is_zeek):
            lines = self._begin(lines)
        if self._json:
            yield JsonBlock(lines, self._json, self.origin)
        elif self._is_zeek:
            yield from self._zeek_pieces(lines)
        elif self.layout:
            yield Block(lines, self.layout, self.origin)

    def _inherited(self, text: str) -> Layout | None:
        """Another file's layout, which these first lines go on with."""
        return None

    def _begin(self, lines: Lines) -> Lines:
        """What is left of the first block below the header."""
        if is_json(lines.text):
            self._json = json_format(lines, self.origin)
        elif any(is_sensor_log(line.encode()) for line in lines.text[:_HEAD].split("\n", 5)[1:5]):
            raise InputError(
                f"{self.origin} holds JSON records, but begins with other text. Remove it."
            )
        elif _has_zeek_header(lines.text):
            self._is_zeek = True
        elif earlier := self._inherited(lines.text):
            self.layout, self._is_zeek = earlier, earlier.is_zeek
        else:
            self.layout = layout = find_layout(lines.text, self.origin, names_for_row)
            check_width(len(layout.header), self.origin)
            if layout.separator == "\t" and any(layout.header == h.names for h in ZEEK.headerless):
                self.layout, self._is_zeek = replace(layout, is_zeek=True), True
            body = "".join(lines.text.split("\n", layout.header_line)[layout.header_line :])
            return lines._replace(text=body, first=lines.first + layout.header_line)
        return lines

    def _zeek_pieces(self, lines: Lines) -> Iterator[Block]:
        """Logs that were joined end to end may each have their own columns."""
        text, start = lines.text, 0
        for path in _PATH.finditer(text) if "#path" in text else ():
            if not path[1].startswith("conn"):
                raise OtherLog(f"{self.origin} is Zeek's {path[1]} log. Give conn.log.")
        headers = list(_FIELDS.finditer(text)) if "#" in text else []
        if not (headers or self.layout) and not text.rstrip().rpartition("\n")[2].startswith("#"):
            raise InputError(f"{self.origin} is a Zeek log that has lost its #fields line.")
        for header in [*headers, None]:
            end = header.start() if header else len(text)
            if self.layout:
                yield Block(lines._replace(text=text[start:end]), self.layout, self.origin)
            if header:
                lines = lines._replace(first=lines.first + text.count("\n", start, end))
                start, self.layout = end, self._zeek_layout(header)

    def _zeek_layout(self, fields: re.Match[str]) -> Layout:
        separator, line = fields.groups()
        second = _IOT_23 if _IOT_23 in line.strip() else ""
        names = next(csv.reader([line.replace(_IOT_23, separator)], delimiter=separator))
        check_width(len(names), self.origin)
        if not any(map(str.strip, names)):
            raise InputError(f"{self.origin} is a Zeek log whose #fields line names no column.")
        body = fields.string[fields.end() : fields.end() + _HEAD]
        decimal = decimal_mark(body, separator, self.origin) or "."
        return Layout(separator, names, 0, decimal, is_zeek=True, second_separator=second)


class LogCutter(Cutter):
    """For a log that grows and is rotated."""

    def __init__(self, origin: str, before: "LogCutter | None" = None) -> None:
        """``before`` took the log that this one follows, whose header this one may do without."""
        super().__init__(origin)
        self._earlier: Layout | None = (before.layout or before._earlier) if before else None
        self._follows_json: bool = bool(before and (before._json or before._follows_json))

    def can_begin(self, text: str) -> bool:
        """Whether the first lines of a growing log show enough of it."""
        lines = [line for line in text[:_HEAD].split("\n") if line.strip() and line[0] != "#"]
        if not lines or is_json(text) or _ZEEK.search(text, 0, _HEAD) or self._goes_on(text):
            return bool(lines)
        most = max(sum(map(line.count, SEPARATORS)) for line in lines)
        return sum(2 * sum(map(line.count, SEPARATORS)) > most for line in lines) > 1

    def has_quotes(self, text: str) -> bool:
        """Whether a quote in the next lines of a growing log can carry a cell over a line end."""
        if self._json or is_json(text) or (not self.layout and _has_zeek_header(text)):
            return False
        layout = self.layout or self._earlier
        return not layout or layout.is_quoted

    def begins_midway(self, text: str) -> bool:
        """Whether a log begins with the end of a line that a rotation cut in two."""
        first, ended, rest = text[:MAX_JSON_LINE].partition("\n")
        if not ended or self._follows_json:
            return bool(ended) and not is_record(first.removeprefix("\xef\xbb\xbf"))
        if not self._earlier or first.startswith("#") or self._goes_on(first):
            return False
        is_short = first.count(self._earlier.separator) + 1 < len(self._earlier.header)
        return is_short and "\n" in rest and self._goes_on(rest)

    def _goes_on(self, text: str) -> bool:
        """Whether the first line is a row under the earlier header: as wide, and with a number."""
        if not (layout := self._earlier):
            return False
        line = text.lstrip("\n").partition("\n")[0]
        if layout.second_separator:
            line = line.replace(layout.second_separator, layout.separator)
        cells = next(csv.reader([line], delimiter=layout.separator), [])
        has_number = any(
            parse_number(cell, layout.decimal) is not None for cell in cells if cell.strip()
        )
        return len(cells) == len(layout.header) and has_number and cells != layout.header

    def _inherited(self, text: str) -> Layout | None:
        return self._earlier if self._goes_on(text) else None


def _has_zeek_header(text: str) -> bool:
    """With nothing but titles above it."""
    if not (header := _ZEEK.search(text, 0, _HEAD)):
        return False
    fields = _FIELDS.search(text, 0, _HEAD)
    separator, end = (fields[1], fields.start()) if fields else ("\t", header.start())
    above = (line for line in text[:end].split("\n") if not line.startswith(("#", '"#')))
    return not any(separator in line.strip(f" {separator}") for line in above)
