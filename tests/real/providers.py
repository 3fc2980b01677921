"""One loopback server that speaks each provider's protocol, for their real LangChain packages."""

import json
import select
import struct
import zlib
from dataclasses import dataclass
from itertools import count

from wire import Handler, Wire

MODELS = {
    "anthropic": "anthropic:claude-sonnet-4-6",
    "bedrock": "bedrock:us.anthropic.claude-sonnet-4-6",
    "deepseek": "deepseek:deepseek-v4-pro",
    "gemini": "google_genai:gemini-3-flash-preview",
    "groq": "groq:openai/gpt-oss-20b",
    "mistral": "mistralai:mistral-small-latest",
    "ollama": "ollama:qwen3",
    "openai": "openai:gpt-5.2",
    "responses": "openai:gpt-5.4",
    "openrouter": "openrouter:deepseek/deepseek-v4-pro",
}
THOUGHT, SIGNATURE = "private musing", "c2lnbmF0dXJl"
_ADDRESSES = """ANTHROPIC_BASE_URL ANTHROPIC_API_URL AWS_ENDPOINT_URL AZURE_OPENAI_ENDPOINT DEEPSEEK_API_BASE
    GOOGLE_GEMINI_BASE_URL GROQ_API_BASE MISTRAL_BASE_URL OLLAMA_HOST OPENAI_API_BASE OPENAI_BASE_URL
    OPENROUTER_API_BASE"""
_KEYS = """ANTHROPIC_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AZURE_OPENAI_API_KEY DEEPSEEK_API_KEY
    GOOGLE_API_KEY GROQ_API_KEY MISTRAL_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY"""


@dataclass
class Say:
    """A reply with reasoning. `blocks`, in the provider's own shape, take the place of the text."""

    text: str = "\\boxed{4}"
    call: tuple[str, dict | str] | None = None
    ending: str | None = None
    blocks: list | None = None
    is_cut: bool = False


@dataclass
class Refuse:
    status: int
    message: str = "No."
    code: str = "ValidationException"


SILENCE = object()
_replies = count(1)


class Providers(Wire):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.env = dict.fromkeys(_ADDRESSES.split(), self.url.removesuffix("/v1"))
        self.env |= dict.fromkeys(_KEYS.split(), "dummy-key")
        self.env |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1", "NO_GCE_CHECK": "true"}
        self.env |= {"OPENAI_API_VERSION": "2025-04-01-preview", "GOOGLE_GENAI_USE_VERTEXAI": "false"}

    def play(self, script):
        """The last line of the script repeats."""
        self.script, self.requests, self.paths = list(script) or [Say()], [], []
        return self


