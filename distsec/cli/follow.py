"""``assess --follow``: a line of JSON for each window, until it is stopped."""

import json
import signal
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

import typer

import distsec
from distsec.cli.console import exit_status, on_signals, tell, while_read
from distsec.errors import InputError
from distsec.workflows.progress import Progress

ABOVE = 1
"""The exit status for a window above --fail-above."""


class _Notes(Progress):
    def say(self, message: str) -> None:
        tell(message)


def print_windows(options: Mapping[str, Any]) -> None:
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    with (
        exit_status("Interrupted."),
        on_signals(signals, lambda *_: stop.set()),
        closing(distsec.follow(stop=stop, progress=_Notes(), **options)) as windows,
        while_read(),
    ):
        for window in windows:
            try:
                print(json.dumps(window, allow_nan=False), flush=True)
            except OSError as error:
                with suppress(OSError, InputError):  # So that a restart prints the window again.
                    windows.throw(error)
                raise
            if window.get("above"):
                raise typer.Exit(ABOVE)
