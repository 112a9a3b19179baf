"""``distsec demo``: tune on synthetic flows, then assess a stretch with attack bursts."""

import itertools
from typing import Any

from distsec.report.pages import tune_page
from distsec.runs.folder import RunFolder
from distsec.storage import Location
from distsec.tables.synthetic import bursty_flows, training_flows
from distsec.tables.write import write_tables
from distsec.workflows.flows.assess import assess
from distsec.workflows.options import DemoOptions
from distsec.workflows.progress import Progress
from distsec.workflows.tune.command import tune


def demo(*, progress: Progress | None = None, **options: Any) -> dict[str, Any]:
    """Takes the options of ``distsec demo``; returns what ``tune`` does, and ``assessment``."""
    parsed = DemoOptions.parse(**options)
    names = itertools.chain(["distsec-demo"], (f"distsec-demo-{n}" for n in itertools.count(2)))
    out = parsed.out or next(name for name in names if not Location.of(name).exists())
    folder = RunFolder(out, "tune")
    # An interrupted demo is not worth resuming; anyone else's unfinished run is.
    ours = folder.recorded().get("options", {}).get("synthetic", False)
    overwrite = parsed.overwrite or (ours and not folder.finished)
    folder.check(overwrite=overwrite)

    training, stretch = (
        folder.root / "synthetic-training.csv",
        folder.root / "synthetic-stretch.csv",
    )
    write_tables([training_flows(8000, parsed.seed)], training)
    write_tables([bursty_flows(12_000, parsed.seed + 1)], stretch)
    result = tune(
        str(training),
        out=out,
        trials=parsed.trials,
        seed=parsed.seed,
        address=parsed.address,
        overwrite=overwrite,
        synthetic=True,
        progress=progress,
    )
    result["assessment"] = assess(out, str(stretch), window="5min")
    folder.finish(result, tune_page(result))
    return result
