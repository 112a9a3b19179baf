"""What the journal of ``tune`` holds beside the trials, so that a resumed run is the same run."""

from collections.abc import Callable
from typing import Any

from distsec.commands.tune.prepare import Prepared
from distsec.commands.tune.steering import Steering
from distsec.core.errors import InputError
from distsec.core.runs.journal import Journal
from distsec.core.runs.run import Run
from distsec.core.spelling import spell
from distsec.core.text import quoted_list
from distsec.methods.boosting.selection import Selection

_LAG_PER_WORKER = 2
_MIN_LAG = 4


def record_sample(journal: Journal, prepared: Prepared) -> None:
    """Say in the journal that the data was large enough to be shuffled or sampled."""
    if prepared.is_large and not journal.entries("sample"):
        journal.append("sample", {"share": prepared.sample.share})


def select_once(journal: Journal, select: Callable[[], Selection]) -> Selection:
    """Return the journal's selection of features, after making it if there is none yet."""
    if not journal.entries("features"):
        journal.append("features", select().model_dump(mode="json"))
    return Selection.model_validate(journal.entries("features")[0])


def search_settings(
    journal: Journal, steering: Steering, workers: int
) -> tuple[int, list[dict[str, Any]]]:
    """Return the lag and the starting points with which the journal's search began."""
    if not journal.entries("search"):
        lag = max(_LAG_PER_WORKER * workers, _MIN_LAG)
        journal.append("search", {"lag": lag, "starts": steering.starts, "space": steering.given})
    entry = journal.entries("search")[0]
    return entry["lag"], entry.get("starts", [])  # A search of format 1 had none.


def require_same_search(run: Run, prepared: Prepared) -> None:
    """Refuse to resume with other columns or rows than the journal's trials had.

    Another version of distsec may have chosen others from the same data.
    """
    if not run.is_resuming():
        return
    names = prepared.inputs.names
    journal = run.folder.journal()
    if prepared.is_large and journal.entries("features") and not journal.entries("sample"):
        raise InputError(
            f"Cannot resume {run.folder.root}: an earlier version began it, which split data of "
            f"this size in another way. Start again with {spell('overwrite', True)}."
        )
    for entry in journal.entries("features"):
        weights = Selection.model_validate(entry).weights.get("fused", [])
        earlier = [weight.name for weight in weights]
        if earlier and earlier != names:
            raise InputError(
                f"Cannot resume {run.folder.root}: it began with the columns "
                f"{quoted_list(earlier, 50)}, of which some are now found to leak the class. "
                f"Start again with {spell('overwrite', True)}."
            )


def require_same_space(run: Run, steering: Steering) -> None:
    """Refuse to resume if the file of the search space has been edited."""
    entries = run.folder.journal().entries("search") if run.is_resuming() else []
    if any(entry.get("space", {}) != steering.given for entry in entries):
        raise InputError(
            f"Cannot resume {run.folder.root}: the content of {spell('space')} has changed. "
            f"Restore it, or start again with {spell('overwrite', True)}."
        )