class _Handler(Handler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self.body)
        self.server.paths.append(self.path)
        line = self.server.script[min(len(self.server.requests), len(self.server.script)) - 1]
        line = line(self.body) if callable(line) else line
        if line is SILENCE:
            select.select([self.connection], [], [], 8)
            self.close_connection = True
        elif isinstance(line, Refuse):
            self.refuse(line)
        else:
            routes = {
                "/messages": self.anthropic,
                "/converse": self.bedrock,
                "enerateContent": self.gemini,
                "/api/chat": self.ollama,
                "/responses": self.openai_responses,
                "/chat/completions": self.chat,
            }
            next(speak for path, speak in routes.items() if path in self.path)(line)

    def reply_id(self, prefix):
        return f"{prefix}_{next(_replies)}"

    def refuse(self, line):
        error = {"message": line.message, "code": line.status}
        body = {"error": line.message if "/api/chat" in self.path else error, "message": line.message}
        self.send_json(line.status, body, {"x-amzn-ErrorType": line.code, "Retry-After": "0.001"})

    def send_all(self, content_type, parts):
        body = b"".join(parts)
        self.start(200, {"Content-Type": content_type, "Content-Length": len(body)})
        self.wfile.write(body)

    def send_events(self, events, named=False):
        name = "event: {type}\n" if named else ""
        parts = (f"{name.format_map(event)}data: {json.dumps(event)}\n\n".encode() for event in events)
        self.send_all("text/event-stream", parts)

    def anthropic(self, say):
        blocks = [{"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}]
        if say.call:
            blocks.append({"type": "tool_use", "id": "toolu_1", "name": say.call[0], "input": say.call[1]})
        else:
            blocks += say.blocks or [{"type": "text", "text": say.text}]
        usage, ending = {"input_tokens": 5, "output_tokens": 9}, say.ending or "end_turn"
        message = {
            "id": self.reply_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": "claude",
            "usage": usage,
        }
        if not self.body.get("stream"):
            return self.send_json(200, message | {"content": blocks, "stop_reason": ending})
        events = [{"type": "message_start", "message": message | {"content": []}}]
        for index, block in enumerate(blocks):
            start, deltas = _anthropic_deltas(block)
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
            events.append({"type": "content_block_stop", "index": index})
        end = [{"type": "message_delta", "delta": {"stop_reason": ending}, "usage": usage}]
        return self.send_events(events + ([] if say.is_cut else [*end, {"type": "message_stop"}]), named=True)

    def bedrock(self, say):
        usage = {
            "usage": {"inputTokens": 5, "outputTokens": 9, "totalTokens": 14},
            "metrics": {"latencyMs": 1},
        }
        ending = {"stopReason": say.ending or "end_turn"}
        if not self.path.endswith("-stream"):
            output = {"message": {"role": "assistant", "content": [{"text": say.text}]}}
            return self.send_json(200, {"output": output} | ending | usage)
        events = [("messageStart", {"role": "assistant"})]
        for thought in ({"text": THOUGHT}, {"signature": SIGNATURE}):
            events.append(
                ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"reasoningContent": thought}})
            )
        deltas = say.blocks or [{"text": say.text}]
        if say.call:
            start = {"toolUse": {"toolUseId": "tool1", "name": say.call[0]}}
            events.append(("contentBlockStart", {"contentBlockIndex": 1, "start": start}))
            deltas = [{"toolUse": {"input": _as_text(say.call[1])}}]
        events += [("contentBlockDelta", {"contentBlockIndex": 1, "delta": delta}) for delta in deltas]
        events += [] if say.is_cut else [("messageStop", ending), ("metadata", usage)]
        return self.send_all("application/vnd.amazon.eventstream", (_aws_event(*each) for each in events))

    def gemini(self, say):
        parts = say.blocks or [{"text": say.text, "thoughtSignature": SIGNATURE}]
        if say.call:
            parts = [
                {"functionCall": {"name": say.call[0], "args": say.call[1]}, "thoughtSignature": SIGNATURE}
            ]
        candidate = {"content": {"role": "model", "parts": [{"text": THOUGHT, "thought": True}, *parts]}}
        candidate |= {} if say.is_cut else {"finishReason": say.ending or "STOP"}
        reply = {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 5, "totalTokenCount": 14}}
        return self.send_events([reply]) if "stream" in self.path else self.send_json(200, reply)

    def ollama(self, say):
        message = {"role": "assistant", "content": "" if say.call else say.text, "thinking": THOUGHT}
        if say.call:
            message["tool_calls"] = [{"function": {"name": say.call[0], "arguments": say.call[1]}}]
        end = {
            "message": {"role": "assistant", "content": ""},
            "done": True,
            "done_reason": say.ending or "stop",
        }
        lines = [{"message": message, "done": False}, *([] if say.is_cut else [end])]
        self.send_all("application/x-ndjson", (json.dumps(line).encode() + b"\n" for line in lines))

    def openai_responses(self, say):
        text = {"type": "output_text", "text": say.text, "annotations": []}
        output = say.blocks or [{"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}]
        if say.call:
            call = {"name": say.call[0], "arguments": _as_text(say.call[1])}
            output = [{"type": "function_call", "id": "fc_1", "call_id": "call_1", **call}]
        reasoning = {
            "type": "reasoning",
            "id": "rs_1",
            "summary": [{"type": "summary_text", "text": THOUGHT}],
        }
        reply = {
            "id": self.reply_id("resp"),
            "object": "response",
            "model": "gpt",
            "output": [reasoning, *output],
        }
        ending = {"status": "incomplete", "incomplete_details": {"reason": say.ending}}
        self.send_json(200, reply | (ending if say.ending else {"status": "completed"}))

    def chat(self, say):
        message = {"role": "assistant", "content": "" if say.call else say.blocks or say.text}
        message["reasoning_content" if self.body["model"].startswith("deepseek-") else "reasoning"] = THOUGHT
        if say.call:
            function = {"name": say.call[0], "arguments": _as_text(say.call[1])}
            message["tool_calls"] = [
                {"index": 0, "id": "call00001", "type": "function", "function": function}
            ]
        choice = {"index": 0, "finish_reason": None if say.is_cut else say.ending or "stop"}
        reply = {"id": self.reply_id("chatcmpl"), "created": 1, "model": "m", "system_fingerprint": "f"}
        reply["usage"] = {"prompt_tokens": 5, "completion_tokens": 9, "total_tokens": 14}
        if self.body.get("stream"):
            chunk = {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
            return self.send_events([reply | chunk])
        return self.send_json(
            200, reply | {"object": "chat.completion", "choices": [choice | {"message": message}]}
        )


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _anthropic_deltas(block):
    kind = block["type"]
    if kind == "thinking":
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in ("thinking", "signature")]
        return {"type": kind, "thinking": "", "signature": ""}, deltas
    if kind == "text":
        cited = [{"type": "citations_delta", "citation": each} for each in block.get("citations", ())]
        return {"type": kind, "text": ""}, [*cited, {"type": "text_delta", "text": block["text"]}]
    if "input" in block:
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": _as_text(block["input"])}]
    return block, []


def _aws_event(kind, body):
    """One frame of Amazon's event stream: two lengths, headers and a payload, under two checksums."""
    names = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in names.items()
    )
    payload = json.dumps(body).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
