"""Inputs that a job makes for itself, such as ``data: {synthetic: 8000}``."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from distsec.commands.tune import COMMAND as TUNE
from distsec.core.command import Command
from distsec.core.options import Options
from distsec.core.storage import Location
from distsec.data.synthetic import labelled_images
from distsec.io.write import write_tables

MODEL_KEYS = ("model", "candidate")
"""The options for which a model can be generated."""
_MOST_PIXELS = 4 << 30
_MODEL_TRIALS = 4
Side = Annotated[int, Field(ge=1, le=1024)]


def _sides(value: Any) -> Any:
    return re.split(r"\s*[x×,]\s*", value.lower()) if isinstance(value, str) else value


class SyntheticInput(Options):
    """The settings of a generated input.

    The same settings always give the same bytes, so a run on them can be resumed.
    """

    synthetic: Annotated[int, Field(ge=100, le=5_000_000)]
    """Rows, images or hosts."""
    images: Annotated[tuple[Side, Side, Side], BeforeValidator(_sides)] | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.images and self.synthetic * math.prod(self.images) > _MOST_PIXELS:
            raise ValueError(f"would take over {_MOST_PIXELS >> 30} GiB")
        return self

    def write_data(self, folder: Path, command: Command) -> str:
        """Write the kind of data that a command takes, and return its path."""
        if self.images:
            arrays: Any = labelled_images(self.synthetic, self.images, seed=0)
            file = folder / "synthetic-images.npz"
            np.savez(file, **arrays)
            return str(file)
        make_flows = command.function(command.synthetic_data)
        file = folder / "synthetic-flows.csv"
        write_tables([make_flows(self.synthetic, 0)], Location.of(file))
        return str(file)

    def write_model(self, folder: Path, address: str | None) -> str:
        """Tune a small model on generated flows in a new folder, and return its path."""
        folder.mkdir()
        options = TUNE.options.parse(
            data=self.write_data(folder, TUNE),
            out=folder,
            trials=_MODEL_TRIALS,
            features="all",
            workers=1,  # Their number steers the search.
            synthetic=True,
            address=address,
        )
        return TUNE.execute(options)["model"]
