"""The pictures in a request, and how large it may be."""

import re
from typing import Any

from think_twice.server.errors import ApiError

Json = dict[str, Any]

_MIB = 2**20
MOST_PICTURE_BYTES = 15 * _MIB
"""Of all the pictures in one request, as files."""
MOST_TEXT_BYTES = 4 * _MIB
MOST_BODY_BYTES = MOST_PICTURE_BYTES * 4 // 3 + MOST_TEXT_BYTES  # Base64 writes 3 bytes as 4.

# Not SVG, which can name addresses for its renderer to fetch.
_DATA_URL = re.compile(r"data:image/(?:png|jpe?g|webp|gif|bmp|tiff|avif|hei[cf]);base64,", re.I)
_BASE64 = re.compile(r"[A-Za-z0-9+/]++={0,2}")
_PICTURE_IN_BODY = re.compile(rb'"data:image[^"]*+"', re.I)
_DETAILS = ("auto", "low", "high", "original")


def too_large() -> ApiError:
    return ApiError(
        413,
        "request_too_large",
        f"A request may hold {MOST_PICTURE_BYTES // _MIB} MiB of pictures, those of earlier turns included, "
        f"and {MOST_TEXT_BYTES // _MIB} MiB of text. Send smaller pictures, or a shorter conversation.",
    )


def check_text_size(body: bytes | bytearray) -> None:
    """Before the body is parsed, which for text takes many times its size."""
    in_pictures = sum(found.end() - found.start() for found in _PICTURE_IN_BODY.finditer(body))
    if len(body) - in_pictures > MOST_TEXT_BYTES:
        raise too_large()


def picture_part(given: object) -> Json:
    """The message part for an `image_url`. Raises `ValueError` unless the picture itself is in it."""
    fields = given if isinstance(given, dict) else {"url": given}
    url = fields.get("url")
    if not isinstance(url, str) or url[:5].lower() != "data:":
        raise ValueError(
            "a picture must be sent as a data: URL, because the model's server would fetch any other"
        )
    start = _DATA_URL.match(url)
    if not start or not _BASE64.fullmatch(url, start.end()):
        raise ValueError("a picture must be a PNG, JPEG or the like, as in data:image/png;base64,iVBOR...")
    if not start[0].islower():  # A model's server might not know it for a data: URL.
        url = start[0].lower() + url[start.end() :]
    detail = {"detail": fields["detail"]} if fields.get("detail") in _DETAILS else {}
    return {"type": "image_url", "image_url": {"url": url, **detail}}


def is_picture(part: Json) -> bool:
    return bool(part["type"] == "image_url")


def file_size(picture: Json) -> int:
    url: str = picture["image_url"]["url"]
    padding = url[-2:].count("=")
    return (len(url) - url.index(",") - 1 - padding) * 3 // 4
