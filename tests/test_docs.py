"""The code in the README and the manual runs, against a scripted server, and their links lead somewhere."""

import re
import shlex

import pytest

from helpers import ROOT, code_blocks, thought
from think_twice import Options
from think_twice.cli.arguments import build_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_A_SERVER = ROOT / "docs/server.md"  # Run by tests/real/test_server.py.


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != NEEDS_A_SERVER], ids=lambda page: page.name
)
def test_the_code_runs(page, wire, command, monkeypatch, tmp_path):
    wire.play(lambda _: thought(102))
    for name, value in (wire.env | {"OPENAI_BASE_URL": wire.url, "OPENAI_API_KEY": "none"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    exec(code_blocks(page, "python").replace("http://127.0.0.1:8000/v1", wire.url), {})
    for line in re.findall(r"^think-twice (.*)", code_blocks(page, "sh"), re.M):
        arguments = shlex.split(line, comments=True)
        if "aime2024" in arguments:  # It would download them.
            build_parser().parse_args(arguments)
        else:
            result = command(*arguments)
            assert result.returncode == 0, result.stderr


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text())
    ]
    assert links
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], link


def test_every_option_is_in_the_manual():
    assert [
        name for name in Options.__annotations__ if f"`{name}`" not in (ROOT / "docs/options.md").read_text()
    ] == []
