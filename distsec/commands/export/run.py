"""``distsec export``: a saved model in another tool's format."""

import tempfile
from pathlib import Path

from distsec.commands.export.options import ExportOptions
from distsec.commands.export.result import ExportResult
from distsec.core.errors import OptionError
from distsec.core.progress import Progress
from distsec.core.storage import Location
from distsec.models.load import load
from distsec.tracking.mlflow_model import save_mlflow_model


def run(options: ExportOptions, progress: Progress) -> ExportResult:
    """Write the folder, whole or not at all."""
    model = load(options.model, "situation")
    out = Location.of(options.out)
    if not out.is_local:
        raise OptionError("out", "is not on this machine. Export to a folder, and copy it.", out)
    target = Path(out.path)
    if target.is_file() or (target.exists() and any(target.iterdir())):
        raise OptionError("out", "exists already. Name a new folder.", out)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export", dir=target.parent) as scratch:
        draft = Path(scratch) / "model"
        save_mlflow_model(Location.of(options.model), draft)
        draft.replace(target)
    return {"to": options.to, "out": options.out, "version": model.manifest.version, "notes": []}
