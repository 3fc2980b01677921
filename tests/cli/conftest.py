import pytest

from helpers import write_rows
from think_twice.settings import Settings
from think_twice.testing import ScriptedModel


@pytest.fixture
def by_model(wire):
    """Gives each model of one server its own reply, and returns the flags for the one called `main`."""

    def play(**replies):
        wire.play(lambda _: replies[wire.current.request["model"]])
        return ["--model", "main", "--base-url", wire.url]

    return play


@pytest.fixture
def batch(command, tmp_path, monkeypatch):
    """Runs the command in the test's folder, on a script. `.prompts` is what that run asked."""
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "in.jsonl", [{"question": f"Q{number}"} for number in range(3)])

    def run(script=lambda _: "yes", source="in.jsonl", out="out.jsonl", *flags, **settings):
        model = ScriptedModel(script, **settings)
        monkeypatch.setattr(Settings, "load_model", lambda self: model)
        result = command("batch", source, "--out", out, "--concurrency", 1, *flags)
        result.prompts = model.prompts
        return result

    return run
