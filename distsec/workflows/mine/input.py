"""What ``mine`` is given: graph files or flows, and perhaps a public alphabet."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from distsec.errors import InputError, OptionError, TooLarge, listing
from distsec.graphs.alphabet import OTHER, Alphabet
from distsec.graphs.database import Graphs, recoded
from distsec.graphs.gspan_text import is_gspan, read_gspan
from distsec.graphs.label_list import read_labels
from distsec.graphs.lines import blocks
from distsec.graphs.question import MAX_KINDS
from distsec.graphs.tudataset import find_parts, other_files, read_tudataset
from distsec.storage import Location, expand
from distsec.tables.folders import flow_files
from distsec.tables.read import PARQUET, Reading, explained
from distsec.workflows.mine.flows import read_hosts
from distsec.workflows.mine.options import FOR_FLOWS, MineOptions


@dataclass(frozen=True)
class Given:
    graphs: Graphs
    alphabet: Alphabet | None
    """If there is a public one."""
    files: list[Location]
    notes: list[str] = field(default_factory=list)
    """Confidential."""

    @property
    def of_flows(self) -> bool:
        return self.graphs.alphabet.hub is not None


def read_given(options: MineOptions) -> Given:
    readers: dict[str, Callable[[], Graphs]] = {}
    graph_files, flows, passed_over = list[Location](), dict[str, Location](), []
    for uri in expand(options.data):  # A file that is named twice counts once.
        if parts := find_parts(Location.of(uri)):
            readers[parts["a"].path] = partial(read_tudataset, parts, private=options.is_private)
            graph_files += parts.values()
            passed_over += other_files(Location.of(uri), parts)
            continue
        found = flow_files([uri], private=options.is_private)
        passed_over += found.passed_over
        for file in map(Location.of_file, found.files):
            if _holds_gspan(file):
                readers[file.path] = partial(read_gspan, file, private=options.is_private)
                graph_files.append(file)
            else:
                flows[file.path] = file
    if readers and (tables := [file for file in flows.values() if file.size()]):
        raise InputError(f"{graph_files[0]} holds graphs, and {tables[0]} does not. Give one kind.")
    if readers:
        unique = {file.path: file for file in graph_files}
        given = _graphs(list(readers.values()), list(unique.values()), options)
        if others := [name for name in passed_over if Location.of(name).path not in unique]:
            given.notes.append(f"Passed over {listing(others)}. Name any that hold graphs.")
        return given
    # Bytes play no part, and so neither do link headers.
    reading = Reading(files := list(flows.values()), 0, passed_over)
    graphs, notes = read_hosts(reading, options)
    return Given(graphs, graphs.alphabet, files, notes)


def _holds_gspan(file: Location) -> bool:
    with explained(str(file)), file.open_file() as raw:
        if raw.read(4) in (PARQUET, b""):
            return False
    with closing(blocks(file)) as read:
        return is_gspan(next(read).text)


def _graphs(
    readers: list[Callable[[], Graphs]], files: list[Location], options: MineOptions
) -> Given:
    for name in FOR_FLOWS:
        if getattr(options, name):
            raise OptionError(name, f"is for flows, and {files[0]} holds graphs. Leave it out.")
    alphabet = _alphabet(options) if options.labels else None
    graphs = Graphs.joined([read() for read in readers])
    if not graphs.count:
        raise InputError(f"There are no graphs in {listing(options.data)}: the database is empty.")
    notes = _on_both_ways(graphs) + (_on_unlisted(graphs, alphabet) if alphabet else [])
    labels = [Location.of(options.labels)] if options.labels else []
    return Given(graphs, alphabet, files + labels, notes)


def _alphabet(options: MineOptions) -> Alphabet:
    alphabet = Alphabet.with_other(*read_labels(Location.of_file(str(options.labels))))
    if options.is_private and alphabet.kind_count > MAX_KINDS:
        raise TooLarge(
            f"The labels in {options.labels} make {alphabet.kind_count:,} kinds of edge; the limit "
            f"is {MAX_KINDS:,}. Begin each line with v or e, or list only the common labels."
        )
    return alphabet


def _on_unlisted(graphs: Graphs, public: Alphabet) -> list[str]:
    notes = []
    for side, own, known in (
        ("vertex", graphs.alphabet.vertices, public.vertices),
        ("edge", graphs.alphabet.edges, public.edges),
    ):
        codes = recoded(own, known, any_case=True)
        if lost := [
            name for name, code in zip(own, codes, strict=True) if known[code] == OTHER != name
        ]:
            notes.append(
                f"--labels lacks some {side} labels, which count as `other`: {listing(lost)}."
            )
    return notes


def _on_both_ways(graphs: Graphs) -> list[str]:
    one, another, _ = graphs.edges.T.astype(np.int64)
    there, back = (np.sort((a << 32 | b)[a < b]) for a, b in ((one, another), (another, one)))
    if not (len(there) and np.array_equal(there, back)):
        return []
    return ["Every edge is listed in both directions, and so counts as two parallel edges."]
