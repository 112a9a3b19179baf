"""``distsec reliability``: how likely a system is to work, and which part to fix first."""

from functools import partial
from typing import Any

import pyarrow as pa

from distsec.dependability.diagram import TooTangled
from distsec.dependability.entry import Entry
from distsec.dependability.evidence import Record
from distsec.dependability.exact import Exact
from distsec.dependability.patterns import rate_patterns, unused_labels
from distsec.dependability.rating import System, rate_by_sampling, rate_exactly
from distsec.dependability.spec_parts import Parts
from distsec.dependability.spec_system import DEEPEST, SystemReader
from distsec.dependability.studies import delay_study, outage_study
from distsec.errors import InputError, OptionError, listing
from distsec.runs.folder import RunFolder, fingerprints
from distsec.storage import Location
from distsec.tables.document import read_document
from distsec.tables.write import write_tables
from distsec.workflows.options import PathLike
from distsec.workflows.progress import Progress
from distsec.workflows.reliability.options import ReliabilityOptions
from distsec.workflows.reliability.patterns import patterns_file, read_patterns
from distsec.workflows.reliability.samples import count_failures

_ASKED = ("system", "patterns", "outage", "delay")
_KEYS = ("name", "components", "structures", "radio", *_ASKED)
_FEWEST_TO_RANK = 100


def reliability(
    spec: PathLike, *, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    """Rate the system, links or mined patterns of a YAML spec.

    Takes the options of ``distsec reliability``, and returns what it prints with ``--json``.
    """
    parsed = ReliabilityOptions.parse(spec=spec, **options)
    folder = RunFolder(parsed.out, "reliability") if parsed.out else None
    if folder:
        folder.check(overwrite=parsed.overwrite)
    result = _rated(parsed, progress or Progress())
    if folder:
        with folder.claimed():
            folder.begin(parsed.model_dump(), fingerprints(result["data"]), fresh=True)
            _write(folder, result)
    return result


def _rated(options: ReliabilityOptions, progress: Progress) -> dict[str, Any]:
    file = Location.of_file(options.spec)
    document = read_document(file, "reliability spec", "system: ...", 4 * DEEPEST + 4)
    if "command" in document:
        raise InputError(f"{file} is a job file, not a spec. Run `distsec submit` on it.")
    spec = Entry(document, "", str(file)).mapping(_KEYS)
    if not spec.keys() & _ASKED:
        raise InputError(f"{file} asks for nothing. It needs one of {listing(_ASKED)}.")
    if options.patterns and "patterns" not in spec:
        raise InputError(f"{file} needs `patterns:`, with a reliability for each vertex label.")
    if "patterns" in spec and not options.patterns:
        raise OptionError("patterns", f"is required, since {file} rates mined patterns.")
    parts = Parts(spec.get("radio"))
    reader = SystemReader(spec, parts)
    system = reader.system(spec["system"]) if "system" in spec else None
    result: dict[str, Any] = {
        "name": spec["name"].name() if "name" in spec else None,
        "data": [options.spec],
        "confidence": options.confidence,
    }
    if "outage" in spec:
        result["outage"] = outage_study(spec["outage"], parts.radio)
    if "delay" in spec:
        result["delay"] = delay_study(spec["delay"], reader.evidence)
    notes = []
    if options.patterns:
        mined = patterns_file(Location.of(options.patterns))
        patterns = read_patterns(mined)
        result["patterns"] = rate_patterns(patterns, spec["patterns"], parts, options.confidence)
        notes += unused_labels(patterns, spec["patterns"])
        result["data"].append(str(mined))
    if not system:
        return result | {"notes": notes}
    rating = _rating(system, options, progress)
    return result | rating | {"notes": notes + reader.notes + _notes(system, rating)}


def _rating(system: System, options: ReliabilityOptions, progress: Progress) -> dict[str, Any]:
    if options.method != "monte-carlo" or not system.parts:
        try:
            return rate_exactly(system, Exact(system.structure), options.confidence)
        except TooTangled:
            if options.method == "exact":
                raise OptionError(
                    "method", "exact cannot do so tangled a system. Leave it out."
                ) from None
    count = partial(count_failures, system.structure, options, progress)
    return rate_by_sampling(system, count, options.samples, options.confidence)


def _notes(system: System, rating: dict[str, Any]) -> list[str]:
    notes, parts = [], zip(system.names, system.parts, strict=True)
    if flawless := [name for name, p in parts if isinstance(p, Record) and not p.failures]:
        notes.append(
            f"No failure is on record for {listing(flawless, 5)}, so the estimate and the ranking "
            "take that as perfect. The lower bound does not."
        )
    if rating.get("ranking_samples", _FEWEST_TO_RANK) < _FEWEST_TO_RANK:
        notes.append(
            f"No component's gain rests on over {rating['ranking_samples']} samples, too few to "
            "rank them by. Raise --samples."
        )
    return notes


def _write(folder: RunFolder, result: dict[str, Any]) -> None:
    from distsec.report import reliability_plots  # Matplotlib is slow to import.
    from distsec.report.pages import reliability_page

    result["report"] = str(folder.report)
    if result.get("components"):
        table = pa.Table.from_pylist(result["components"])
        write_tables([table], folder.draft / "components.csv", mark=True)
    for name, plot in reliability_plots.STUDIES.items():
        if name in result:
            (folder.draft / f"{name}.svg").write_bytes(plot(result[name]).encode())
    folder.finish(result, reliability_page(result))
