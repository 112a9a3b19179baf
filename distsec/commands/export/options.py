"""The options of ``export``."""

from typing import Annotated, Literal

from distsec.core.option_types import ANY_CASE, Uri
from distsec.core.options import Help, Options


class ExportOptions(Options):
    """Which model to export, and where to."""

    model: Annotated[Uri, Help("A run folder, or the model folder in it.")]
    to: Annotated[Literal["mlflow"], ANY_CASE, Help("The format to write.")]
    out: Annotated[Uri, Help("The new folder to write, on this machine.", "DIR")] = "mlflow-model"
