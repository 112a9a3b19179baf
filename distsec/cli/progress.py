"""Shows a workflow's progress on stderr: a live bar on a terminal, plain lines elsewhere."""

from collections.abc import Callable, Mapping
from typing import Any

import rich.progress

from distsec.cli.console import console, printable
from distsec.workflows.progress import Progress


def with_progress(work: Callable[..., Mapping[str, Any]]) -> Callable[..., Mapping[str, Any]]:
    def shown(**options: Any) -> Mapping[str, Any]:
        screen = console(stderr=True)
        if not screen.is_terminal:
            return work(progress=_Lines(), **options)
        with rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(20),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.fields[best]}", markup=False),
            console=screen,
            transient=True,
            refresh_per_second=4,
        ) as bar:
            return work(progress=_Bar(bar), **options)

    return shown


def _count(unit: str, done: int, total: int | None) -> str:
    return f"{unit} {done}/{total}" if total else f"{unit} {done}"


class _Lines(Progress):
    def __init__(self) -> None:
        self._screen, self._shown = console(stderr=True), ("", 0)

    def say(self, message: str) -> None:
        self._screen.print(printable(message), soft_wrap=True)

    def stage(self, name: str) -> None:
        self.say(f"{name}...")

    def count(self, unit: str, done: int, total: int | None, best: str = "") -> None:
        tenth = 10 * done // total if total else done // 10
        if done and (best, tenth) != self._shown:
            self.say(f"{_count(unit, done, total)}  {best}".rstrip())
        self._shown = best, tenth


class _Bar(Progress):
    def __init__(self, bar: rich.progress.Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("", total=None, best="")

    def say(self, message: str) -> None:
        self._bar.console.print(printable(message))

    def stage(self, name: str) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(name, total=None, best="")

    def count(self, unit: str, done: int, total: int | None, best: str = "") -> None:
        text = _count(unit, done, total)
        self._bar.update(self._task, description=text, completed=done, total=total, best=best)
