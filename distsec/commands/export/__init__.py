"""``distsec export``: a saved model in another tool's format."""

from distsec.commands.export.options import ExportOptions
from distsec.core.command import Command

COMMAND = Command(
    name="export",
    package=__name__,
    summary="Write a situation model as a folder that MLflow loads.",
    options=ExportOptions,
    arguments=("model",),
    returns="A dict with the folder under ``out``, and the model's ``version``.",
    example="""
        >>> distsec.export("runs/first", to="mlflow", out="exported")["out"]
        'exported'
    """,
    in_jobs=False,
)
