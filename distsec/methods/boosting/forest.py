"""A LightGBM classifier laid out for the compiled kernel."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from distsec.methods.boosting import kernel
from distsec.methods.boosting.lightgbm_text import Tree, parse_model

_ROWS_PER_THREAD = 8 * kernel.BLOCK


class Forest:
    """Gives what ``Booster.predict`` gives, with a column for each class even if there are two."""

    def __init__(self, text: str) -> None:
        self.text = text
        trees, self.features, self._outputs = parse_model(text)
        self.classes = max(2, self._outputs)
        self._tables = _kernel_tables(trees)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel between processes as the text."""
        return Forest, (self.text,)

    def predict(self, x: np.ndarray, threads: int | None = None) -> np.ndarray:
        """Return class probabilities. By default a large batch uses as many threads as Arrow."""
        if x.ndim != 2 or x.shape[1] != self.features:
            raise ValueError(f"expected {self.features} columns, not an array of shape {x.shape}")
        if len(x) <= _ROWS_PER_THREAD:
            return self._predict(x)
        parts = np.split(x, range(_ROWS_PER_THREAD, len(x), _ROWS_PER_THREAD))
        with ThreadPoolExecutor(threads or pa.cpu_count()) as pool:
            return np.concatenate(list(pool.map(self._predict, parts)))

    def _predict(self, x: np.ndarray) -> np.ndarray:
        raw = np.empty((len(x), self._outputs))
        kernel.raw_scores(np.array(x, np.float64, order="C"), raw, *self._tables)
        return softmax(raw)


def softmax(raw: np.ndarray) -> np.ndarray:
    """Turn raw scores (rows by outputs) into probabilities. A single output is the log odds."""
    if raw.shape[1] == 1:
        raw = np.hstack([np.zeros_like(raw), raw])
    odds = np.exp(raw - raw.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _kernel_tables(trees: list[Tree]) -> tuple[np.ndarray, ...]:
    """Build the arguments of ``kernel.raw_scores`` that follow ``x`` and ``out``."""
    feature, threshold, parent, missing_left, leaf_values = (
        np.concatenate([getattr(tree, field) for tree in trees])
        for field in ("feature", "threshold", "parent", "missing_left", "leaf_values")
    )
    tree_start = np.cumsum([0, *(len(tree.parent) for tree in trees)])
    # For each categorical feature, the splits that send each set of categories left.
    category_sets: dict[int, dict[tuple[int, ...], list[int]]]
    category_sets = defaultdict(lambda: defaultdict(list))
    is_numeric = np.ones(len(feature), dtype=bool)
    for tree, start in zip(trees, tree_start, strict=False):
        for split, left in tree.left_categories.items():
            category_sets[tree.feature[split]][tuple(left.tolist())].append(start + split)
            is_numeric[start + split] = False

    # A numeric feature becomes one column of bin numbers.
    columns: list[tuple[int, int, int, int]] = []
    split_column, offset, limit = np.zeros((3, len(feature)), dtype=np.int64)
    mask = np.full(len(feature), -1)
    edges: list[float] = []
    for j in np.unique(feature[is_numeric]).tolist():
        splits = np.flatnonzero(is_numeric & (feature == j))
        cuts, cuts_below = np.unique(threshold[splits], return_inverse=True)
        # A missing value has code 0. Taking 1 off wraps it to the top, which sends it right.
        offset[splits] = ~missing_left[splits]
        limit[splits] = cuts_below + 1 - offset[splits]
        split_column[splits] = len(columns)
        padded = 2 ** len(cuts).bit_length() - 1  # The kernel's search halves evenly.
        columns.append((j, 0, len(edges), len(edges) + padded))
        edges += cuts.tolist() + [np.inf] * (padded - len(cuts))
    # Codes reach one above the highest limit, and must stay below the wrapped missing value.
    largest_code = max((limit + offset).max(initial=0) + 1, np.diff(tree_start).max())

    # A categorical feature becomes one column for every eight sets, with a bit for each set.
    bits: list[int] = []
    for j, splits_by_set in category_sets.items():
        categories = max(max(codes, default=0) for codes in splits_by_set) + 1
        for number, (codes, set_splits) in enumerate(splits_by_set.items()):
            if number % 8 == 0:
                first_entry = len(bits)
                bits += [0xFF] * (categories + 1)
                columns.append((j, 1, first_entry, len(bits)))
            bit = 1 << number % 8
            for code in codes:
                bits[first_entry + code] &= ~bit
            split_column[set_splits] = len(columns) - 1
            mask[set_splits] = bit

    records = np.empty(len(feature), kernel.split_record(np.min_scalar_type(largest_code)))
    roots, records["children"] = _roots_and_children(trees, tree_start)
    records["column"] = split_column
    records["parent"] = parent
    records["offset"] = offset
    records["mask"] = mask
    records["limit"] = limit
    return (
        np.array(columns, dtype=np.int64).reshape(-1, 4),
        np.array(edges, dtype=np.float64),
        np.array(bits, dtype=np.uint8),
        records,
        roots,
        tree_start,
        leaf_values,
    )


def _roots_and_children(trees: list[Tree], tree_start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the trees' links, with splits and leaves numbered through the whole forest."""
    first_split = tree_start[:-1]
    first_leaf = first_split + np.arange(len(trees))
    sizes = np.diff(tree_start)
    children = np.concatenate([tree.children for tree in trees])
    splits_before, leaves_before = (np.repeat(n, sizes)[:, None] for n in (first_split, first_leaf))
    children += np.where(children >= 0, splits_before, -leaves_before)
    return np.where(sizes, first_split, ~first_leaf).astype(np.int32), children
