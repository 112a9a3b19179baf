"""Tallies a stream of scored flows by window, and turns the tally into assessed windows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from distsec.errors import InputError
from distsec.situation.estimator import Estimator
from distsec.situation.scale import Scale

THIN = 30
"""A window with fewer flows is marked: one flow moves its value a long way."""
TOP_SOURCES = 5
_LEAST_LOAD = 0.5
_CHUNK = 2048
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
}
_KEYS = ["window", "group", "source", "cell"]


@dataclass(frozen=True)
class Window:
    """``size`` flows, or ``size`` seconds counted from midnight UTC on 1 January 1970."""

    size: int
    timed: bool = False

    @classmethod
    def parse(cls, text: str) -> "Window":
        match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
        if match and (not match[2] or match[2] in _UNITS):
            size = float(match[1]) * _UNITS.get(match[2], 1)
            if 1 <= size < 1e10 and size.is_integer():
                return cls(int(size), timed=bool(match[2]))
        raise InputError(
            f"--window {text!r} is neither a number of flows (1000) nor whole seconds (30s, 5min, "
            "1h, 1d)."
        )

    def __str__(self) -> str:
        if not self.timed:
            return f"{self.size} flows"
        unit = next(unit for unit in ("d", "h", "min", "s") if self.size % _UNITS[unit] == 0)
        return f"{self.size // _UNITS[unit]}{unit}"

    def of(self, positions: np.ndarray) -> np.ndarray:
        """The window of each flow, from its time in microseconds or its place in the stream."""
        return positions // (self.size * 1_000_000 if self.timed else self.size)

    def start(self, window: int) -> int | str:
        return f"{np.datetime64(window * self.size, 's')}Z" if self.timed else window * self.size


class Tally:
    """Counts flows by window, group, source and cell. Order and batching change nothing."""

    def __init__(self) -> None:
        self._parts: list[pa.Table] = []

    def add(
        self,
        window: np.ndarray,
        cell: np.ndarray,
        group: pa.Array | np.ndarray | None = None,
        source: pa.Array | np.ndarray | None = None,
    ) -> None:
        group, source = (
            pa.repeat("", len(cell)) if text is None else pa.array(text, pa.string())
            for text in (group, source)
        )
        flows = np.ones(len(cell), dtype=np.int64)
        self._parts.append(
            _summed(pa.table([window, group, source, cell, flows], [*_KEYS, "flows"]))
        )
        if sum(map(len, self._parts[1:])) > len(self._parts[0]):
            self._parts = [_summed(pa.concat_tables(self._parts))]

    def counts(self) -> pd.DataFrame:
        summed = _summed(pa.concat_tables(self._parts))
        return summed.sort_by([(key, "ascending") for key in _KEYS]).to_pandas()


def assess_windows(
    counts: pd.DataFrame,
    window: Window,
    classes: Sequence[str],
    estimator: Estimator,
    scale: Scale,
    *,
    grouped: bool = False,
) -> list[dict[str, Any]]:
    """One record for each window that has flows or, if ``grouped``, for each group in it."""
    impacts = scale.impacts(classes)
    number = counts.groupby(_KEYS[: 1 + grouped]).ngroup().to_numpy()
    records = []
    for first in range(0, number[-1] + 1, _CHUNK):
        rows = slice(*np.searchsorted(number, [first, first + _CHUNK]))
        chunk, at = counts.iloc[rows], number[rows] - first
        cell, flows = chunk["cell"].to_numpy(), chunk["flows"].to_numpy()
        dense = np.zeros((at[-1] + 1, estimator.cell_count))
        np.add.at(dense, (at, cell), flows)
        estimate = estimator.estimate(dense, impacts)
        values = np.clip(estimate.shares_WK @ impacts, impacts.min(), impacts.max())
        low = high = [None] * len(values)
        if (half := estimate.half_width_W) is not None:
            # Bounds round outward, so that a window of pure benign traffic holds exactly 1.
            low = np.maximum(np.floor((values - half) * 1000) / 1000, impacts.min()).tolist()
            high = np.minimum(np.ceil((values + half) * 1000) / 1000, impacts.max()).tolist()
        sources = _top_sources(at, chunk["source"], flows, estimate.impact_WC[at, cell])
        heads = chunk.iloc[np.flatnonzero(np.diff(at, prepend=-1))]
        described = zip(heads["window"].tolist(), heads["group"], scale.levels(values), strict=True)
        for i, (index, group, level) in enumerate(described):
            size = int(dense[i].sum())
            records.append(
                {
                    "start": window.start(index),
                    **({"by": group} if grouped else {}),
                    "flows": size,
                    "situation": float(values[i]),
                    "low": low[i],
                    "high": high[i],
                    "level": level,
                    "threat_load": float(size * (values[i] - 1)),
                    "thin": size < THIN,
                    "shares": dict(zip(classes, estimate.shares_WK[i].tolist(), strict=True)),
                    "top_sources": sources.get(i, []),
                }
            )
    return records


def _summed(table: pa.Table) -> pa.Table:
    summed = table.group_by(_KEYS, use_threads=False).aggregate([("flows", "sum")])
    return summed.select([*_KEYS, "flows_sum"]).rename_columns([*_KEYS, "flows"])


def _top_sources(
    at: np.ndarray, source: pd.Series, flows: np.ndarray, impact: np.ndarray
) -> dict[int, list[dict[str, Any]]]:
    entries = pd.DataFrame(
        {"at": at, "source": source.to_numpy(), "flows": flows, "threat_load": flows * (impact - 1)}
    )
    loads = entries[entries["source"] != ""].groupby(["at", "source"], as_index=False).sum()
    loads = loads[loads["threat_load"] >= _LEAST_LOAD]
    top = loads.sort_values("threat_load", ascending=False, kind="stable")
    found: dict[int, list[dict[str, Any]]] = {}
    for entry in top.groupby("at").head(TOP_SOURCES).to_dict("records"):
        found.setdefault(entry.pop("at"), []).append(entry)
    return found
