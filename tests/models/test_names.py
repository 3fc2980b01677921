"""A new user's first call copies a model's name from us, so that model must still be in service."""

import re
from importlib import import_module

import pytest

from helpers import ROOT

PACKAGES = {"azure_openai": "openai", "bedrock": "aws", "bedrock_converse": "aws"} | {
    name: name
    for name in ("anthropic", "deepseek", "google_genai", "groq", "mistralai", "openai", "openrouter")
}
NAMED = re.compile(rf"\b({'|'.join(PACKAGES)}):([a-z][\w./:-]*\w)")
FILES = [
    ROOT / "README.md",
    *ROOT.glob("docs/**/*.md"),
    *ROOT.glob("examples/**/*.py"),
    *ROOT.glob("src/**/*.py"),
]
MENTIONS = sorted({(path.name, *found) for path in FILES for found in NAMED.findall(path.read_text())})


def test_some_models_are_named():
    assert MENTIONS


@pytest.mark.parametrize(("file", "provider", "name"), MENTIONS)
def test_a_named_model_has_a_profile_and_is_not_deprecated(file, provider, name):
    profiles = import_module(f"langchain_{PACKAGES[provider]}.data._profiles")._PROFILES
    assert name in profiles
    assert profiles[name].get("status") != "deprecated"
