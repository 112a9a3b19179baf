"""Runs ``distsec tune`` as a user does, watching the CPU time and memory of all its processes."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil


def watched_tune(data, out, seed, *options):
    """The command's result, and how it used the machine."""
    command = [sys.executable, "-m", "distsec", "tune", data, "--out", out, "--seed", seed]
    process = subprocess.Popen(
        [*map(str, [*command, *options]), "--overwrite", "--json"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    began = time.monotonic()
    root = psutil.Process(process.pid)
    cpu = {}
    marks = {}
    lines = []
    peak = 0

    def family():
        with suppress(psutil.NoSuchProcess):
            return [root, *root.children(recursive=True)]
        return []

    def cpu_seconds():
        for member in family():
            with suppress(psutil.NoSuchProcess):
                cpu[member.pid] = sum(member.cpu_times()[:2])
        return sum(list(cpu.values()))

    def follow_stages():
        for line in process.stderr:
            lines.append(line)
            if line.startswith(("Searching", "Fitting")):
                marks[line[0]] = time.monotonic(), cpu_seconds()

    follower = threading.Thread(target=follow_stages)
    follower.start()
    while process.poll() is None:
        cpu_seconds()
        # Proportional set size counts a page that processes share once.
        memory = 0
        for member in family():
            with suppress(psutil.NoSuchProcess):
                memory += member.memory_full_info().pss
        peak = max(peak, memory)
        time.sleep(1)
    follower.join()
    if process.returncode:
        sys.exit("".join(lines))
    result = json.loads((out / "metrics.json").read_text())
    (start, cpu_before) = marks["S"]
    (end, cpu_after) = marks["F"]
    core_seconds = (end - start) * len(psutil.Process().cpu_affinity())
    return result, {
        "seconds": time.monotonic() - began,
        "search_seconds": end - start,
        "busy": (cpu_after - cpu_before) / core_seconds,
        "fitting": sum(trial["seconds"] for trial in result["history"]) / core_seconds,
        "peak_gb": peak / 1e9,
    }
