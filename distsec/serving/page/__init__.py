"""The page at ``/``: one document that holds no data and may call only its own server."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from starlette.responses import Response

from distsec.serving.replies import HEADERS


def response() -> Response:
    html, policy = _built()
    headers = {"content-security-policy": policy, "referrer-policy": "no-referrer"}
    return Response(html, headers=HEADERS | headers, media_type="text/html")


@cache
def _built() -> tuple[str, str]:
    def read(*names: str) -> str:
        return "\n".join((files(__name__) / name).read_text("utf-8") for name in names)

    style, script = read("page.css"), read("draw.js", "page.js")
    html = read("page.html").replace("/*style*/", style).replace("/*script*/", script)
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return html, policy


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
