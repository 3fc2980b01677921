"""Each guide in a folder outside the checkout, with only the wheel and what the guide installs."""

import subprocess

import pytest

from guide_replies import recorded_models
from guides import InATerminal, assert_as_shown
from helpers import BIN, ROOT

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([BIN / "uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def follower(wire, wheel, tmp_path):
    wire.play(recorded_models(wire))
    with InATerminal(tmp_path, wire.url, wheel) as follower:
        yield follower


def test_the_workflow_runs_and_is_served(follower):
    assert_as_shown(follower.follow("workflow"), outputs=2)


def test_the_agent_is_guarded(follower):
    assert_as_shown(follower.follow("tools"), outputs=4)


def test_the_file_is_labelled_and_compared_with_a_real_local_model(follower):
    # The smaller model is the one that the other tests have already downloaded.
    follower.replacements["SmolLM2-360M"] = "SmolLM2-135M"
    follower.replacements["MAX_TOKENS=60"] = "MAX_TOKENS=6"  # It rambles, which takes minutes.
    *labelling, recommending = follower.follow("labelling")
    assert_as_shown(labelling, outputs=3)
    assert "Use smollm3" in " ".join(recommending.printed.split())
    assert "SmolLM2-135M" in recommending.printed
