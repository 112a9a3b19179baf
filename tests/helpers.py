import ipaddress
import json
import subprocess
import sys
import time

import numpy as np
import psutil
from typer.testing import CliRunner

from distsec.boosting.rows import Rows
from distsec.cli import app

DISTSEC = [sys.executable, "-m", "distsec"]
CLASSES = "Normal,Reconnaissance,Fuzzers,DoS,Exploits,Backdoor"
"""Of the synthetic flows."""


def cli(*arguments):
    """Run a command in this process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def cli_json(*arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*arguments):
    """The one-line message of a command that must exit with 2."""
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, ""), result.output
    message = result.stderr.splitlines()[-1]
    assert message.startswith("Error: ")
    return message


def start(*arguments, **options):
    """Run a command as its own process group."""
    return subprocess.Popen(
        [*DISTSEC, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def still_running(processes):
    alive = []
    for process in processes:
        try:
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
        except psutil.NoSuchProcess:
            pass
    return alive


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def rows_of(x, y, categories=None):
    """Unit-weight rows dealt into four folds."""
    categories = categories or [0] * x.shape[1]
    return Rows(x, y, np.ones(len(y)), np.arange(len(y)) % 4, categories, int(y.max()) + 1)


class SerialTasks:
    """Runs each task at once, so that the mathematics is tested without Ray."""

    cpus = 1

    def share(self, value):
        return value

    def submit(self, function, *arguments):
        return function(*arguments)

    def gather(self, handles):
        return list(handles)
