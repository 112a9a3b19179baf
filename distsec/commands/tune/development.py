"""The development rows of ``tune``, and the weighted samples of them that fit a worker."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from distsec.cluster.partitions import Partitions, starts_of
from distsec.commands.tune.blocks import Block, Recoding
from distsec.commands.tune.splitting import SplitRows
from distsec.data import splits
from distsec.methods.boosting.easy_row_sampling import Pilot
from distsec.methods.boosting.feature_map import FeatureMap
from distsec.methods.boosting.rows import Rows, SamplingDesign

SAMPLE_ROWS = 80_000
"""The distinct rows that trials run on, if there are over twice as many."""
STREAM_ROWS = 100_000
"""The rows in their order, with all copies, on which situation values are calibrated."""
_MIN_STREAM_ROWS_PER_CLASS = 1000
_RARE_SHARE = 0.25
"""A class is whole in a sample if it has less than this part of an even share."""
# Each use of a row's hash as a random number has a stream of its own.
_SAMPLE_DRAW = 0
_EASY_DRAW = 1
_STREAM_DRAW = 2


@dataclass(frozen=True)
class Sample:
    """The rows that the command's own process holds: all distinct ones, or a weighted sample."""

    rows: Rows
    """Those that only the stream needs have a weight of 0."""
    stream: np.ndarray
    """For each row of the stream, in order of time or else of the files, its index in ``rows``."""
    is_in_stretch: np.ndarray
    """Whether each row of the stream came with its neighbours, and not for its rare class."""
    share: float
    """The share of the distinct rows that was drawn, rare classes aside."""

    def drawn(self) -> Rows:
        """The rows that have a weight. They come first, so this copies nothing."""
        return self.rows.take(slice(np.count_nonzero(self.rows.weight)))

    def for_trials(self) -> Rows:
        """The drawn rows. Their weights add up as in data of that size, which penalties expect."""
        drawn = self.drawn()
        return replace(drawn, weight=drawn.weight * self.share)


class _Piece(NamedTuple):
    """Rows of one block, with what it takes to put them in order."""

    block: Block
    places: np.ndarray
    weight: np.ndarray
    keys: np.ndarray


@dataclass(frozen=True)
class Development:
    """The training and validation rows, wherever they lie."""

    split: SplitRows
    recode: Recoding
    categories: list[int]
    classes: int
    seed: int

    @property
    def distinct(self) -> int:
        """The number of distinct rows."""
        return int(self.split.distinct.sum())

    def sample(self) -> Sample:
        """Fetch a sample of bounded size. Which rows it has does not depend on the blocks."""
        split = self.split
        size = SAMPLE_ROWS if self.distinct > 2 * SAMPLE_ROWS else self.distinct
        stream_share = min(STREAM_ROWS / split.development.sum(), 1)
        top_up = _MIN_STREAM_ROWS_PER_CLASS / np.maximum(split.distinct, 1)
        starts = split.blocks.each(starts_of(split.counts.sum(axis=(1, 2)).tolist()))
        drawn, streamed = (
            _joined(pieces.collect())
            for pieces in (
                split.blocks.map(_drawn, split.places, self._design(size), self.seed),
                split.blocks.map(
                    _streamed, split.places, split.keys, starts, stream_share, top_up, self.seed
                ),
            )
        )
        drawn = _taken(drawn, np.lexsort((drawn.block.y, drawn.places["order"])))
        if split.by == "time":
            order = np.lexsort((streamed.block.y, streamed.block.hashes, streamed.keys))
            streamed = _taken(streamed, order)
        both = _joined([drawn, streamed._replace(weight=np.zeros(len(streamed.weight)))])
        pairs = pd.factorize(both.block.hashes)[0] * len(split.distinct) + both.block.y
        index = pd.factorize(pairs)[0]
        distinct = _taken(both, np.unique(index, return_index=True)[1])
        rows = _rows(distinct, self.recode, self.categories, self.classes)
        return Sample(rows, index[len(drawn.weight) :], streamed.weight > 0, size / self.distinct)

    def for_fitting(self, size: int, pilot: Pilot | None, features: FeatureMap) -> Partitions[Rows]:
        """Draw about ``size`` rows, less most easy ones, and leave them with the executor."""
        split = self.split
        shared = split.blocks.executor.share((self._design(size), pilot, features, self.recode))
        shape = self.categories, self.classes
        return split.blocks.map(_fitting_rows, split.places, shared, shape, self.seed)

    def _design(self, size: int) -> SamplingDesign:
        rare = _RARE_SHARE * size / self.classes
        return SamplingDesign(size, self.split.distinct, self.split.development.sum(), rare)


def _drawn(block: Block, places: np.ndarray, design: SamplingDesign, seed: int) -> _Piece:
    """A larger sample holds all rows of a smaller one."""
    copies = places["copies"].astype(np.float64)
    chance = design.chances(block.y, copies)
    is_drawn = (copies > 0) & (splits.uniform(block.hashes, seed, _SAMPLE_DRAW) < chance)
    piece = _Piece(block, places, copies / chance, np.zeros(len(places), np.int64))
    return _taken(piece, is_drawn)


def _streamed(
    block: Block,
    places: np.ndarray,
    keys: np.ndarray,
    start: int,
    share: float,
    top_up: np.ndarray,
    seed: int,
) -> _Piece:
    """Take evenly spaced stretches, which get a weight of 1, and more rows of rare classes."""
    in_stretch = splits.in_stretches(start + np.arange(len(places)), share)
    in_stretch &= splits.is_development(places["part"])
    is_extra = splits.uniform(block.hashes, seed, _STREAM_DRAW) < top_up[block.y]
    piece = _Piece(block, places, in_stretch.astype(np.float64), keys.astype(np.int64))
    return _taken(piece, in_stretch | (is_extra & (places["copies"] > 0)))


def _fitting_rows(
    block: Block,
    places: np.ndarray,
    settings: tuple[SamplingDesign, Pilot | None, FeatureMap, Recoding],
    shape: tuple[list[int], int],
    seed: int,
) -> Rows:
    design, pilot, features, recode = settings
    piece = _drawn(block, places, design, seed)
    rows = _rows(piece._replace(weight=piece.weight * design.share), recode, *shape)
    if pilot:
        draws = splits.uniform(piece.block.hashes, seed, _EASY_DRAW)
        rows = pilot.sample(rows, draws).for_fitting()
    return features.transform(rows)


def _rows(piece: _Piece, recode: Recoding, categories: list[int], classes: int) -> Rows:
    block = recode(piece.block)
    x = block.matrix(order="C")
    parts = piece.places["part"].astype(np.int64)
    return Rows(x, block.y.astype(np.int64), piece.weight, parts, categories, classes)


def _taken(piece: _Piece, rows: np.ndarray) -> _Piece:
    return _Piece(piece.block.take(rows), piece.places[rows], piece.weight[rows], piece.keys[rows])


def _joined(pieces: list[_Piece]) -> _Piece:
    blocks, *arrays = zip(*pieces, strict=True)
    return _Piece(Block.joined(blocks), *map(np.concatenate, arrays))
