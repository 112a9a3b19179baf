"""How a command tells its caller what it is doing."""


class Progress:
    """Ignores all reports. The command line has subclasses that show them."""

    def say(self, message: str) -> None:
        """Report something that is worth keeping on the screen."""

    def stage(self, name: str, detail: str = "") -> None:
        """Report the start of a step. ``detail`` continues its name, and differs between runs."""

    def quiet_stage(self, name: str) -> None:
        """Like ``stage``, in a command that is often too quick to be worth a line."""

    def count(self, unit: str, done: int, total: int | None, best: str = "") -> None:
        """Report how many trials or steps are done, and the best score so far."""
