"""``distsec tune``: from labelled flows to a tested situation model."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from distsec.commands.tune.options import TuneOptions
from distsec.core.extras import require_extra
from distsec.core.progress import Progress
from distsec.core.spelling import spell

if TYPE_CHECKING:
    from distsec.commands.tune.result import TuneResult


def run(
    options: TuneOptions,
    progress: Progress,
    extend: Callable[["TuneResult", str], "TuneResult"] = lambda result, model: result,
) -> "TuneResult":
    """Tune a model, test it once, and write the run folder.

    ``extend`` takes the result and the new model's folder, and returns the result to be written.
    """
    began = time.monotonic()
    if options.searcher == "tpe":
        require_extra("tpe", spell("searcher", "tpe"))
    # Imported once the clock runs, since a limit on the time covers this too.
    from distsec.commands.tune.stages import run_stages
    from distsec.tracking.tracked import tracked

    return tracked(options, progress, lambda: run_stages(options, progress, extend, began))
