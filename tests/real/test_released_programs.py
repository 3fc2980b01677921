"""Programs that follow the released manual keep working. They are read from the repository's history."""

import subprocess

import pytest

from helpers import ROOT
from test_examples import EXAMPLES

pytestmark = pytest.mark.real

RELEASE = "289ab64"
RELEASED_EXAMPLES = sorted(EXAMPLES.keys() - {"refund", "split_to_a_person"})


def released(path, folder):
    shown = subprocess.run(["git", "show", f"{RELEASE}:{path}"], cwd=ROOT, capture_output=True)
    if shown.returncode:
        pytest.skip(f"needs commit {RELEASE} in the history")
    copy = folder / path.replace("/", "-")
    copy.write_bytes(shown.stdout)
    return copy


@pytest.mark.parametrize("name", RELEASED_EXAMPLES)
def test_a_released_example(name, reader, capsys, tmp_path):
    script, printed = EXAMPLES[name]
    reader.run_example(released(f"examples/{name}.py", tmp_path), script)
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", ["README", "docs/entry-points", "docs/options", "docs/models", "docs/evaluation"]
)
def test_a_released_page(page, reader, tmp_path):
    reader.follow(released(f"{page}.md", tmp_path))
