"""Step 3 of DPFS-BM: the patterns that could be released next, and their supports."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from distsec.graphs.canonical import canonical
from distsec.graphs.database import Graphs
from distsec.graphs.embeddings import embeddings, extensions
from distsec.graphs.index import index_of
from distsec.graphs.pattern import Pattern
from distsec.graphs.seeds import Seeds

MOST_EMBEDDINGS = 10_000
"""Of a pattern in one graph. With this bound no graph can exhaust memory, and so fail a run."""
_GRAPHS_AT_ONCE = 256
Extension = tuple[int, int, int, int]


class Candidates:
    """Each is a seed, or a released pattern and one more edge of a seed's kind.

    Which they are, and their order, never depend on the graphs. A graph adds 0 or 1 to each
    support, and which it adds depends only on that graph and on what has been released.
    """

    def __init__(self, graphs: Graphs, seeds: Seeds, max_vertices: int) -> None:
        self._index, self._count = index_of(graphs.with_kinds(seeds.kinds)), graphs.count
        self._hub, self._max_vertices = graphs.alphabet.hub_code, max_vertices
        self._multiplicity = seeds.multiplicity
        self._steps: defaultdict[int, list[tuple[int | None, int]]] = defaultdict(list)
        for one, another, label in map(graphs.alphabet.parts, seeds.kinds.tolist()):
            self._steps[one].append((another, label))
            if another is not None and another != one:
                self._steps[another].append((one, label))
        self._met: set[Pattern] = set()

    def first(self) -> dict[Pattern, int]:
        labels = sorted(self._steps) if self._hub is None else [self._hub]
        return {p: n for label in labels for p, n in self.after(Pattern((label,))).items()}

    def after(self, released: Pattern) -> dict[Pattern, int]:
        """Those that were not candidates before, with their true supports."""
        new = {}
        for extension in self._extensions(released):
            if (pattern := canonical(released.grown(*extension))) not in self._met:
                self._met.add(pattern)
                new[pattern] = extension
        supports = self._supports(released) if new else Counter()
        return {pattern: supports[extension] for pattern, extension in new.items()}

    def _extensions(self, pattern: Pattern) -> Iterator[Extension]:
        size = len(pattern.vertices)
        joined = Counter((max(edge[:2]), min(edge[:2])) for edge in pattern.edges)
        for one, own in enumerate(pattern.vertices):
            for label, edge_label in self._steps[own]:
                earlier = [i for i in range(one) if pattern.vertices[i] == label]
                for another in [one] if label is None else earlier:
                    if joined[one, another] < self._multiplicity:
                        yield one, another, edge_label, pattern.vertices[another]
                if label is not None and label != self._hub and size < self._max_vertices:
                    yield one, size, edge_label, label

    def _supports(self, pattern: Pattern) -> Counter[Extension]:
        supports: Counter[Extension] = Counter()
        labels, edges = pattern.arrays()
        for low in range(0, self._count, _GRAPHS_AT_ONCE):
            some = range(low, min(low + _GRAPHS_AT_ONCE, self._count))
            rows = embeddings(self._index, pattern, some, MOST_EMBEDDINGS)
            found = extensions(self._index, rows, labels, edges, 1, self._max_vertices, False)
            for one, another, edge_label, label, support in found.tolist():
                supports[one, another, edge_label, label] += support
        return supports
