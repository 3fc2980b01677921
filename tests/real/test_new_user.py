"""The README's first screen, as written, with the real model."""

import re
import subprocess
import sys

import pytest

from helpers import ROOT, code_blocks

pytestmark = pytest.mark.real


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done


def test_the_demo_answers_with_no_download_bar_once_it_has_the_weights():
    run("make", "--silent", "demo", cwd=ROOT)
    done = run("make", "--silent", "demo", cwd=ROOT)
    assert ("Agreement: " in done.stderr, "Fetching" in done.stderr) == (True, False)
    assert done.stdout.strip()


def test_the_first_example_runs_on_the_readmes_local_model_after_installing_the_clone(tmp_path):
    uv, python = ROOT / ".venv/bin/uv", tmp_path / "venv/bin/python"
    run(uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(uv, "pip", "install", "--python", python, "--constraints", "constraints.txt", ".[local]", cwd=ROOT)
    [name] = re.findall(r'`load_model\(("local:.+?")\)`', (ROOT / "README.md").read_text())
    example = code_blocks(ROOT / "README.md", "python").partition("from think_twice import with_")[0]
    # At temperature 0, so that the tiny model cannot ramble on by chance.
    example = re.sub(r"load_model\(.*\)", f"load_model({name}, temperature=0, max_tokens=300)", example)
    printed = run(python, "-c", example, cwd=tmp_path).stdout
    assert re.fullmatch(r".+\n(repeated|split|unknown) after [1-4] rounds\n", printed, re.S)
