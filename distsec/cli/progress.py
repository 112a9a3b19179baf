"""Shows a command's progress on stderr: a live bar on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from distsec.core.progress import Progress
from distsec.core.terminal import console, printable, tell


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """The kind of progress display that suits stderr."""
    if not sys.stderr.isatty():
        yield PlainProgress()
        return
    progress = _BarProgress()
    try:
        yield progress
    finally:
        progress.close()


def _counter(unit: str, done: int, total: int | None) -> str:
    return f"{unit} {done}/{total}" if total else f"{unit} {done}"


class PlainProgress(Progress):
    """Prints a line for each stage, each tenth of the work, and each new best score."""

    def __init__(self) -> None:
        self._last_shown = ("", 0)

    def say(self, message: str) -> None:
        tell(message)

    def stage(self, name: str, detail: str = "") -> None:
        tell(f"{name} {detail}".rstrip() + "...")

    def count(self, unit: str, done: int, total: int | None, best: str = "") -> None:
        tenth = 10 * done // total if total else done // 10
        if done and (best, tenth) != self._last_shown:
            tell(f"{_counter(unit, done, total)}  {best}".rstrip())
        self._last_shown = (best, tenth)


class _BarProgress(Progress):
    """A bar that appears with the first stage, and disappears at the end."""

    def __init__(self) -> None:
        import rich.progress

        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(20),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.fields[best]}", markup=False),
            console=console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", total=None, best="")

    def say(self, message: str) -> None:
        self._bar.console.print(printable(message))

    def stage(self, name: str, detail: str = "") -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(f"{name} {detail}".rstrip(), total=None, best="")
        self._bar.start()

    def count(self, unit: str, done: int, total: int | None, best: str = "") -> None:
        text = _counter(unit, done, total)
        self._bar.update(self._task, description=text, completed=done, total=total, best=best)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
