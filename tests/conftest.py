import gc
import os
import signal
from types import SimpleNamespace

import pytest

from helpers import Mode
from manual import Reader
from think_twice.cli import main
from wire import Wire

for name in [name for name in os.environ if name.startswith("THINK_TWICE_")]:
    del os.environ[name]
os.environ["LANGSMITH_TRACING"] = "false"
# A shell's background job ignores Ctrl-C, and the processes that we interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["sync", "async"])
def mode(request):
    return Mode(request.param == "async")


@pytest.fixture
def wire():
    with Wire() as server:
        yield server


@pytest.fixture
def command(capsys):
    """Run the command line in this process."""

    def run(*args):
        capsys.readouterr()
        status = main(list(map(str, args)))
        printed = capsys.readouterr()
        return SimpleNamespace(returncode=status, stdout=printed.out, stderr=printed.err)

    return run


@pytest.fixture
def reader(wire, command, monkeypatch, tmp_path):
    return Reader(wire, command, monkeypatch, tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skipped test fails in CI: {report.longrepr}"
    return report


def pytest_collection():
    """What is imported lives until the end, so the garbage collector need never go through it."""
    gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.enable()
