"""What `--help` says must be what the commands do."""

import re
from dataclasses import fields

import pytest

from think_twice.cli import main
from think_twice.settings import Settings


@pytest.mark.parametrize("name", ["ask", "batch"])
def test_it_names_every_variable(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    named = set(re.findall(r"THINK_TWICE_\w+", capsys.readouterr().out))
    assert named == {"THINK_TWICE_DEBUG", *(f"THINK_TWICE_{each.name.upper()}" for each in fields(Settings))}


def test_max_rounds_takes_the_default_that_it_names(batch, monkeypatch):
    monkeypatch.setenv("THINK_TWICE_MAX_ROUNDS", "1")
    result = batch(lambda _: "yes", "in.jsonl", "out.jsonl", "--max-rounds", "auto")
    assert result.stdout.startswith("3 unanimous")
