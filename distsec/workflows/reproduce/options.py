"""The options of ``reproduce``."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field

from distsec.boosting.published import OFFICIAL_ROWS
from distsec.workflows.option_types import LOWER, Count
from distsec.workflows.options import LearningOptions, TuneOptions


class ReproduceOptions(LearningOptions):
    study: Annotated[Literal["thresholds", "ablation", "convergence", "classifiers"], LOWER]
    trials: Count = 100
    repeats: Annotated[int, Field(ge=1, le=100)] = 3
    searcher: Literal["ssa-paper", "ssa"] = "ssa-paper"

    def officially_split(self) -> Self:
        """UNSW-NB15's two files are told by their sizes, since mirrors often swap the names."""
        if len(files := [*self.data, *self.test_files]) != 2:
            return self
        sizes = {
            sum(map(len, self.model_copy(update={"data": [file]}).reading()())): file
            for file in files
        }
        if sizes.keys() != set(OFFICIAL_ROWS):
            return self
        training, test = (sizes[rows] for rows in OFFICIAL_ROWS)
        return self.model_copy(update={"data": [training], "test": test})

    def tuning(self, **changes: Any) -> TuneOptions:
        """A ``tune`` of the same rows, with its own defaults."""
        shared = self.model_dump(
            include=set(LearningOptions.model_fields) - {"resume", "overwrite"}
        )
        options = TuneOptions.parse(**shared | changes)
        options._found = self._found
        return options
