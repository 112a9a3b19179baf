"""The errors that mean "the input needs mending"."""

import difflib
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """A user's mistake. The message names the cause and the mend; the CLI exits with 2."""


class OptionError(InputError):
    """A wrong option. A job file names it by its key and line."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(option, problem)
        self.option, self.problem = option, problem

    def __str__(self) -> str:
        return f"--{self.option.replace('_', '-')} {self.problem}"


class WholeFileError(InputError):
    """A fault of a file as a whole, which skipping some of its lines would not fix."""


class TooLarge(InputError):
    """Input past a stated limit."""


def listing(names: Iterable[object], most: int = 10) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def guess(word: str, known: Collection[str]) -> str:
    return "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(word, known, 1))


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'s' * (number != 1)}"


def last_line(error: object) -> str:
    return str(error).strip().rpartition("\n")[2]
