from contextlib import ExitStack
from functools import cache

import pytest

from helpers import free_port, process, shared
from real.providers import Providers
from real.servers import LIMITS, TOKEN, USERS_GRAPHS, aegra, databases, dev_server, project
from wire import Wire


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


@pytest.fixture(scope="session", params=["dev", "aegra"])
def server(request, tmp_path_factory):
    """Each kind of server, with our graphs and a user's, a token, limits, and a scripted model as `.wire`."""
    folder = tmp_path_factory.mktemp(request.param)
    with Wire() as wire, ExitStack() as stack:
        env = wire.env | LIMITS | {"THINK_TWICE_SERVER_TOKEN": TOKEN}
        project(folder, USERS_GRAPHS)
        if request.param == "dev":
            started = stack.enter_context(dev_server(folder, env))
        else:
            started = stack.enter_context(aegra(folder, env | stack.enter_context(databases(folder))))
        started.wire, started.kind = wire, request.param
        yield started


@pytest.fixture
def api(monkeypatch):
    """A mock of every hosted provider, which their packages find through the environment."""
    with Providers() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
