from contextlib import ExitStack
from functools import cache

import pytest

from helpers import free_port, process, shared


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The base URL of real llama.cpp, for a given reasoning format."""

    @cache
    def start(reasoning_format="deepseek"):
        port, log = free_port(), tmp_path_factory.mktemp("llama") / "log"
        command = ["bash", shared("tools/serve-smollm2"), port, reasoning_format]
        stack.enter_context(process(command, log, f"http://127.0.0.1:{port}/health"))
        return f"http://127.0.0.1:{port}/v1"

    with ExitStack() as stack:
        yield start
