"""What the Jobs API starts on the head: ``run EXTRA...`` or ``offer JOB ARCHIVE``.

Until the libraries are known to be there, this imports none of them.
"""

import os
import runpy
import shlex
import sys

from distsec.core.requirements import unmet

JOB_FILE = "job.yaml"
_PYTHON = "DISTSEC_PYTHON"


def command(*arguments: str) -> str:
    """The shell command that runs this module with the Python of the Ray workers."""
    return f'exec "${{{_PYTHON}:-python}}" -m distsec.jobs.entry {shlex.join(arguments)}'


def export_python_path() -> None:
    """Name this Python for the job, since the ``python`` on its PATH may be another.

    This runs in the Ray worker that starts the job.
    """
    os.environ[_PYTHON] = sys.executable


def main(action: str, *arguments: str) -> None:
    """Check the libraries, and then run the job or offer its results."""
    if missing := unmet(arguments if action == "run" else ()):
        print(
            f"Error: The cluster's Python lacks {', '.join(missing)}. Add `install: true` to the "
            "job, or install them on every node.",
            file=sys.stderr,
        )
        sys.exit(2)
    if action == "run":
        from distsec.jobs.records import require_submission_id

        require_submission_id()
        sys.argv[1:] = ["run", JOB_FILE]
        runpy.run_module("distsec")
    else:
        from distsec.jobs.archive import offer_archive

        offer_archive(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
