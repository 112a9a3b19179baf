"""The rules for URIs such as ``s3://bucket/name?region=eu-west-1``."""

import re
from urllib.parse import parse_qsl

from distsec.core.errors import InputError

URI = re.compile(r"([a-z][a-z0-9+.-]+)://([^?]*)(\?.*)?", re.IGNORECASE | re.DOTALL)
"""Its groups are the scheme, the place and the settings."""
_SETTINGS = ("endpoint_override", "region", "scheme")


def is_uri(text: str) -> bool:
    """Whether a name is a URI and not a plain path."""
    return bool(URI.fullmatch(text))


def check_uri(uri: str) -> None:
    """Refuse a URI that holds a secret. URIs are written into run folders, logs and job lists."""
    parts = URI.fullmatch(uri)
    if not parts:
        return
    scheme, place, query = parts.groups("")
    settings = parse_qsl(query[1:], keep_blank_values=True)
    hosts = [place, *(value.rpartition("://")[2] for _, value in settings)]
    has_login = any(re.match(r"[^/]*:.*@", host) for host in hosts)
    if has_login or any(name not in _SETTINGS for name, _ in settings):
        raise InputError(
            f"A {scheme}:// URI may hold no credentials, and no settings but "
            f"{', '.join(_SETTINGS)}. Give credentials to the machines themselves, as a role or as "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. In a name, write ? as %3F."
        )
    if scheme.lower() not in ("file", "sqlite") and not all(place.rstrip("/").split("/")):
        raise InputError(f"{uri} has an empty part. Write it like {scheme}://bucket/folder/name.")
