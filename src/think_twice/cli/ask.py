"""`think-twice ask`: the answer goes to stdout, and everything else to stderr."""

import asyncio
import json
import sys
from argparse import Namespace
from typing import Any

from langchain_core.messages import AIMessageChunk

from think_twice.cli.terminal import console, one_line, printable
from think_twice.core.errors import NoAnswerError
from think_twice.core.options import check_vote_options
from think_twice.core.records import round_name
from think_twice.entry_points.ensemble import create_think_twice_ensemble
from think_twice.entry_points.graph import Graph, create_think_twice
from think_twice.settings import NO_MODEL, Settings
from think_twice.text.reasoning import reasoning_apart

_WHY = {
    "converged": "the answers agree",
    "max_rounds": "the round limit",
    "budget": "the token budget is spent",
    "refused": "the model refused",
    "tool_call": "the model called a tool",
    "error": "a model call failed",
    "max_chains": "the chain limit",
    "incomparable": "the answers are prose, which cannot be voted on",
}


def run(arguments: Namespace) -> int:
    settings = Settings.read(vars(arguments))
    options: dict[str, Any] = {**settings.options(), "key": arguments.key}
    options |= {"template": arguments.template} if arguments.template else {}
    check_vote_options(options | settings.vote())  # Before a model is loaded, which can take minutes.
    if not settings.model:
        raise ValueError(NO_MODEL)
    question = [("system", arguments.system)] if arguments.system else []
    question.append(("user", _question(arguments.question)))
    display = _Display()
    graph = _graph(settings, options, shows_drafts=display.console.is_terminal)
    try:
        # Async, because Ctrl-C then cancels the call and closes its request.
        output = asyncio.run(_think(graph, question, display))
    except NoAnswerError as error:
        if arguments.json:
            print(json.dumps(error.record, indent=2))
        raise
    except KeyboardInterrupt:
        if display.answer_so_far:
            display.say(f"The last complete answer:\n{display.answer_so_far}")
        raise
    finally:
        display.end_line()

    record = output["think_twice"]
    if votes := record.get("votes"):
        display.say("Votes: " + ", ".join(f"{one_line(v['key'] or 'prose')} ({v['count']})" for v in votes))
    display.say(_closing_line(record))
    text = output["messages"][-1].text
    if arguments.json:
        print(json.dumps(record, indent=2))
    elif record["answer"] is not None:
        print(printable(text))
    elif text:
        display.say(text)
    return 0 if record["answer"] is not None else 1


def _graph(settings: Settings, options: dict[str, Any], *, shows_drafts: bool) -> Graph:
    if vote := settings.vote():  # Chains run at once, so their drafts would be a jumble.
        options = options | vote
        return create_think_twice_ensemble(settings.load_model(), **options)
    return create_think_twice(settings.load_model(), stream_drafts=shows_drafts, **options)


def _closing_line(record: dict[str, Any]) -> str:
    key = "" if record["key"] is None else f" Key: {one_line(record['key'])}."
    cancelled = f" Cancelled calls: {record['cancelled']}." if record.get("cancelled") else ""
    why = _WHY.get(record["stop_reason"], record["stop_reason"])
    return (
        f"Stopped: {why}.{key} Agreement: {record['agreement']}. "
        f"{record['usage']['output_tokens']:,} output tokens.{cancelled}"
    )


def _question(given: str | None) -> str:
    if given is None and sys.stdin.isatty():
        print("Type the question, then press Ctrl-D.", file=sys.stderr)
    question = sys.stdin.read().removeprefix("\ufeff").strip() if given is None else given
    if not question.strip():
        raise ValueError("The question is empty. Give it as an argument, or on standard input.")
    return question


async def _think(graph: Graph, question: list[tuple[str, str]], display: "_Display") -> dict[str, Any]:
    output: dict[str, Any] = {}
    modes: Any = ["messages", "custom", "values"]
    async for part in graph.astream({"messages": question}, stream_mode=modes, subgraphs=True, version="v2"):
        if part["type"] == "messages" and isinstance(part["data"][0], AIMessageChunk):
            display.draft(part["data"][0])
        elif part["type"] == "custom" and part["data"]["event"] == "round_end":
            display.round(part["data"])
        elif part["type"] == "values" and not part["ns"]:
            output = part["data"]
    return output


class _Display:
    def __init__(self) -> None:
        self.console = console(stderr=True)
        self.mid_line = False
        self.was_reasoning = False
        self.answer_so_far: str | None = None

    def draft(self, chunk: AIMessageChunk) -> None:
        reasoning = reasoning_apart(chunk)
        if chunk.text and self.was_reasoning:
            self.end_line()
        if text := reasoning + chunk.text:
            self.console.print(printable(text), style="dim", end="", soft_wrap=True)
            self.mid_line, self.was_reasoning = not text.endswith("\n"), not chunk.text

    def round(self, event: dict[str, Any]) -> None:
        if event["status"] == "complete":
            self.answer_so_far = event["answer"]
            outcome = one_line(event["key"] or event["answer"])
        else:
            outcome = f"[{event['status']}] {event.get('error', '')}".rstrip()
        tokens = f"{'about ' if event.get('estimated') else ''}{event['output_tokens']:,} tokens"
        self.say(f"{round_name(event)}: {outcome} ({tokens}, {event['seconds']:.1f} s)")

    def say(self, line: str) -> None:
        self.end_line()
        self.console.print(printable(line), soft_wrap=True)

    def end_line(self) -> None:
        if self.mid_line:
            self.console.print()
        self.mid_line = False
