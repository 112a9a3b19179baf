"""Class names: one spelling for each, and which one is benign."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from distsec.errors import InputError, listing
from distsec.tables.batch import Batch, find_name, name_key
from distsec.tables.values import MISSING, words

MAX_CLASSES = 100
_NO_CLASS = MISSING - {"none"}  # An attack column may well say "none".
_BENIGN = {"normal", "benign", "legit", "legitimate", "clean", "none", "no_attack", "not_attack"}


def is_benign_name(name: str) -> bool:
    return name_key(name).removesuffix(".").removesuffix("traffic").rstrip("_") in _BENIGN


def find_benign(classes: Sequence[str], given: str | None = None) -> str | None:
    """The benign class: the one given, or the only one named so. Else None."""
    if given is not None:
        name = find_name(given, classes)
        if name is None:
            raise InputError(f"--benign {given!r} is none of the classes {listing(classes, 30)}.")
        return name
    named = [name for name in classes if is_benign_name(name)]
    return named[0] if len(named) == 1 else None


def find_benign_flag(classes: Sequence[str], column: str) -> str | None:
    """The benign value of a yes-or-no label: no, unless the column asks "is it benign?"."""
    keys = {name_key(name): name for name in classes}
    for no, yes in (("0", "1"), ("false", "true"), ("no", "yes")):
        if keys.keys() == {no, yes}:
            return keys[yes if is_benign_name(name_key(column).removeprefix("is_")) else no]
    return None


def read_classes(
    batches: Sequence[Batch], column: str, known: Sequence[str] = (), benign: str | None = None
) -> tuple[list[str], np.ndarray]:
    """The class names, and each row's index into them (-1 for a row with no class).

    ``known`` classes come first and keep their spelling. Others follow in alphabetical order,
    each in its commonest spelling. If the known ``benign`` class is given, another name for
    benign traffic (BENIGN for Normal) is that class.
    """
    cells = [words(batch, column, _NO_CLASS) for batch in batches]
    spellings: Counter[str] = Counter()
    for part in cells:
        for word, count in zip(part.distinct, part.counts().tolist(), strict=True):
            spellings[word] += count
    del spellings[""]
    by_key = {name_key(name): name for name in known}
    for word, _ in spellings.most_common():
        by_key.setdefault(name_key(word), benign if benign and is_benign_name(word) else word)
    classes = [*known, *sorted(set(by_key.values()) - set(known), key=name_key)]
    if len(classes) > MAX_CLASSES + len(known):
        raise InputError(
            f"{batches[0].origin}: column {column!r} has {len(classes):,} classes; the limit is "
            f"{MAX_CLASSES}. Name the class column with --label."
        )
    index = {key: classes.index(name) for key, name in by_key.items()} | {"": -1}
    codes = [np.array([index[name_key(w)] for w in part.distinct])[part.index] for part in cells]
    return classes, np.concatenate(codes)
