"""The code in the README and the manual runs against a scripted server, and their links lead somewhere."""

import re

import pytest

from helpers import ROOT, code_blocks
from think_twice import ThinkTwiceMiddleware, VoteOptions, create_think_twice
from think_twice.testing import ScriptedModel

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS_A_SERVER = ROOT / "docs/reference/server.md"  # tests/real/test_server.py runs it.


def has_code(page):
    return bool(code_blocks(page, "python") or code_blocks(page, "sh"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if has_code(page) and page != NEEDS_A_SERVER], ids=lambda page: page.name
)
def test_the_code_runs(page, reader):
    reader.follow(page)


def test_no_code_hides_under_a_language_that_is_not_run():
    for page in set(PAGES) - {NEEDS_A_SERVER}:
        openers = re.findall(r"^```(.*)", page.read_text(), re.M)[::2]
        assert set(openers) <= {"python", "sh", "text", "mermaid"}, page.name


def test_the_readmes_picture_is_the_graphs_own():
    graph = create_think_twice(ScriptedModel([]), second_opinion=True).get_graph()
    assert code_blocks(ROOT / "README.md", "mermaid") == graph.draw_mermaid(with_styles=False)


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
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                link
            )


def test_every_option_has_a_row_in_the_manual():
    rows = "".join(
        line.split("|")[1]
        for name in ("options", "trust", "agents")
        for line in (ROOT / f"docs/reference/{name}.md").read_text().splitlines()
        if line.startswith("|")
    )
    names = [*VoteOptions.__annotations__, *ThinkTwiceMiddleware.__init__.__kwdefaults__]
    assert [name for name in names if f"`{name}`" not in rows] == []
