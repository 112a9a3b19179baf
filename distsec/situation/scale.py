"""Threat impacts and levels: what turns class shares into a judgement."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from distsec.errors import InputError, listing
from distsec.models.folder import Stored
from distsec.storage import Location
from distsec.tables.batch import name_key
from distsec.tables.document import read_document
from distsec.tables.labels import class_key
from distsec.tables.read import read_batches
from distsec.tables.values import numbers, parse_number, words

TABLE_3 = {
    "analysis": 2.0,
    "reconnaissance": 3.0,
    "fuzzers": 4.0,
    "dos": 5.0,
    "generic": 6.0,
    "shellcode": 7.0,
    "worms": 8.0,
    "exploits": 9.0,
    "backdoor": 10.0,
}
OTHER_ATTACK = 10.0
LEVELS = ("low", "guarded", "elevated", "high", "severe")
DEFAULT_CUTS = (1.5, 3.0, 5.0, 7.0)


def _check_cuts(cuts: tuple[float, ...]) -> tuple[float, ...]:
    if len(cuts) != len(LEVELS) - 1 or not all(a < b for a, b in pairwise((1, *cuts, math.inf))):
        raise ValueError("give four rising numbers above 1, such as 1.5,3,5,7")
    return cuts


Cuts = Annotated[tuple[float, ...], AfterValidator(_check_cuts)]


class Scale(Stored):
    benign: str | None = None
    given: dict[str, float] | None = None
    """An impact for each class, from a threats file. None: the built-in ones."""
    cuts: Cuts = DEFAULT_CUTS
    """The situation value at which each level after the first begins."""

    @property
    def is_complete(self) -> bool:
        return self.given is not None or self.benign is not None

    def benign_index(self, classes: Sequence[str]) -> int | None:
        return None if self.benign is None else classes.index(self.benign)

    def impacts(self, classes: Sequence[str]) -> np.ndarray:
        if self.given is not None:
            return np.array([self.given[name] for name in classes])
        if self.benign is None:
            raise InputError(
                f"Which class is benign traffic? Pass --benign with one of {listing(classes, 30)}, "
                "or give each class's impact with --threats."
            )
        return np.array(
            [1.0 if c == self.benign else TABLE_3.get(class_key(c), OTHER_ATTACK) for c in classes]
        )

    def by_class(self, classes: Sequence[str]) -> dict[str, float]:
        return dict(zip(classes, self.impacts(classes).tolist(), strict=True))

    @property
    def starts(self) -> dict[str, float]:
        """The situation value at which each level begins."""
        return dict(zip(LEVELS, (1.0, *self.cuts), strict=True))

    def notes(self, classes: Sequence[str]) -> list[str]:
        """Says where impacts are a default rather than the user's or the paper's."""
        other = [c for c in classes if c != self.benign and class_key(c) not in TABLE_3]
        if self.given is not None or self.benign is None or not other:
            return []
        return [
            f"No built-in threat impact for {listing(other)}: benign ({self.benign!r}) counts 1 "
            f"and each of these attacks counts {OTHER_ATTACK:g}. Set your own with --threats."
        ]

    def levels(self, values: np.ndarray) -> list[str]:
        return [LEVELS[i] for i in np.searchsorted(self.cuts, values.round(6), side="right")]


def is_above(window: Mapping[str, Any], limit: str | float) -> bool:
    if isinstance(limit, str):
        return LEVELS.index(window["level"]) > LEVELS.index(limit)
    return round(window["situation"], 6) > limit


def limit_of(given: object) -> str | float:
    """A level that has another above it, or a situation value."""
    word = str(given).strip().lower()
    if word in LEVELS[:-1]:
        return word
    if (value := parse_number(word, None)) is not None and value >= 1:
        return value
    raise ValueError(f"it should be {', '.join(LEVELS[:-1])}, or a situation value from 1")


def read_threats(uri: str, classes: Sequence[str], benign: str | None) -> dict[str, float]:
    """An impact for each class, from a table of class and impact or a JSON or YAML mapping."""
    file = Location.of_file(uri)
    structured = file.suffix in (".json", ".yaml", ".yml")
    found: dict[str, float] = {}
    for name, impact in _mapping(file) if structured else _table(uri):
        if impact is None or not 1 <= impact <= 1e6:
            raise InputError(
                f"{file}: the impact of {name!r} must be a number from 1 to 1,000,000."
            )
        if found.setdefault(class_key(name), impact) != impact:
            raise InputError(f"{file} gives {name!r} two impacts. Keep one.")
    if benign is not None:
        found.setdefault(class_key(benign), 1.0)
    if missing := [name for name in classes if class_key(name) not in found]:
        raise InputError(f"{file} gives no impact for {listing(missing)}. Add each class.")
    return {name: found[class_key(name)] for name in classes}


def only_harmless(impacts: Mapping[str, float]) -> str | None:
    """The one class of impact 1, if there is just one."""
    harmless = [name for name, impact in impacts.items() if impact == 1]
    return harmless[0] if len(harmless) == 1 else None


def _mapping(file: Location) -> Iterator[tuple[str, float | None]]:
    document = read_document(file, "threats file", "DoS: 5")
    for key, name in document.spelled.items():
        yield name, parse_number(str(document.get(key)), None)


def _table(uri: str) -> Iterator[tuple[str, float | None]]:
    for number, batch in enumerate(read_batches([uri])):
        names = [name for name in batch.names if any(words(batch, name).distinct)]
        impact = next((n for n in names if name_key(n).endswith(("impact", "factor"))), None)
        if len(names) < 2 or (len(names) > 2 and impact is None):
            raise InputError(f"{uri} must have the columns class and impact.")
        impact = impact or names[1]
        others = [name for name in names if name != impact]
        label = next((name for name in others if name_key(name) == "class"), others[0])
        if number == 0 and (first := parse_number(impact, batch.decimal)) is not None:
            yield label, first  # No header: the first line is a class too.
        yield from zip(words(batch, label).rows(), numbers(batch, impact).tolist(), strict=True)
