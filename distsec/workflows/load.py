"""The one ``load`` for every kind of saved model. Each kind is imported only when it is met."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, overload

from distsec.errors import InputError
from distsec.models.folder import Manifest, damaged, read_model
from distsec.storage import Location
from distsec.workflows.options import PathLike

if TYPE_CHECKING:
    from distsec.workflows.flows.situation_model import SituationModel
    from distsec.workflows.forecast.model import ForecastModel
    from distsec.workflows.grade.model import GradeModel
    from distsec.workflows.train.image_model import ImageModel

_HOMES = {
    "situation": "flows.situation_model",
    "image": "train.image_model",
    "grade": "grade.model",
    "forecast": "forecast.model",
}
_USES = {
    "situation": "scores flows, with `predict`, `evaluate` or `assess`",
    "image": "classifies images, in Python: distsec.load(MODEL).predict(images)",
    "grade": "grades indicator tables, with `grade --model`",
    "forecast": "forecasts the situation, with `forecast --model`",
}


@overload
def load(uri: PathLike, kind: Literal["situation"]) -> "SituationModel": ...
@overload
def load(uri: PathLike, kind: Literal["grade"]) -> "GradeModel": ...
@overload
def load(uri: PathLike) -> "SituationModel | GradeModel | ImageModel | ForecastModel": ...
def load(uri: PathLike, kind: str | None = None) -> Any:
    """Open a run folder or the ``model`` folder in it. Nothing is unpickled or run.

    With ``kind``, a model of another kind is refused.
    """
    place = Location.of(uri)
    manifest, files = read_model(place)
    if kind not in (None, manifest.kind):
        raise InputError(f"{place} holds no {kind} model. Its model {_USES[manifest.kind]}.")
    return assemble(manifest, files, str(place))


def assemble(manifest: Manifest, files: Mapping[str, bytes], origin: str) -> Any:
    """The model that the verified content of a folder describes."""
    home = import_module(f"distsec.workflows.{_HOMES[manifest.kind]}")
    try:
        return getattr(home, f"{manifest.kind.title()}Model").from_files(manifest, files)
    except InputError:
        raise
    except (ValueError, KeyError, IndexError) as error:
        raise damaged(origin, f"its parts do not fit ({str(error).splitlines()[0]})") from error
