"""Runs a job's own command in a new process, and times its stages and its tasks.

The process is new so that its imports and its workers' start count, as they do for a user.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from distsec.cluster.session import ray_session
from distsec.cluster.tracing import TaskRecord, traced_tasks
from distsec.core.errors import InputError
from distsec.core.progress import Progress
from distsec.core.registry import COMMANDS
from distsec.core.spelling import current_spelling, spelled_as
from distsec.core.text import last_line

_FIRST_STAGE = "Starting"
_LAST_STAGE = "Ending"


class WholeRun(NamedTuple):
    """One run of a command, from the start of its process to its end."""

    stages: dict[str, float]
    """The seconds of each stage, in order."""
    tasks: list[tuple[str, TaskRecord]]
    """Each task with the stage in which it ended."""
    result: Any


def run_whole(command: str, options: Any) -> WholeRun:
    """Run a command on the connected Ray. Nothing of its run folder is kept."""
    import ray

    address = ray.get_runtime_context().gcs_address
    with tempfile.TemporaryDirectory(prefix="distsec") as scratch:
        file = Path(scratch) / "run.pickle"
        options = options.model_copy(update={"out": f"{scratch}/run", "address": address})
        file.write_bytes(pickle.dumps((command, options, current_spelling())))
        began = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", __name__, file], capture_output=True, text=True
        )
        ended = time.monotonic()
        if done.returncode:
            raise InputError(f"The job's command failed: {last_line(done.stderr)}")
        marks, records, result = pickle.loads(file.read_bytes())
    marks = [(_FIRST_STAGE, began), *marks, (_LAST_STAGE, ended)]
    stages: dict[str, float] = {}
    tasks = []
    for (name, start), (_, end) in pairwise(marks):
        if name:
            stages[name] = stages.get(name, 0) + end - start
            tasks += [(name, record) for record in records if start <= record.ended < end]
    return WholeRun(stages, tasks, result)


class _StageClock(Progress):
    def __init__(self) -> None:
        self.marks: list[tuple[str, float]] = []

    def stage(self, name: str, detail: str = "") -> None:
        self.marks.append((name, time.monotonic()))

    quiet_stage = stage


def _main(file: Path) -> None:
    """The time between a stage with no name and the next is the study's own, and does not count."""
    name, options, spelling = pickle.loads(file.read_bytes())
    command = COMMANDS[name].load()
    clock = _StageClock()
    with spelled_as(spelling), ray_session(options.address, log_file=os.devnull):
        clock.stage("")
        with traced_tasks() as records:
            clock.stage(_FIRST_STAGE)
            try:
                result = command.execute(options, clock)
            except InputError as error:
                sys.exit(" ".join(str(error).split()))
            clock.stage(_LAST_STAGE)
            file.write_bytes(pickle.dumps((clock.marks, records(), result)))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
