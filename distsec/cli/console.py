"""The contract that every command keeps: results on stdout, all else on stderr, exit statuses."""

import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from distsec.errors import InputError

Result = Mapping[str, Any]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def run(
    work: Callable[..., Result],
    show: Callable[[Result], None],
    options: Mapping[str, Any],
    interrupted: str = "Interrupted.",
) -> Result:
    """Call a workflow with a command's options, and print its result."""
    arguments = dict(options)
    as_json = arguments.pop("json")
    with exit_status(interrupted), _stdout_to_stderr(), _stoppable():
        result = work(**arguments)
    _print(result, show, as_json)
    return result


def run_until_stopped(
    work: Callable[..., AbstractContextManager[Result]],
    show: Callable[[Result], None],
    options: Mapping[str, Any],
    wait: bool,
) -> None:
    """Start a service and print its result. Being stopped after that is a normal end."""
    arguments = dict(options)
    as_json = arguments.pop("json")
    with exit_status("Interrupted."), _stoppable(), ExitStack() as service:
        with _stdout_to_stderr():
            result = service.enter_context(work(**arguments))
        with suppress(KeyboardInterrupt):
            _print(result, show, as_json)
            while wait:
                time.sleep(1)
        with _stdout_to_stderr():
            service.close()


def tell(text: str) -> None:
    """A message that cannot be written, as on a full disk, changes no exit status."""
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Or Python would try to flush the stream again at exit, and change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def exit_status(interrupted: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        tell(f"Error: {error}")
        raise typer.Exit(2) from None
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        tell(f"Error: {error.strerror or error}{where}.")
        raise typer.Exit(2) from None
    except KeyboardInterrupt as interrupt:
        tell(str(interrupt) or interrupted)
        raise typer.Exit(130) from None


def _print(result: Result, show: Callable[[Result], None], as_json: bool) -> None:
    from distsec.storage import to_json

    with while_read():
        if as_json:
            sys.stdout.buffer.write(to_json(result).encode() + b"\n")
        else:
            show(result)
            show_notes(result)


@contextmanager
def while_read() -> Iterator[None]:
    """A reader that has had enough, as ``head`` does, ends the block and changes no exit status."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        _discard(sys.stdout)
    except OSError as error:
        _discard(sys.stdout)
        tell(f"Error: Cannot write the output: {error.strerror}.")
        raise typer.Exit(2) from None


def show_notes(result: Result) -> None:
    for note in result["notes"]:
        say(f"Note: {note}")
    if "report" in result:
        say(f"Report: {result['report']}")


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which means an alarm here."""
        self.quiet = True


def console(*, stderr: bool = False) -> Console:
    """Prints text as it is, and folds it only for a terminal."""
    wide = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=wide)


def say(text: str) -> None:
    console().print(printable(text), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text: Iterable[int] = (0,)) -> None:
    """Print a table. The columns in ``text`` align left, and the others right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(header):
        grid.add_column(printable(name), justify="left" if i in text else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    console().print(grid, "")


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Whatever a library prints, in Python or in C, stays out of the result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def on_signals(numbers: Iterable[int], react: Callable[..., Any]) -> Iterator[None]:
    before = {number: signal.getsignal(number) for number in numbers}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, react)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _stoppable() -> AbstractContextManager[None]:
    """SIGTERM and a closed terminal unwind like Ctrl-C, so that nothing is left behind."""
    return on_signals((signal.SIGTERM, signal.SIGHUP), signal.default_int_handler)
