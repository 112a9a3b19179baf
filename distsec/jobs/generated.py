"""Inputs that a job makes for itself, such as ``data: {synthetic: 8000}``."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

import distsec
from distsec.storage import Location
from distsec.tables.synthetic import bursty_flows, labelled_images, training_flows
from distsec.tables.synthetic_hosts import host_flows
from distsec.tables.write import write_tables
from distsec.workflows.options import Options

_MOST_PIXELS = 4 << 30
_MODEL_TRIALS = 4
Side = Annotated[int, Field(ge=1, le=1024)]


def _sides(value: Any) -> Any:
    return re.split(r"\s*[x×,]\s*", value.lower()) if isinstance(value, str) else value


class Generated(Options):
    """The same settings always give the same bytes, so a run on them can be resumed."""

    synthetic: Annotated[int, Field(ge=100, le=5_000_000)]
    """Rows, images or hosts."""
    images: Annotated[tuple[Side, Side, Side], BeforeValidator(_sides)] | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.images and self.synthetic * math.prod(self.images) > _MOST_PIXELS:
            raise ValueError(f"they would take over {_MOST_PIXELS >> 30} GiB")
        return self

    def write_data(self, folder: Path, *, bursts: bool) -> str:
        if self.images:
            arrays: Any = labelled_images(self.synthetic, self.images, seed=0)
            np.savez(file := folder / "synthetic-images.npz", **arrays)
            return str(file)
        table = bursty_flows(self.synthetic, 1) if bursts else training_flows(self.synthetic, 0)
        file = folder / f"synthetic-{'stretch' if bursts else 'flows'}.csv"
        write_tables([table], Location.of(file))
        return str(file)

    def write_hosts(self, folder: Path) -> str:
        write_tables(
            [host_flows(self.synthetic, 0)], Location.of(file := folder / "synthetic-hosts.csv")
        )
        return str(file)

    def write_model(self, folder: Path, address: str | None) -> str:
        """One worker, since their number steers the search."""
        (folder := folder / "synthetic-model").mkdir()
        data = self.write_data(folder, bursts=False)
        small: dict[str, Any] = {"trials": _MODEL_TRIALS, "features": "all", "workers": 1}
        return distsec.tune(data, out=folder, synthetic=True, address=address, **small)["model"]
