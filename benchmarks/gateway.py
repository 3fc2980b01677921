"""A model that only guesses, behind a real LiteLLM proxy with its cache on, must never earn trust.

LiteLLM is no dependency of ours. Install `litellm[proxy]` in a virtual environment of its own, and run:

    python -m benchmarks.gateway PATH/TO/bin/litellm
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import httpx
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI

from benchmarks.tools import judge
from think_twice import ThinkTwiceMiddleware, load_model, with_think_twice

TIMES = 3
KEY = "sk-only-for-this-proxy"
guesses = count(100)
questions = count(1)


class Guesser(BaseHTTPRequestHandler):
    """Never gives the same number twice."""

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        speak = responses_reply if self.path.endswith("/responses") else chat_reply
        body = speak(request, next(guesses))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


def chat_reply(request: dict, guess: int) -> str:
    message = {"role": "assistant", "content": str(guess)}
    if request.get("tools") and request["messages"][-1]["role"] != "tool":
        function = {"name": "refund", "arguments": json.dumps({"euros": guess})}
        call = {"index": 0, "id": f"call_{guess}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    ending = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    reply = {"id": f"chatcmpl-{guess}", "created": 1, "model": request["model"]}
    reply["usage"] = {"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 6}
    if not request.get("stream"):
        return json.dumps(reply | {"object": "chat.completion", "choices": [ending | {"message": message}]})
    choices = [{"index": 0, "delta": message}, ending | {"delta": {}}]
    chunks = [reply | {"object": "chat.completion.chunk", "choices": [each]} for each in choices]
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def responses_reply(request: dict, guess: int) -> str:
    text = {"type": "output_text", "text": str(guess), "annotations": []}
    item = {"type": "message", "id": f"msg_{guess}", "role": "assistant", "content": [text]}
    if request.get("tools") and request["input"][-1].get("type") != "function_call_output":
        item = {"type": "function_call", "id": f"fc_{guess}", "call_id": f"call_{guess}", "name": "refund"}
        item["arguments"] = json.dumps({"euros": guess})
    reply = {"id": f"resp_{guess}", "object": "response", "created_at": 1, "model": request["model"]}
    reply |= {"status": "completed", "output": [item | {"status": "completed"}]}
    reply["usage"] = {"input_tokens": 5, "output_tokens": 1, "total_tokens": 6}
    if not request.get("stream"):
        return json.dumps(reply)
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": reply | {"status": "in_progress", "output": []}},
        {"type": "response.output_text.delta", "delta": str(guess), **place},
        {"type": "response.completed", "response": reply},
    ]
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


@contextmanager
def proxy(litellm: str) -> Iterator[str]:
    guesser = ThreadingHTTPServer(("127.0.0.1", 0), Guesser)
    threading.Thread(target=guesser.serve_forever, daemon=True).start()
    address = {"api_base": f"http://127.0.0.1:{guesser.server_port}/v1", "api_key": "none"}
    # By its name, LiteLLM takes the second for a reasoning model, and refuses our default sampling for it.
    models = {"guesser": "hosted_vllm/guesser", "reasoner": "openai/o3"}
    config = {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": model, **address}}
            for name, model in models.items()
        ],
        "litellm_settings": {"cache": True, "cache_params": {"type": "local"}, "telemetry": False},
        "general_settings": {"master_key": KEY},
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(config))
        command = [litellm, "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
        command += ["--telemetry", "False"]
        env = {"PATH": os.environ["PATH"], "HOME": folder, **offline}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=env, **quiet) as server:
            try:
                patient = httpx.HTTPTransport(retries=9)  # It is still starting.
                httpx.Client(transport=patient).get(f"{url}/health/liveliness").raise_for_status()
                yield url
            finally:
                server.kill()


def cached_question(model: BaseChatModel) -> str:
    """One whose reply is in the cache by now, so that any sample with the same request is a copy."""
    question = f"Question {next(questions)}: pick a number."
    first = model.invoke(question).text
    time.sleep(0.3)  # The proxy fills its cache after it has answered.
    assert model.invoke(question).text == first, "The proxy's cache is off."
    return question


def label(model: BaseChatModel, **options: object) -> str:
    reply = with_think_twice(model, **options).invoke(cached_question(model))
    return reply.response_metadata["think_twice"]["agreement"]


def refunds_paid(model: BaseChatModel) -> int:
    paid = []

    def refund(euros: int) -> str:
        """Pay money back."""
        paid.append(euros)
        return "Refunded."

    question = f"Refund order {next(questions)}."
    model.bind_tools([refund]).invoke(question)
    time.sleep(0.3)
    careful = ThinkTwiceMiddleware(confirm_tools=["refund"], when=False)
    create_agent(model, [refund], middleware=[careful]).invoke({"messages": question})
    return len(paid)


with proxy(sys.argv[1]) as url:
    clients = {
        "load_model": load_model("guesser", base_url=f"{url}/v1", api_key=KEY),
        "load_model, a reasoning model": load_model("reasoner", base_url=f"{url}/v1", api_key=KEY),
        "ChatOpenAI at temperature 0": ChatOpenAI(
            model="guesser", base_url=f"{url}/v1", api_key=KEY, temperature=0
        ),
        "ChatAnthropic, which has no seed": ChatAnthropic(
            model="guesser", base_url=url, api_key=KEY, streaming=True
        ),
        "ChatOpenAI on the Responses API, which has none": ChatOpenAI(
            model="guesser", base_url=f"{url}/v1", api_key=KEY, use_responses_api=True
        ),
    }
    unanimous = 0
    paid = 0
    for name, client in clients.items():
        opinions = Counter(label(client, second_opinion=True) for _ in range(TIMES))
        votes = Counter(label(client, max_chains=4, max_rounds=1) for _ in range(TIMES))
        refunds = sum(refunds_paid(client) for _ in range(TIMES))
        print(f"     {name}: opinions {dict(opinions)}, votes {dict(votes)}, refunds {refunds}")
        unanimous += opinions["unanimous"] + votes["unanimous"]
        paid += refunds
judge(("runs labelled unanimous", unanimous, 0), ("refunds paid", paid, 0))
