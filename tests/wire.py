"""Serve a ScriptedModel over the Chat Completions protocol, on loopback, faults included."""

import json
import select
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from langchain_core.messages import convert_to_messages

from think_twice.testing import ScriptedModel


class Status(Exception):
    def __init__(self, code, message="Something went wrong", headers=None):
        self.code, self.message, self.headers = code, message, headers or {}


class Broken(Exception):
    """After some text: `ends` cleanly, `drops` the connection, sends an `error`, or `stalls`.

    With `no_choices` there is no text at all.
    """

    def __init__(self, how, text="</think>\\boxed{99}"):
        self.how, self.text = how, text


class Events(Exception):
    """These chunks, exactly."""

    def __init__(self, *chunks):
        self.chunks = chunks


class Wire(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, script=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = ["--model", "scripted", "--base-url", self.url]
        self.env = {"THINK_TWICE_MODEL": "scripted", "THINK_TWICE_BASE_URL": self.url}
        self.current = threading.local()
        """Its `request` is the one that the script is answering."""
        self.play(script)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def play(self, script):
        self.model = ScriptedModel(script)
        self.requests, self.headers = [], []
        self.stalling, self.hung_up = threading.Event(), threading.Event()
        return self

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "input" in request:  # The Responses API, to which LangChain sends GPT-6's calls with tools.
            request["messages"] = [
                {"role": each["role"], "content": each["content"]} for each in request["input"]
            ]
        self.server.current.request = request
        self.server.requests.append(request)
        self.server.headers.append({name.title(): value for name, value in self.headers.items()})
        try:
            reply = self.server.model.invoke(convert_to_messages(request["messages"]))
        except Status as status:
            return self.send_json(status.code, {"error": {"message": status.message}}, status.headers)
        except Broken as broken:
            return self.break_off(broken)
        except Events as events:
            self.start_stream()
            for chunk in events.chunks:
                self.send_event(chunk)
            return self.end_stream()

        if "input" in request:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            output = [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
            return self.send_json(200, {"id": f"resp_{uuid4().hex}", "status": "completed", "output": output})
        message = {"role": "assistant", "content": reply.content, **reply.additional_kwargs}
        for index, call in enumerate(reply.tool_calls):
            function = {"name": call["name"], "arguments": json.dumps(call["args"])}
            wire_call = {"index": index, "id": call["id"], "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(wire_call)
        finish = reply.response_metadata.get("finish_reason", "stop")
        usage = reply.usage_metadata and {
            "prompt_tokens": reply.usage_metadata["input_tokens"],
            "completion_tokens": reply.usage_metadata["output_tokens"],
            "total_tokens": reply.usage_metadata["total_tokens"],
        }
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return self.send_json(200, {"model": "scripted", "choices": [choice], "usage": usage})
        self.start_stream()
        self.send_event({"choices": [{"index": 0, "delta": message}]})
        self.send_event({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        if request.get("stream_options"):
            self.send_event({"choices": [], "usage": usage})
        return self.end_stream()

    def break_off(self, broken):
        self.start_stream()
        choices = [{"index": 0, "delta": {"role": "assistant", "content": broken.text}}]
        self.send_event({"choices": [] if broken.how == "no_choices" else choices})
        if broken.how == "error":
            self.send_event({"error": {"message": "The engine died"}})
        if broken.how == "stalls":
            hung_up = self.server.hung_up
            self.server.stalling.set()
            if select.select([self.connection], [], [], 120)[0]:
                hung_up.set()
        if broken.how in ("drops", "stalls"):
            self.close_connection = True
        else:
            self.end_stream()

    def start(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, code, body, headers=None):
        encoded = json.dumps(body).encode()
        self.start(
            code, {"Content-Type": "application/json", "Content-Length": len(encoded), **(headers or {})}
        )
        self.wfile.write(encoded)

    def start_stream(self):
        self.start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})

    def send_event(self, body):
        event = f"data: {body if isinstance(body, str) else json.dumps(body)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def end_stream(self):
        self.send_event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")
