"""Public data sets, known by their header. Their classes and column types are published facts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from distsec.tables.roles import plain_name


@dataclass(frozen=True)
class Format:
    """Columns are named as ``plain_name`` spells them."""

    name: str
    signature: frozenset[str]
    classes: Mapping[str, Sequence[str]]
    """For each class column; the first is the usual one."""
    numbers: re.Pattern[str]
    words: frozenset[str] = frozenset()


_FORMATS = (
    Format(
        "UNSW-NB15",
        frozenset({"sttl", "dttl", "ct_state_ttl", "ct_srv_src", "attack_cat"}),
        {
            "attack_cat": (
                *("Analysis", "Backdoor", "DoS", "Exploits", "Fuzzers", "Generic", "Normal"),
                *("Reconnaissance", "Shellcode", "Worms"),
            ),
            "label": ("0", "1"),
        },
        re.compile(
            r"[sd](pkts|bytes|ttl|load|loss|int?pkt|jit|win|tcpb|mean(sz)?)|ct_.+|dur|rate|tcprtt"
            r"|synack|ackdat|trans_depth|response_body_len|res_bdy_len|is_ftp_login|is_sm_ips_ports"
        ),
        frozenset({"proto", "service", "state"}),
    ),
    Format(
        "CIC-IDS2017",
        frozenset({"flow_duration", "total_fwd_packets", "init_win_bytes_forward", "label"}),
        {
            "label": (
                *("BENIGN", "Bot", "DDoS", "DoS GoldenEye", "DoS Hulk", "DoS Slowhttptest"),
                *("DoS slowloris", "FTP-Patator", "Heartbleed", "Infiltration", "PortScan"),
                *("SSH-Patator", "Web Attack - Brute Force", "Web Attack - Sql Injection"),
                "Web Attack - XSS",
            )
        },
        re.compile(
            r"(flow|total|fwd|bwd|min|max|packet|down|average|avg|subflow|init|act|active|idle)_.+"
            r"|.+_flag_count|destination_port"
        ),
        frozenset({"protocol"}),
    ),
)


def find_format(header: Sequence[str]) -> Format | None:
    names = set(map(plain_name, header))
    return next((known for known in _FORMATS if known.signature <= names), None)
