"""How a workflow tells its caller what it is doing."""


class Progress:
    """Silent. The CLI overrides these."""

    def say(self, message: str) -> None:
        """A line worth keeping on the screen."""

    def stage(self, name: str) -> None:
        """A new step of unknown length."""

    def count(self, unit: str, done: int, total: int | None, best: str = "") -> None:
        """Trials or steps have moved on."""
