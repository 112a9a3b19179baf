"""What the Jobs API starts on the head: ``run EXTRA...`` or ``hand-over JOB ARCHIVE``.

Until the libraries are known to be there, this imports none of them.
"""

import os
import runpy
import shlex
import sys

from distsec.jobs.requirements import unmet

JOB_FILE = "job.yaml"
_PYTHON = "DISTSEC_PYTHON"


def command(*arguments: str) -> str:
    return f'exec "${{{_PYTHON}:-python}}" -m distsec.jobs.entry {shlex.join(arguments)}'


def name_python() -> None:
    """Runs in the Ray worker that starts the job. The ``python`` on its PATH may be another."""
    os.environ[_PYTHON] = sys.executable


def main(action: str, *arguments: str) -> None:
    if lacking := unmet(arguments if action == "run" else ()):
        print(
            f"Error: The cluster's Python lacks {', '.join(lacking)}. Add `install: true` to the "
            "job, or install them on every node.",
            file=sys.stderr,
        )
        sys.exit(2)
    if action == "run":
        sys.argv[1:] = ["run", JOB_FILE]
        runpy.run_module("distsec")
    else:
        from distsec.jobs.archive import hand_over

        hand_over(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
