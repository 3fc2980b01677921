import pytest


@pytest.fixture
def by_model(wire):
    """Gives each model of one server its own reply, and returns the flags for the one called `main`."""

    def play(**replies):
        wire.play(lambda _: replies[wire.current.request["model"]])
        return ["--model", "main", "--base-url", wire.url]

    return play
