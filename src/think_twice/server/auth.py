"""Who may use the server: holders of the token, or without one, programs on this machine."""

import hmac
import os
import re
from typing import Any

from langgraph_sdk import Auth

_THIS_MACHINE = re.compile(r"(?:https?://)?(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?")
_STUDIO = "https://smith.langchain.com"

auth = Auth()


@auth.authenticate
async def authenticate(headers: dict[Any, Any]) -> Auth.types.MinimalUserDict:
    sent = {_text(name).lower(): _text(value) for name, value in headers.items()}
    if token := os.environ.get("THINK_TWICE_SERVER_TOKEN", "").strip():
        scheme, _, bearer = sent.get("authorization", "").partition(" ")
        offered = bearer if scheme.lower() == "bearer" else sent.get("x-api-key", "")
        if not hmac.compare_digest(offered.encode(), token.encode()):
            raise Auth.exceptions.HTTPException(
                401, "Send the server's token as 'Authorization: Bearer TOKEN'."
            )
    elif not _is_local(sent):
        raise Auth.exceptions.HTTPException(
            401, "This server answers only on localhost. Set THINK_TWICE_SERVER_TOKEN on it to open it."
        )
    return {"identity": "think-twice"}


def _is_local(headers: dict[str, str]) -> bool:
    """A loopback port is not private by itself: any page in the user's browser can post to it."""
    origin = headers.get("origin")
    is_trusted_page = origin is None or origin == _STUDIO or _THIS_MACHINE.fullmatch(origin)
    return bool(is_trusted_page and _THIS_MACHINE.fullmatch(headers.get("host", "")))


def _text(value: str | bytes) -> str:
    """LangGraph's server passes bytes, and Aegra text."""
    return value.decode("latin-1") if isinstance(value, bytes) else value
