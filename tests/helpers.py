"""Replies, tools and processes that many tests share."""

import asyncio
import gzip
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from langchain_core.messages import AIMessage
from langgraph.errors import GraphBubbleUp

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
SMOLLM2 = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
# For llama.cpp. Left to itself, SmolLM2 may stop early or write stray tags, and a test would fail by chance.
REASONS_THEN_ANSWERS = {"grammar": 'root ::= [A-Z] [a-z ]{10,30} ".</think>The answer is " [1-9] [0-9]? "."'}
SECRET_THOUGHT = "private musing"


def boxed(value):
    return f"\\boxed{{{value}}}"


def thought(value):
    """A reply as a reasoning model writes it."""
    return f"<think>{SECRET_THOUGHT}</think>{boxed(value)}"


def re_ask(answer):
    return f"\nThe assistant’s previous answer is: <answer> {answer} </answer>, and please re-answer."


def reply(text, tokens=10, finish="stop", read=5, **fields):
    usage = {"input_tokens": read, "output_tokens": tokens, "total_tokens": read + tokens}
    metadata = {"finish_reason": finish, "model_name": "scripted"}
    return AIMessage(text, usage_metadata=usage, response_metadata=metadata, **fields)


def cut(text=f"<think>{SECRET_THOUGHT}", tokens=10):
    return reply(text, tokens, finish="length")


def calls(name, call_id="call-1", text="", **args):
    return reply(text, tool_calls=[{"name": name, "args": args, "id": call_id}])


def recorded(answer, tokens):
    """The reply behind a recorded answer, where no answer means that it was cut off."""
    return cut(tokens=tokens) if answer is None else reply(thought(answer), tokens)


def round_of(prompt):
    return prompt[-1].response_metadata.get("sample", {}).get("round", 1)


def chain_of(prompt):
    return prompt[-1].response_metadata["sample"]["chain"]


def thread(name="t"):
    return {"configurable": {"thread_id": name}}


class Crash(GraphBubbleUp):
    """Stops a run as a dying process would, without giving our error handling a say."""


class Mode:
    """Calls a runnable through its sync or its async methods."""

    def __init__(self, is_async):
        self.is_async = is_async

    def invoke(self, runnable, *args, **kwargs):
        if self.is_async:
            return asyncio.run(runnable.ainvoke(*args, **kwargs))
        return runnable.invoke(*args, **kwargs)

    def stream(self, runnable, *args, **kwargs):
        async def collect():
            return [part async for part in runnable.astream(*args, **kwargs)]

        return asyncio.run(collect()) if self.is_async else list(runnable.stream(*args, **kwargs))

    def messages(self, graph, *args, **kwargs):
        parts = self.stream(graph, *args, stream_mode="messages", version="v2", **kwargs)
        return [part["data"][0] for part in parts]


def read_rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def code_blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}, which is not part of this repository")
    return SHARED / name


def data(name):
    return read_rows(shared(f"data/{name}"))


def cli(*args, env=None, **kwargs):
    command = [BIN / "think-twice", *map(str, args)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900, **kwargs)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


@contextmanager
def process(command, log, ready_url=None, env=None, **kwargs):
    """A process of our own, with its children, that is ended on leaving."""

    def is_ready():
        assert started.poll() is None, log.read_text()
        try:
            return httpx.get(ready_url).status_code == 200
        except httpx.TransportError:
            time.sleep(0.2)
            return False

    with log.open("w") as output:
        started = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            env={**os.environ, **(env or {})},
            start_new_session=True,
            **kwargs,
        )
    try:
        if ready_url:
            wait_until(is_ready, 900)
        yield started
    finally:
        if started.poll() is None:
            os.killpg(started.pid, 9)
        started.wait()


def on_terminal(*args):
    """Run the command with stderr on a terminal. Gives stdout, and all that the terminal was sent."""
    screen, tty = os.openpty()
    command = [BIN / "think-twice", *map(str, args)]
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=tty, env=env, text=True) as started:
        os.close(tty)
        shown = b""
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while piece := os.read(screen, 65536):
                shown += piece
        os.close(screen)
        return started.stdout.read(), shown.decode()


def role_of(prompt):
    return prompt[-1].response_metadata.get("sample", {}).get("role", "main")
