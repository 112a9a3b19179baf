"""The lists of commands and of model kinds. A declaration is imported only when it is needed."""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """Where something is declared and, for a command, how the command line calls it."""

    declaration: str
    """The ``module:name`` of a ``Command`` or a ``ModelKind``."""
    command_line: str = ""
    """The words after ``distsec``, if they are not the command's name."""

    def load(self) -> Any:
        """Import the declaration."""
        return resolve_name(self.declaration)


COMMANDS = {
    "demo": Entry("distsec.commands.demo:COMMAND"),
    "tune": Entry("distsec.commands.tune:COMMAND"),
    "train": Entry("distsec.commands.train:COMMAND"),
    "predict": Entry("distsec.commands.predict:COMMAND"),
    "evaluate": Entry("distsec.commands.evaluate:COMMAND"),
    "compare": Entry("distsec.commands.compare:COMMAND"),
    "assess": Entry("distsec.commands.assess:COMMAND"),
    "follow": Entry("distsec.commands.follow:COMMAND", "assess --follow"),
    "context": Entry("distsec.commands.context:COMMAND"),
    "grade": Entry("distsec.commands.grade:COMMAND"),
    "mine": Entry("distsec.commands.mine:COMMAND"),
    "forecast": Entry("distsec.commands.forecast:COMMAND"),
    "reliability": Entry("distsec.commands.reliability:COMMAND"),
    "reproduce": Entry("distsec.commands.reproduce:COMMAND"),
    "scale": Entry("distsec.commands.scale:COMMAND"),
    "export": Entry("distsec.commands.export:COMMAND"),
    "serve": Entry("distsec.serving.command:COMMAND"),
    "submit": Entry("distsec.jobs.commands:SUBMIT"),
    "run": Entry("distsec.jobs.commands:RUN"),
    "list_jobs": Entry("distsec.jobs.commands:LIST", "jobs list"),
    "job_logs": Entry("distsec.jobs.commands:LOGS", "jobs logs"),
    "stop_job": Entry("distsec.jobs.commands:STOP", "jobs stop"),
    "fetch_job": Entry("distsec.jobs.commands:FETCH", "jobs fetch"),
}
"""Every command, by its name in Python and in job files, in the order of ``distsec --help``."""

MODEL_KINDS = {
    "situation": Entry("distsec.scoring.model:KIND"),
    "image": Entry("distsec.commands.train.image_model:KIND"),
    "grade": Entry("distsec.commands.grade.model:KIND"),
    "forecast": Entry("distsec.commands.forecast.model:KIND"),
}
"""Every kind of model, by its name in a manifest."""
