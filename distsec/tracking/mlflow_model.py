"""Writes a model in MLflow's format. It loads from code, and holds no pickle."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from distsec.core.requirements import to_install
from distsec.core.storage import MANIFEST, Location
from distsec.models.folder import model_folder, read_model
from distsec.tracking.mlflow_import import using_mlflow

_PACKAGE = Path(__file__).parents[1]


def save_mlflow_model(model: Location, folder: Path) -> None:
    """Write a new folder with a model's own files, and the source of distsec that scores with them.

    Nothing else of a run folder goes in, so a private model stays safe to share.
    """
    manifest, files = read_model(model)
    extras = ["mlflow", "deep"] if "network.json" in files else ["mlflow"]
    # MLflow records where each part came from, so they are gathered in a place that says nothing.
    with using_mlflow() as mlflow, tempfile.TemporaryDirectory(prefix="distsec") as scratch:
        copy = Location.of(scratch) / "model"
        for name, content in files.items():
            (copy / name).write_bytes(content)
        (copy / MANIFEST).write_bytes((model_folder(model) / MANIFEST).read_bytes())
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=shutil.copy(_PACKAGE / "tracking" / "pyfunc.py", scratch),
            artifacts={"model": copy.path},
            code_paths=[str(_PACKAGE)],
            pip_requirements=to_install(extras, version("ray"), pinned=True),
            metadata={"distsec_model_version": manifest.version},
        )
