"""``distsec mine``: the frequent patterns of a graph database or of hosts' flows."""

from collections.abc import Sequence
from typing import Any

from distsec.errors import InputError
from distsec.graphs.gspan_text import gspan_text
from distsec.runs.folder import RunFolder, fingerprints
from distsec.workflows.mine.input import Given, read_given
from distsec.workflows.mine.options import MineOptions
from distsec.workflows.options import PathLike
from distsec.workflows.progress import Progress


def mine(
    data: PathLike | Sequence[PathLike], *, progress: Progress | None = None, **options: Any
) -> dict[str, Any]:
    """Find frequent patterns, privately unless ``exact``, and write a run folder to any ``out``.

    Takes the options of ``distsec mine``, and returns what it prints with ``--json``.
    """
    parsed, progress = MineOptions.parse(data=data, **options), progress or Progress()
    folder = RunFolder(parsed.out, "mine") if parsed.out else None
    if folder:
        folder.check(overwrite=parsed.overwrite)
    progress.stage("Reading")
    given = read_given(parsed)
    if not folder:
        return _result(_patterns(given, parsed, progress), given, parsed)
    _spare_inputs(folder, given)
    with folder.claimed():
        return _write(folder, _patterns(given, parsed, progress), given, parsed)


def _patterns(given: Given, options: MineOptions, progress: Progress) -> dict[str, Any]:
    """Numba and OpenDP load only here, after all refusals."""
    progress.stage("Mining")
    question = options.question(of_flows=given.of_flows)
    if options.exact:
        from distsec.workflows.mine.exact import mine_exactly

        return mine_exactly(given, question, options.address, progress)
    from distsec.graphs.budget import Budget
    from distsec.graphs.private import mine_privately
    from distsec.workflows.mine.release import describe_release

    release = mine_privately(given.graphs, question, Budget(options.epsilon), given.alphabet)
    return describe_release(release, question, options.epsilon, public_labels=bool(given.alphabet))


def _result(mined: dict[str, Any], given: Given, options: MineOptions) -> dict[str, Any]:
    return mined | {
        "confidential": True,
        "data": options.data,
        "notes": mined["notes"] + given.notes,
    }


def _spare_inputs(folder: RunFolder, given: Given) -> None:
    own = {file.path for file in folder.files().values()}
    for file in given.files:
        if file.path in own:
            raise InputError(f"--out {folder.root} would replace {file}. Name another folder.")


def _write(
    folder: RunFolder, mined: dict[str, Any], given: Given, options: MineOptions
) -> dict[str, Any]:
    from distsec.report.pages import mine_page  # Matplotlib is slow to import.

    result = _result(mined, given, options) | {"report": str(folder.report)}
    text, resolved = gspan_text(mined["patterns"]).encode(), options.model_dump()
    resolved |= {name: result[name] for name in ("epsilon", "max_vertices")}
    inputs = fingerprints(list(map(str, given.files)))
    folder.begin(resolved, inputs, fresh=True, confidential=options.is_private)
    if options.exact:
        (folder.draft / "patterns.txt").write_bytes(text)
    else:
        release = folder.draft / folder.shareable.name
        (release / "patterns.json").write_json(mined)
        (release / "patterns.txt").write_bytes(text)
        (release / "patterns.html").write_bytes(mine_page(mined).encode())
        result["release"] = str(folder.shareable)
    folder.finish(result, mine_page(result))
    return result
