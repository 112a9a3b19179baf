"""Flow files as a graph for each source host."""

import re
from collections import defaultdict
from ipaddress import ip_network

import numpy as np

from distsec.errors import InputError, OptionError, listing
from distsec.graphs.database import Graphs
from distsec.graphs.hosts import Hosts
from distsec.graphs.traffic import TRAFFIC, port_class, protocol_of
from distsec.tables.batch import Batch, name_key
from distsec.tables.read import Reading
from distsec.tables.roles import endpoint_columns
from distsec.tables.standalone import require_separate_lines
from distsec.tables.values import Words, words
from distsec.workflows.mine.options import MineOptions

_STANDARD = {"source": "src_ip", "destination": "dst_ip", "protocol": "proto", "port": "dst_port"}
_ADDRESS = re.compile(r"ip|addr", re.IGNORECASE)
_INSTEAD = {"protocol": "any", "port": "unknown"}
_NO_PORT = {"", "0"}
Columns = dict[str, str | None]


def read_hosts(reading: Reading, options: MineOptions) -> tuple[Graphs, list[str]]:
    """With notes on what was assumed or left out."""
    if options.labels:
        raise OptionError("labels", "is for graph files. Flows have a public alphabet built in.")
    hosts, chosen = Hosts(list(map(ip_network, options.internal))), dict[str, Columns]()
    odd = defaultdict[tuple[str, str], set[str]](set)
    for batch in reading():
        if options.is_private:
            require_separate_lines(batch, reading.remarks)
        if batch.origin not in chosen:
            chosen[batch.origin] = _columns(batch, options)
        source, peer, protocol, port = (
            _cells(batch, name) for name in chosen[batch.origin].values()
        )
        hosts.add(source, peer, protocol, port)
        odd["Protocols", "other"] |= {
            w for w in protocol.distinct if protocol_of(w) == "other" != w
        }
        odd["Ports", "unknown"] |= {
            w for w in set(port.distinct) - _NO_PORT if port_class(w) == "unknown"
        }
    graphs = hosts.graphs((options.question(of_flows=True).max_vertices or 0) - 1)
    if not graphs.count:
        raise InputError(f"No flow in {listing(reading.files)} has a source and a destination.")
    notes = reading.notes()
    for part, instead in _INSTEAD.items():
        if lacking := [origin for origin, columns in chosen.items() if not columns[part]]:
            notes.append(
                f"Found no {part} column in {listing(lacking, 3)}, so it counts as `{instead}`. "
                f"Name one with --{part}."
            )
    notes += [
        f"{what} that count as `{label}`: {listing(sorted(cells))}."
        for (what, label), cells in odd.items()
        if cells
    ]
    if hosts.without_address:
        notes.append(
            f"Flows without a source or destination are left out: {hosts.without_address:,}."
        )
    if TRAFFIC.vertices.index("internal") not in graphs.labels:
        notes.append("No peer is internal. If your network has public addresses, pass --internal.")
    return graphs, notes


def _columns(batch: Batch, options: MineOptions) -> Columns:
    """By name alone, so that no host's rows decide how another's are read."""
    chosen: Columns = {}
    for part, names in endpoint_columns(batch.names).items():
        if given := getattr(options, part):
            names = [batch.resolve(given, f"--{part}")]
        elif batch.format and batch.format.record_marks:  # In JSON, each record has its own keys.
            names = [_STANDARD[part]] * (part in _INSTEAD or _STANDARD[part] in names)
        elif batch.format and batch.format.is_sensor and _STANDARD[part] in names:
            names = [_STANDARD[part]]
        elif part not in _INSTEAD:
            names = list(filter(_ADDRESS.search, names)) or names
        if len(names) > 1:
            raise InputError(
                f"{batch.origin} has several {part} columns. Pass --{part} with one of "
                f"{listing(names)}."
            )
        if not names and part not in _INSTEAD:
            raise InputError(
                f"{batch.origin} is no gSpan text or TUDataset, and has no {part} column that "
                f"distsec knows by name. For flows, pass --{part} with one of "
                f"{listing(batch.own_names, 50)}."
            )
        chosen[part] = names[0] if names else None
    return chosen


def _cells(batch: Batch, name: str | None) -> Words:
    """In JSON, a stretch of records may lack a key altogether."""
    alike = [own for own in batch.names if name and name_key(own) == name_key(name)]
    if len(alike) > 1:
        raise InputError(f"{batch.origin} has the columns {listing(alike)}. Rename all but one.")
    if alike:
        return words(batch, alike[0])
    return Words([""], np.zeros(len(batch), np.int32))
