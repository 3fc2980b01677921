"""Pictures in a request, and the turns that large requests take."""

import asyncio
import json

import pytest

from think_twice.server.bodies import Room
from think_twice.server.errors import ApiError
from think_twice.server.requests import read_request

URL = "data:image/png;base64,cGljdHVyZQ=="
PICTURE = {"type": "image_url", "image_url": {"url": URL}}


def sent(*messages):
    return read_request(json.dumps({"model": "m", "messages": messages}).encode()).run_input()["messages"]


def showing(image_url, **more):
    return {"role": "user", "content": [{"type": "image_url", "image_url": image_url, **more}]}


@pytest.mark.parametrize(
    "message",
    [
        showing(URL),
        showing({"url": URL.replace("data:image/png", "DATA:image/PNG")}),
        showing(
            {"url": URL, "file": "https://pictures.invalid/a"}, url="https://pictures.invalid/b", text="c"
        ),
    ],
)
def test_only_the_picture_itself_is_passed_on(message):
    assert sent(message)[0]["content"] == [PICTURE]


@pytest.mark.parametrize(
    "url",
    [
        "https://pictures.invalid/cat.png",
        f"https://pictures.invalid/?{URL}",
        "file:///cat.png",
        "cat.png",
        f" {URL}",
        f"{URL}\nhttps://pictures.invalid/",
        "data:image/svg+xml;base64,PHN2Zy8+",
        "data:text/html;base64,PHA+",
        "data:image/png,cat",
        "data:image/png;base64,",
        None,
    ],
)
def test_anything_else_is_refused(url):
    with pytest.raises(ApiError, match="a picture must be") as raised:
        sent(showing({"url": url}))
    assert raised.value.status == 400


def test_the_assistants_picture_goes_with_the_users_next_turn():
    drawn = {"role": "assistant", "content": [{"type": "text", "text": "Here."}, PICTURE]}
    _, assistant, user = sent(
        {"role": "user", "content": "Draw."}, drawn, {"role": "user", "content": "Why?"}
    )
    assert (assistant["content"], user["content"]) == ("Here.", [PICTURE, {"type": "text", "text": "Why?"}])


@pytest.mark.parametrize("start", ["", "data:image/png;base64,"])
def test_text_has_its_own_smaller_limit(start):
    with pytest.raises(ApiError, match="4 MiB of text") as raised:
        sent({"role": "user", "content": start + "a" * 2**22})
    assert raised.value.status == 413


async def test_large_requests_take_turns_and_one_that_leaves_blocks_nobody():
    room = Room(10)
    await room.take(6)
    leaving, second, third = (asyncio.create_task(room.take(size)) for size in (9, 4, 6))
    await asyncio.sleep(0)
    assert not any(each.done() for each in (leaving, second, third))
    leaving.cancel()
    await second
    assert not third.done()
    room.give_back(6)
    await third
