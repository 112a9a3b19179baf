"""The labelled rows of ``tune`` as blocks of narrow columns, which stay where they were made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from distsec.data.compact import narrowed
from distsec.data.schema import Schema
from distsec.data.splits import hash_columns
from distsec.learning.table import UsedRows


@dataclass(frozen=True)
class Block:
    """Encoded rows. Each column has the narrowest type that holds its values exactly."""

    columns: list[np.ndarray]
    y: np.ndarray
    hashes: np.ndarray
    """Rows that a model cannot tell apart have the same one."""

    @classmethod
    def of(cls, rows: UsedRows, schema: Schema) -> "Block":
        """Encode the rows of a batch."""
        x = schema.encode(rows.batch) if len(rows.y) else np.empty((0, len(schema.columns)))
        return cls(list(map(narrowed, x.T)), rows.y.astype(np.int16), hash_columns(x.T))

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """The rows of several blocks, one after another."""
        columns = zip(*(block.columns for block in blocks), strict=True)
        y = np.concatenate([block.y for block in blocks])
        hashes = np.concatenate([block.hashes for block in blocks])
        return cls(list(map(np.concatenate, columns)), y, hashes)

    def take(self, rows: np.ndarray) -> "Block":
        """Select rows by a mask or by their indexes."""
        return Block([column[rows] for column in self.columns], self.y[rows], self.hashes[rows])

    def matrix(self, order: Literal["C", "F"] = "F") -> np.ndarray:
        """The rows by the columns, as a model takes them."""
        x = np.empty((len(self.y), len(self.columns)), order=order)
        for j, column in enumerate(self.columns):
            x[:, j] = column
        return x


@dataclass(frozen=True)
class Recoding:
    """Leads from the codes that all rows gave to those of a model, which knows fewer."""

    categories: dict[int, np.ndarray]
    """By column, the new code of each category and then of a missing value."""
    classes: np.ndarray

    @classmethod
    def between(cls, old: Schema, new: Schema, classes: np.ndarray) -> "Recoding":
        """Match the categories of two schemas of the same columns."""
        categories = {}
        for j, (before, after) in enumerate(zip(old.columns, new.columns, strict=True)):
            if before.categories != after.categories:
                codes = {word: code for code, word in enumerate(after.categories)}
                new_codes = [codes.get(word, np.nan) for word in before.categories]
                categories[j] = np.array([*new_codes, np.nan], np.float32)
        return cls(categories, classes)

    def __call__(self, block: Block) -> Block:
        columns = list(block.columns)
        for j, codes in self.categories.items():
            columns[j] = codes[np.nan_to_num(columns[j], nan=-1).astype(np.int64)]
        return replace(block, columns=columns, y=self.classes[block.y])
