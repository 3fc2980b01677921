"""The reader gets little room, unless its model turns out to think in spite of our switch."""

import pytest

from helpers import cut, reply
from think_twice import load_model, with_think_twice

PROSE = "Many people guess Sydney, but the government went to Canberra, and it has stayed there."


def play(wire, reader):
    def script(prompt):
        is_reading = prompt[0].text.startswith("You are shown")
        return reader(wire.current.request["max_tokens"]) if is_reading else PROSE

    return with_think_twice(load_model("m", base_url=wire.play(script).url))


def limits(wire):
    return [request["max_tokens"] for request in wire.requests if len(request["messages"]) > 1]


@pytest.mark.parametrize("mark", ["", "Value: "])
def test_a_reader_that_copies_an_essay_is_cut_short(wire, mark):
    checked = play(wire, lambda _: cut(mark + PROSE[:50], 32))
    assert checked.invoke("Q").response_metadata["think_twice"]["stop_reason"] == "incomparable"
    assert limits(wire) == [32]


@pytest.mark.parametrize("start", ["<think>Let me see what", "Let me see what", ""])
def test_a_reader_that_thinks_anyway_gets_room_from_then_on(wire, start):
    checked = play(wire, lambda limit: cut(start, 32) if limit == 32 else reply("Hm.</think>Canberra", 90))
    first, second = (checked.invoke("Q").response_metadata["think_twice"] for _ in range(2))
    assert first["key"] == second["key"] == "canberra"
    assert limits(wire) == [32, 4096, 4096]
    assert first["rounds"][0]["reader"]["output_tokens"] == 122
