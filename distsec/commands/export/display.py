"""How ``export`` shows its result."""

from distsec.commands.export.result import ExportResult
from distsec.core.terminal import say


def show(result: ExportResult) -> None:
    """Print where the model is, and how to load it."""
    say(f"Wrote model {result['version']} to {result['out']}.")
    say(f"Load it with mlflow.pyfunc.load_model({result['out']!r}).")
