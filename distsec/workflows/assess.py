"""``distsec assess``: the security situation of a stream of flows, window by window."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from distsec.errors import TooLarge
from distsec.runs.folder import RunFolder, fingerprints
from distsec.situation.scale import LEVELS, Scale
from distsec.situation.windows import Tally, Window, assess_windows
from distsec.tables.batch import Batch
from distsec.tables.read import read_batches
from distsec.tables.values import words
from distsec.tables.write import write_tables
from distsec.workflows.judging import chosen_scale, clock, source_column, time_column
from distsec.workflows.load import load
from distsec.workflows.options import AssessOptions, PathLike
from distsec.workflows.scoring import Scoring
from distsec.workflows.situation_model import SituationModel

TOP_GROUPS = 20


def assess(model: PathLike, data: PathLike | Sequence[PathLike], **options: Any) -> dict[str, Any]:
    """Each window's situation value, interval, level, threat load and class shares.

    Takes the options of ``distsec assess``, and returns what it prints with ``--json``.
    """
    parsed = AssessOptions.parse(model=model, data=data, **options)
    loaded, read = load(parsed.model, "situation"), partial(read_batches, parsed.data)
    folder = RunFolder(parsed.out, "assess") if parsed.out else None
    if folder:
        folder.check(overwrite=parsed.overwrite)
    with threadpool_limits(1):  # As in an endpoint: BLAS rounds by its number of threads.
        result = assess_rows(loaded, parsed, read)
    if folder is None:
        return result
    from distsec.report.pages import assess_page  # Matplotlib is slow to import.

    result["report"] = str(folder.report)
    with folder.claimed():
        folder.begin(parsed.model_dump(), fingerprints(parsed.data), fresh=True)
        write_tables([_flat(result["windows"])], folder.root / "windows.csv")
        folder.finish(result, assess_page(result))
    return result


def timeline(
    model: SituationModel, scale: Scale, counts: pd.DataFrame, window: Window
) -> dict[str, Any]:
    """The windows of a tally, with all that is needed to read them."""
    return {
        "rows": int(counts["flows"].sum()),
        "window": str(window),
        "window_size": window.size,
        "synthetic": model.manifest.synthetic,
        "benign": scale.benign,
        "impacts": dict(zip(model.classes, scale.impacts(model.classes).tolist(), strict=True)),
        "levels": dict(zip(LEVELS, (1.0, *scale.cuts), strict=True)),
        "windows": assess_windows(counts, window, model.classes, model.estimator, scale),
    }


def assess_rows(
    model: SituationModel,
    options: AssessOptions,
    read: Callable[[], Iterator[Batch]],
    most_windows: int | None = None,
) -> dict[str, Any]:
    """``read`` gives the flows, from the start each time that it is called."""
    scale = chosen_scale(options, model.classes, model.scale)
    scale.impacts(model.classes)  # Ask for the benign class before reading, not after.
    window = Window.parse(options.window) if options.window else None
    batches = read()
    first = next(batches)
    window = window or Window.parse("5min" if time_column(options, first) else "1000")
    times = clock(options, first, read, f"--window {window}") if window.timed else None
    by = options.by and first.resolve(options.by, "--by")
    source = source_column(options, first)

    tally, scoring = Tally(), Scoring(model)
    for batch in chain([first], batches):
        places = times(batch) if times else np.arange(len(batch)) + scoring.rows
        tally.add(
            window.of(places),
            model.estimator.cells_of(scoring.score(batch).probabilities),
            group=words(batch, by).rows() if by else None,
            source=words(batch, source).rows() if source else None,
        )
    counts = tally.counts()
    if most_windows and counts.groupby(["window", "group"]).ngroups > most_windows:
        raise TooLarge(f"That makes over {most_windows:,} windows. Choose a longer --window.")
    result = timeline(model, scale, counts, window)
    notes = scoring.notes() + scale.notes(model.classes) + counting_notes(model)
    time = times.name if times else None
    if time and not options.time and result["windows"][0]["start"] < "1990":
        notes.append(
            f"{time!r} was read as a time since 1970, and begins before 1990. If it is not when "
            "flows began, pass --time COL or --window 1000."
        )
    result |= {"data": options.data, "time": time, "source": source, "notes": notes}
    if by:
        split = assess_windows(counts, window, model.classes, model.estimator, scale, grouped=True)
        result |= {"by": by, "overall": result["windows"], "windows": split}
        result["groups"] = _top_groups(split)
    return result


def counting_notes(model: SituationModel) -> list[str]:
    """What a model that holds no measure of its own errors cannot give."""
    if model.calibration:
        return []
    counts = "So windows have no intervals, and shares are plain counts of predicted classes"
    if not model.manifest.privacy:
        return [f"This model had too few validation rows to measure its errors. {counts}."]
    return [
        f"A private model holds no measure of its own errors. {counts}, which understate attacks "
        "that it misses. Nor can it tell when values are missing more often than in training."
    ]


def _top_groups(windows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    groups = pd.DataFrame(windows).groupby("by", as_index=False)
    totals = groups.agg(
        flows=("flows", "sum"), threat_load=("threat_load", "sum"), peak=("situation", "max")
    )
    totals["situation"] = 1 + totals["threat_load"] / totals["flows"]
    return totals.nlargest(TOP_GROUPS, "threat_load").to_dict("records")


def _flat(windows: list[dict[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                **{key: value for key, value in window.items() if key != "shares"},
                "top_sources": " ".join(entry["source"] for entry in window["top_sources"]),
                **{f"share_{name}": share for name, share in window["shares"].items()},
            }
            for window in windows
        ]
    )
