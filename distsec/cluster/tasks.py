"""How a method runs plain functions in parallel, without importing Ray."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol


class Tasks(Protocol):
    """A handle passed as an argument arrives as its value."""

    cpus: int
    """CPUs reserved for each task."""

    def share(self, value: Any) -> Any: ...
    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any: ...
    def gather(self, handles: Sequence[Any]) -> list[Any]: ...
    def first_done(self, handles: list[Any]) -> Any: ...
    def cancel(self, handles: Sequence[Any]) -> None: ...
