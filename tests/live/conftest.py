import os

import pytest

from helpers import free_port, process, shared
from think_twice import load_model


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    """llama.cpp with SmolLM3-3B. Set SMOLLM3_URL to use one that is already running."""
    if running := os.environ.get("SMOLLM3_URL"):
        yield running
        return
    port, log = free_port(), tmp_path_factory.mktemp("smollm3") / "log"
    with process(["bash", shared("tools/serve-smollm3"), port], log, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture
def thinking(url):
    return load_model("smollm3", base_url=url, max_tokens=2000)


@pytest.fixture
def quick(url):
    return load_model(
        "smollm3", base_url=url, max_tokens=400, chat_template_kwargs={"enable_thinking": False}
    )
