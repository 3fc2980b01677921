"""The code in the README and the manual runs against a scripted server, and their links lead somewhere."""

import re

import pytest

from guides import GUIDES, MODELS_URL
from helpers import ROOT, code_blocks
from think_twice import ThinkTwiceMiddleware, VoteOptions, create_think_twice
from think_twice.testing import ScriptedModel

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# tests/real/test_own_project.py runs the server's page, and tests/test_guides.py the guides.
RUN_ELSEWHERE = {ROOT / "docs/reference/server.md", *GUIDES.iterdir()}


def has_code(page):
    return bool(code_blocks(page, "python") or code_blocks(page, "sh"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if has_code(page) and page not in RUN_ELSEWHERE],
    ids=lambda page: page.name,
)
def test_the_code_runs(page, reader):
    reader.follow(page)


def test_no_code_hides_under_a_language_that_is_not_run():
    for page in set(PAGES) - RUN_ELSEWHERE:
        openers = re.findall(r"^```(.*)", page.read_text(), re.M)[::2]
        assert set(openers) <= {"python", "sh", "text", "mermaid"}, page.name


def test_the_readmes_picture_is_the_graphs_own():
    graph = create_think_twice(ScriptedModel([])).get_graph()
    assert code_blocks(ROOT / "README.md", "mermaid") == graph.draw_mermaid(with_styles=False)


def test_the_readmes_examples_print_what_it_shows(wire, capsys):
    wire.play(lambda prompt: "Label: billing" if "ticket" in prompt[0].text else "Answer: 102")
    exec(code_blocks(ROOT / "README.md", "python").replace(MODELS_URL, wire.url), {})
    assert capsys.readouterr().out == code_blocks(ROOT / "README.md", "text").replace("\n\n", "\n")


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
