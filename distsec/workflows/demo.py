"""``distsec demo``: tune on synthetic flows, then assess a stretch with attack bursts."""

import itertools
from typing import Any

import pyarrow as pa

from distsec.runs.folder import RunFolder
from distsec.storage import Location
from distsec.tables.synthetic import bursty_flows, training_flows
from distsec.tables.write import write_tables
from distsec.workflows.flows.assess import assess
from distsec.workflows.flows.output import require_replaceable, stamp
from distsec.workflows.options import DemoOptions, TuneOptions
from distsec.workflows.progress import Progress
from distsec.workflows.tune.command import run_tune

_FLOWS = "synthetic flows"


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

    training = folder.root / "synthetic-training.csv"
    stretch = folder.root / "synthetic-stretch.csv"
    _write_flows(training_flows(8000, parsed.seed), training)
    _write_flows(bursty_flows(12_000, parsed.seed + 1), stretch)

    def add_assessment(result: dict[str, Any], model: str) -> None:
        result["assessment"] = assess(model, str(stretch), window="5min")

    tuning = TuneOptions.parse(
        data=str(training),
        out=out,
        trials=parsed.trials,
        seed=parsed.seed,
        address=parsed.address,
        overwrite=overwrite,
        synthetic=True,
    )
    return run_tune(tuning, progress or Progress(), add_assessment)


def _write_flows(flows: pa.Table, file: Location) -> None:
    require_replaceable(file, _FLOWS, lambda rows: rows.names == flows.column_names)
    write_tables([flows], file)
    stamp(file, _FLOWS)
