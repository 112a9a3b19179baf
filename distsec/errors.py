"""The errors that mean "the input needs mending"."""

from collections.abc import Iterable


class InputError(ValueError):
    """A user's mistake. The message names the cause and the mend; the CLI exits with 2."""


class OptionError(InputError):
    """A wrong option. A job file names it by its key and line."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(option, problem)
        self.option, self.problem = option, problem

    def __str__(self) -> str:
        return f"--{self.option.replace('_', '-')} {self.problem}"


class TooLarge(InputError):
    """Input past a stated limit."""


def listing(names: Iterable[object], most: int = 10) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
