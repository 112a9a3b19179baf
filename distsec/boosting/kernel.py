"""The compiled loops of the forest. ``forest.py`` builds their tables.

Walking a tree row by row mispredicts a branch at nearly every node. Instead, a block of rows
is turned into small integers and each split is applied to the whole block without a branch,
which the compiler turns into a few vector instructions for 32 or 64 rows at a time.
"""

import numpy as np
from numba import njit

BLOCK = 256
_FEW = 10  # Up to so many rows, one at a time is quicker than a whole block.
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as 0.


@njit(cache=True, nogil=True)
def raw_scores(
    x: np.ndarray,
    out: np.ndarray,
    lanes: np.ndarray,
    edges: np.ndarray,
    category_bits: np.ndarray,
    split_lane: np.ndarray,
    split_test: np.ndarray,
    tree_start: np.ndarray,
    leaf_values: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
) -> None:
    """Fill ``out`` (rows by outputs) with the sum of leaf values for ``x`` (rows by features).

    ``lanes`` holds (feature, is categorical, start, stop) for each integer column that splits
    read; start and stop index ``edges`` or ``category_bits``. ``split_test`` holds (parent leaf,
    offset, mask, limit): a row goes right if ``(code - offset) & mask > limit``. ``roots`` and
    ``children`` (left, right) hold a split's number, or the complement of a leaf's.
    """
    small = split_test.dtype.type
    codes = np.zeros((len(lanes), BLOCK), dtype=split_test.dtype)
    leaf = np.zeros(BLOCK, dtype=split_test.dtype)
    sums = np.zeros((out.shape[1], BLOCK))
    values = np.zeros(BLOCK)
    for first in range(0, len(x), BLOCK):
        rows = min(BLOCK, len(x) - first)
        for lane in range(len(lanes)):
            feature, categorical, start, stop = lanes[lane]
            if lane == 0 or feature != lanes[lane - 1, 0]:
                for row in range(rows):
                    values[row] = x[first + row, feature]
            if categorical:
                _look_up(values[:rows], category_bits[start:stop], codes[lane])
            else:
                _bin(values[:rows], edges[start:stop], codes[lane])
        sums[:] = 0
        if rows <= _FEW:
            for row in range(rows):
                reached = _walk(codes[:, row].copy(), split_lane, split_test, roots, children)
                for tree in range(0, len(reached), len(sums)):
                    for output in range(len(sums)):
                        sums[output, row] += leaf_values[~reached[tree + output]]
                out[first + row] = sums[:, row]
            continue
        for tree in range(len(tree_start) - 1):
            begin, end = tree_start[tree], tree_start[tree + 1]
            leaf[:] = 0
            for split in range(begin, end):
                lane = split_lane[split]
                parent, offset = split_test[split, 0], split_test[split, 1]
                mask, limit = split_test[split, 2], split_test[split, 3]
                child = small(split - begin + 1)
                for row in range(BLOCK):
                    right = small(small(codes[lane, row] - offset) & mask) > limit
                    leaf[row] = child if right & (leaf[row] == parent) else leaf[row]
            leaves, output = np.uint64(begin + tree), tree % out.shape[1]
            for row in range(rows):
                sums[output, row] += leaf_values[leaves + leaf[row]]
        for row in range(rows):
            for output in range(out.shape[1]):
                out[first + row, output] = sums[output, row]


@njit(cache=True, nogil=True)
def _walk(
    codes: np.ndarray,
    split_lane: np.ndarray,
    split_test: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
) -> np.ndarray:
    """One row's leaf in each tree. All trees go down a level in step, so their loads overlap."""
    small, reached = split_test.dtype.type, roots.copy()
    walking = np.flatnonzero(roots >= 0).astype(np.uint32)
    count = len(walking)
    while count:
        going_on = np.uint64(0)
        for tree in walking[:count]:
            at = np.uint32(reached[tree])
            code = small(small(codes[split_lane[at]] - split_test[at, 1]) & split_test[at, 2])
            reached[tree] = child = children[at, np.uint8(code > split_test[at, 3])]
            walking[going_on] = tree
            going_on += np.uint64(child >= 0)
        count = int(going_on)
    return reached


@njit(cache=True, nogil=True)
def _bin(values: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    """0 for a missing value, else 1 + the number of edges below it."""
    below = np.zeros(len(values), dtype=np.uint64)
    cleaned = np.where(np.abs(values) <= _ZERO, 0.0, values)
    # A binary search of all rows in step: the rows' loads overlap, and nothing branches.
    step = np.uint64((len(edges) + 1) // 2)
    while step:
        for row in range(len(values)):
            probe = edges[below[row] + step - np.uint64(1)]
            below[row] += step * np.uint64(probe < cleaned[row])
        step >>= np.uint64(1)
    for row in range(len(values)):
        codes[row] = 0 if np.isnan(values[row]) else below[row] + np.uint64(1)


@njit(cache=True, nogil=True)
def _look_up(values: np.ndarray, bits: np.ndarray, codes: np.ndarray) -> None:
    """Each category's bits; the last entry serves missing, negative and unknown codes."""
    last = len(bits) - 1
    for row in range(len(values)):
        value = values[row]
        codes[row] = bits[np.uint64(int(value) if -1 < value < last else last)]
