"""The life of a run in its folder: check, resume or begin, and finish."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from distsec.core.command import Command
from distsec.core.progress import Progress
from distsec.core.runs.config import require_same_run
from distsec.core.runs.folder import RunFolder
from distsec.core.sources import Source
from distsec.core.storage import Location, open_source, refuse_replacing_inputs


@contextmanager
def open_run(command: Command, options: Any) -> Iterator["Run"]:
    """Open the run folder that ``options.out`` names, for the length of a block.

    A folder that the run may not write is refused at once. Nothing is created until the run claims
    the folder, so a refused input leaves no trace. If the block fails, the folder keeps any earlier
    finished run, and what this one needs to resume.

    Args:
        command: The declaration, whose ``files`` say what the run writes.
        options: The parsed options. If ``out`` is None, the run has no folder.

    Yields:
        The run, which the command begins, writes into and finishes.

    Example:
        >>> from distsec.commands.grade import COMMAND
        >>> with open_run(COMMAND, COMMAND.options.parse(out="runs/sites")) as run:
        ...     run.is_resuming()
        False
    """
    with ExitStack() as claims:
        run = Run(command, options, claims)
        if options.out:
            resume = getattr(options, "resume", False)
            run.folder.check(overwrite=options.overwrite, resume=resume)
            run.protect(options.inputs())
        yield run


class Run:
    """One run of a command. ``open_run`` makes it."""

    def __init__(self, command: Command, options: Any, claims: ExitStack) -> None:
        self._command = command
        self._options = options
        self._claims = claims
        self._is_claimed = False
        self.recorded_options: dict[str, Any] = options.model_dump()
        """What ``config.json`` will hold. A command may fill in values that it has worked out."""
        self._find_inputs: Callable[[], list[dict[str, Any]]] = list

    @cached_property
    def folder(self) -> RunFolder:
        """The run's folder. Only a run with ``out`` has one."""
        return RunFolder(self._options.out, self._command.name)

    @property
    def draft(self) -> Location:
        """Where the command writes its results. ``finish`` moves them into place."""
        return self.folder.draft

    def record_inputs(
        self, files: Sequence[Source | str], hashes: Callable[[], Sequence[str]] | None = None
    ) -> None:
        """Hash the input files for ``config.json``, unless ``hashes`` waits for tasks that do.

        A command that can resume begins this before it reads them. A later hash could be that of
        content which the run never saw, and would then let it resume on other rows.
        """
        if not self._options.out:
            return
        known = [] if hashes else [file.sha256() for file in map(open_source, files)]

        cells = getattr(self._options, "folder_cells", {})

        def inputs() -> list[dict[str, Any]]:
            pairs = zip(files, hashes() if hashes else known, strict=True)
            records: list[dict[str, Any]] = [
                {"file": str(file), "sha256": digest} for file, digest in pairs
            ]
            for record in records:
                if of_file := cells.get(record["file"]):
                    record["folder_cells"] = dict(of_file)
            return records

        self._find_inputs = inputs

    def name_inputs(self, files: Sequence[Source | str]) -> None:
        """Record the input files without their hashes."""
        self._find_inputs = lambda: [{"file": str(file)} for file in files]

    def final_path(self, name: str) -> str:
        """Where a file of the draft will be once the run has finished."""
        return str(self.folder.root / name)

    def protect(self, inputs: Sequence[Any]) -> None:
        """Refuse a run that would replace any of these paths, or the model folder in one."""
        places = [Location.of(name) for name in inputs if isinstance(name, str)]
        outputs = self.folder.possible_files()
        refuse_replacing_inputs(self.folder.root, outputs, places)
        refuse_replacing_inputs(self.folder.root, outputs, [place / "model" for place in places])

    def is_resuming(self) -> bool:
        """Whether this continues the run in the folder. Other data or options are refused."""
        recorded = self.folder.recorded() if getattr(self._options, "resume", False) else None
        if not recorded:
            return False
        may_change = self.folder.layout.may_change_on_resume
        require_same_run(
            self.folder.root, recorded, self.recorded_options, self._find_inputs(), may_change
        )
        return True

    def finished_result(self, progress: Progress) -> Any:
        """The stored result, if the run to resume has finished already. Otherwise None."""
        if not (self.is_resuming() and self.folder.finished):
            return None
        progress.say(f"{self.folder.root} is finished already, and stays as it is.")
        return self.folder.metrics()

    def claim(self) -> None:
        """Create the folder and keep other runs out of it until the block ends."""
        if not self._is_claimed:
            self._claims.enter_context(self.folder.claimed())
            self._is_claimed = True

    def begin(self, *, fresh: bool | None = None, confidential: bool = False) -> None:
        """Claim the folder and record the options and inputs.

        Args:
            fresh: Whether to discard an unfinished run. By default, unless this one resumes it.
            confidential: Whether this is a private run, of which only one folder may be shared.
        """
        self.claim()
        if fresh is None:
            fresh = not self.is_resuming()
        self.folder.begin(
            self.recorded_options, self._find_inputs(), fresh=fresh, confidential=confidential
        )

    def finish(self, result: Mapping[str, Any]) -> None:
        """Write the result and its report, and put the run in the place of any earlier one.

        The result gains the path of its ``report``, and a note if files had to be moved aside.
        """
        assert isinstance(result, dict)
        result["report"] = str(self.folder.report)
        self.folder.finish(result, self._command.function(self._command.report)(result))
