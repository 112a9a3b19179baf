"""The options of ``mine``."""

from typing import Annotated, Any, Self

from pydantic import Field

from distsec.errors import InputError, OptionError
from distsec.graphs import question as limits
from distsec.graphs.question import Question
from distsec.tables.times import DateOrder
from distsec.workflows.option_types import Count, Networks, Support, Uri, Uris
from distsec.workflows.options import Options

FOR_FLOWS = (
    *("source", "destination", "protocol", "port", "source_port"),
    *("time", "date_order", "two_way", "internal"),
)
_EXACT_PATTERNS = 100_000
_STAR_VERTICES, _PRIVATE_VERTICES = 5, 20


class MineOptions(Options):
    data: Uris
    top: Count | None = None
    min_support: Support = None
    epsilon: Annotated[float, Field(ge=1e-3, le=1e9)] = 1.0
    exact: bool = False
    labels: Uri | None = None
    max_vertices: Annotated[int, Field(ge=2, le=limits.MAX_VERTICES)] | None = None
    max_patterns: Count | None = None
    source: str | None = None
    destination: str | None = None
    protocol: str | None = None
    port: str | None = None
    source_port: str | None = None
    time: str | None = None
    date_order: DateOrder | None = None
    two_way: bool = False
    internal: Networks = []
    address: str | None = None
    out: Uri | None = None
    overwrite: bool = False

    @property
    def is_private(self) -> bool:
        return not self.exact

    @property
    def pattern_limit(self) -> int:
        return self.max_patterns or (_EXACT_PATTERNS if self.exact else limits.MAX_PRIVATE_PATTERNS)

    @classmethod
    def validated(cls, **options: Any) -> Self:
        parsed = super().validated(**options)
        if (parsed.top is None) == (parsed.min_support is None):
            raise InputError("Pass either --top K or --min-support N.")
        if parsed.exact and options.get("epsilon") is not None:
            raise InputError("Pass --epsilon or --exact, not both.")
        if parsed.is_private:
            most = dict.fromkeys(("top", "max_patterns"), limits.MAX_PRIVATE_PATTERNS)
            for name, limit in (most | {"max_vertices": limits.MAX_PRIVATE_VERTICES}).items():
                if (getattr(parsed, name) or 0) > limit:
                    raise OptionError(name, f"is over a private run's limit of {limit:,}.")
        if (parsed.top or 0) > parsed.pattern_limit:
            raise OptionError(
                "top", f"is over the limit of {parsed.pattern_limit:,}. Raise --max-patterns."
            )
        return parsed

    def question(self, *, of_flows: bool) -> Question:
        usual = _STAR_VERTICES if of_flows else None if self.exact else _PRIVATE_VERTICES
        return Question(self.top, self.min_support, self.max_vertices or usual, self.pattern_limit)
