"""How a workflow tells its caller what it is doing."""


class Progress:
    """Silent. The CLI overrides these."""

    def say(self, message: str) -> None:
        """A line worth keeping on the screen."""

    def stage(self, name: str) -> None:
        """A new step of unknown length."""

    def trials(self, done: int, total: int | None, best: str) -> None:
        """The search has moved on."""
