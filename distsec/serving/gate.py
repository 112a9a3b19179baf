"""Middleware for Serve's proxy, which by itself buffers any body and fails in plain text."""

import asyncio
from contextlib import suppress

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from distsec.serving import limits
from distsec.serving.replies import JSON, Refusal

VARIABLE = "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"
IMPORT_PATH = f"{__name__}.middleware"
BODY = "distsec.body"
"""The scope key under which a modest body travels with its request, saving a call to fetch it."""
_INLINE = 3 * 2**20
_SMALL = 64 * 2**10
"""A body this small is let in even while large ones fill the proxy."""
_OURS = ("/", "/healthz", "/metrics", "/openapi.json", "/v1/models")
# With these a client could steer Serve's router, or make it give up on a request.
_STEERING = (b"serve_multiplexed", b"x_request_timeout", b"x_request_disconnect", b"x_session_id")


def middleware() -> list[Middleware]:
    return [Middleware(Gate)]


class Gate:
    """Limits the bodies of all applications, and tidies the requests and errors of distsec's."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.held = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        ours = scope["path"] in _OURS or scope["path"].startswith("/v1/models/")
        if scope["type"] != "http":
            await (send({"type": "websocket.close"}) if ours else self.app(scope, receive, send))
            return
        if scope["path"].rstrip("/") == "/-/routes":  # It would name the models, without a key.
            scope["path"] = "/routes"
        if ours:
            scope["headers"] = [header for header in scope["headers"] if _is_plain(*header)]
        exchange = _Exchange(self, scope, receive, send, ours)
        try:
            await exchange.run()
        finally:
            self.held -= exchange.received


class _Exchange:
    def __init__(self, gate: Gate, scope: Scope, receive: Receive, send: Send, ours: bool) -> None:
        self.received = 0
        self._gate, self._scope, self._ours = gate, scope, ours
        self._receive, self._send = receive, send
        self._started = False
        self._refusal: Refusal | None = None

    async def run(self) -> None:
        declared = int(dict(self._scope["headers"]).get(b"content-length", 0))
        if declared > limits.MAX_BODY:
            self._refusal = Refusal(413, limits.BODY_TOO_LARGE)
        elif declared > _SMALL and self._gate.held + declared > limits.MAX_HELD:
            self._refusal = Refusal(503, limits.BUSY)
        elif not (self._ours and 0 < declared <= _INLINE) or await self._inline_body():
            await self._gate.app(self._scope, self._counted, self._tidied)
        if self._ours and not self._started:  # Serve sends nothing when a replica dies.
            self._refusal = self._refusal or Refusal(503, limits.BUSY)
        if self._refusal and not self._started:
            await self._refusal.response()(self._scope, self._receive, self._send)

    async def _inline_body(self) -> bool:
        chunks, more = [], True
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.UPLOAD_SECONDS):
                while more and (message := await self._counted())["type"] == "http.request":
                    chunks.append(message["body"])
                    more = message.get("more_body", False)
        if more:
            self._refusal = self._refusal or Refusal(408, limits.TOO_SLOW)
        self._scope[BODY] = b"".join(chunks)
        return not more

    async def _counted(self) -> Message:
        """Past a limit, Serve is told that the client has gone, and so drops what it holds."""
        message = await self._receive()
        size = len(message.get("body", b""))
        self.received += size
        self._gate.held += size
        if self.received > limits.MAX_BODY:
            self._refusal = Refusal(413, limits.BODY_TOO_LARGE)
        elif size and self.received > _SMALL and self._gate.held > limits.MAX_HELD:
            self._refusal = Refusal(503, limits.BUSY)
        return {"type": "http.disconnect"} if self._refusal else message

    async def _tidied(self, message: Message) -> None:
        failed = (
            self._ours and message["type"] == "http.response.start" and message["status"] >= 400
        )
        if failed and dict(message["headers"]).get(b"content-type") != JSON.encode():  # Serve's.
            missing = Refusal(404, "No model is served here. GET /v1/models lists them.")
            self._refusal = missing if message["status"] == 404 else Refusal(503, limits.BUSY)
        if self._started or not self._refusal:
            self._started = True
            await self._send(message)


def _is_plain(name: bytes, value: bytes) -> bool:
    if name == b"x-request-id":  # Serve decodes it, and writes it to its logs.
        return value.isascii() and len(value) <= 128
    return not name.replace(b"-", b"_").startswith(_STEERING)
