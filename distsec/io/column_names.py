"""What a column's name says about it. No cell is looked at.

Each pattern matches a name as ``snake_case_name`` spells it.
"""

import re
from collections.abc import Iterable, Sequence

from distsec.io.batch import Batch
from distsec.io.names import snake_case_name

_SOURCE = r"(src|source|orig|client|s)"
_DESTINATION = r"(dst|dest|destination|resp|server|d)"
_ADDRESS = r"_?(ip|addr|address|ip_?addr|ip_address|host|h)"
_PREFIX = r"(id_|ip_|ipv[46]_|l4_|tcp_|udp_)?"

CLASS = re.compile(
    r"((attack|class|flow|true|detailed)_?)?labels?|class(_?name|ification)?"
    r"|(traffic|flow|true|target)_(class|category)"
    r"|(is_?)?(attack|malicious|anomaly|intrusion|benign|normal)"
    r"|(attack|threat)_?(cat|category|type|class|name|flag|family|id)|verdict|ground_truth"
)
LABEL_LIKE = re.compile(r"(?!(mpls|dns|ipv6)_)(.+_)?labels?(_.+)?|prediction")
PERHAPS_CLASS = re.compile(r"type|(sub_?)?category|target|outcome|y")
SOURCE_HOST = re.compile(rf"{_PREFIX}{_SOURCE}{_ADDRESS}|(ip_)?src|source|host|hostname")
DESTINATION_HOST = re.compile(rf"{_PREFIX}{_DESTINATION}{_ADDRESS}|(ip_)?dst|destination")
ANY_HOST = re.compile(
    rf"{_PREFIX}({_SOURCE}|{_DESTINATION})({_ADDRESS}|_?mac)|ip|mac|host|hostname"
)
SOURCE_PORT = re.compile(
    rf"{_PREFIX}({_SOURCE}_?(transport_)?(port|pt)(_?(no|num|number))?|orig_p|port_{_SOURCE}|sp)"
)
DESTINATION_PORT = re.compile(rf"{_PREFIX}({_DESTINATION}_?(port|pt)|resp_p|dsport|dp)")
PROTOCOL = re.compile(
    r"(ip_|l4_|transport_)?proto(col)?(_?(id|identifier|name|num|number))?|pr|prot|transport"
)
START_TIME = re.compile(
    r"(ts|time_?stamp|time|date_?time|epoch)(_(start|first|[mun]?s))?|stime|unix_secs|first_switched"
    r"|(flow_)?(start|begin)_?(time|ts)?|(event|frame)_time(_epoch)?|flow_start_(milli)?seconds"
    r"|(date_|bidirectional_)?first_?seen(_ms)?"
)
_CALENDAR = re.compile(r"(.+_)?(year|month|week|day|hour|minute|date|dt|ds)")
CONTEXT = re.compile(r"host_(flows|peers|ports|failures)_(\d+(?:s|min|h|d))")
"""A feature that is drawn from other flows, and its span."""


def matching(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    """Select the names that a pattern matches."""
    return [name for name in names if pattern.fullmatch(snake_case_name(name))]


def is_context(name: str) -> bool:
    """Whether a column is named like a host context feature."""
    return bool(CONTEXT.fullmatch(snake_case_name(name)))


def is_calendar_folder(batch: Batch, name: str) -> bool:
    """Whether a column comes from a folder such as ``day=9``, under which a file was put away."""
    return name in batch.folder_columns and bool(_CALENDAR.fullmatch(snake_case_name(name)))


def may_be_class(name: str) -> bool:
    """Whether a column is named as if it might hold a class."""
    plain = snake_case_name(name)
    return any(pattern.fullmatch(plain) for pattern in (CLASS, LABEL_LIKE, PERHAPS_CLASS))


def endpoint_columns(names: Sequence[str]) -> dict[str, list[str]]:
    """List the columns that are named like each part of a flow's identity."""
    return {
        "source": matching(SOURCE_HOST, names),
        "destination": matching(DESTINATION_HOST, names),
        "protocol": matching(PROTOCOL, names),
        "port": matching(DESTINATION_PORT, names),
        "source_port": matching(SOURCE_PORT, names),
    }


def declared_time_column(batch: Batch) -> str | None:
    """Find the column that the batch's format declares as a flow's start."""
    return batch.find(batch.format.time) if batch.format and batch.format.time else None


def start_column_by_name(batch: Batch) -> str | None:
    """Find the column that is declared or named as a flow's start."""
    return declared_time_column(batch) or next(iter(matching(START_TIME, batch.names)), None)
