"""Runs a command as a user does, and measures its process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[1]


class Run(NamedTuple):
    seconds: float
    own_share: float
    """Of the CPU time of the whole machine."""
    megabytes: float
    result: dict


def busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def run(*arguments, code=ROOT):
    """Run a command as a user does. Its own CPU time is right only if it starts no Ray itself."""
    command = [sys.executable, "-m", "distsec", *map(str, arguments), "--json"]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as said:
        busy = busy_seconds()
        began = time.monotonic()
        process = subprocess.Popen(command, stdout=out, stderr=said, cwd=code)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        said.seek(0)
        if process.returncode:
            sys.exit(said.read().decode())
        out.seek(0)
        share = (usage.ru_utime + usage.ru_stime) / (busy_seconds() - busy)
        return Run(seconds, share, usage.ru_maxrss / 1000, json.load(out))
