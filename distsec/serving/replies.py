"""JSON answers and refusals."""

from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response

from distsec.serving.limits import RETRY_SECONDS

JSON = "application/json"
ARROW = "application/vnd.apache.arrow.stream"
HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}


class Refusal(Exception):
    """A request that gets an error status, with a message for whoever sent it."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, dict(headers or {})
        if status == 503:
            self.headers["retry-after"] = str(RETRY_SECONDS)

    def response(self) -> Response:
        message = str(self).encode(errors="replace").decode()
        message = message[:1].upper() + message[1:]
        body = encode({"error": message if len(message) < 2000 else message[:2000] + "..."})
        return Response(body, self.status, HEADERS | self.headers, JSON)


def encode(document: Any) -> bytes:
    return msgspec.json.encode(document)


def reply(content: bytes, media_type: str = JSON) -> Response:
    return Response(content, 200, HEADERS, media_type)


def require_method(given: str, allowed: str) -> None:
    if given != allowed and (given, allowed) != ("HEAD", "GET"):
        raise Refusal(405, f"This route takes {allowed}.", {"allow": allowed})
