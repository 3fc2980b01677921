"""`think-twice ask`: the answer goes to stdout, and everything else to stderr."""

import asyncio
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from think_twice.cli.answer_forms import given_labels, given_schema
from think_twice.cli.progress import say
from think_twice.cli.terminal import console, one_line, printable
from think_twice.core.errors import NoAnswerError
from think_twice.core.records import Record, round_name
from think_twice.core.waiting import Waiting, arun
from think_twice.engine.job import Job
from think_twice.engine.replies import restore, round_of
from think_twice.engine.run import answer
from think_twice.engine.samplers import Call, Sampler
from think_twice.engine.streams import Relay, with_handler
from think_twice.models.sampling import with_usage_in_stream
from think_twice.rules.rounds import StoredReply
from think_twice.runs.prompts import as_messages
from think_twice.runs.schema_sampler import sampler_for
from think_twice.runs.schemas import with_schema
from think_twice.settings import NO_MODEL, Settings
from think_twice.text.reasoning import reasoning_apart

_WHY = {
    "converged": "the answers agree",
    "escalated": "the model of --escalate-to answered",
    "max_rounds": "the round limit",
    "budget": "the token budget is spent",
    "refused": "the model refused",
    "tool_call": "the model called a tool",
    "error": "a model call failed",
    "max_chains": "the chain limit",
    "incomparable": "the answers cannot be compared",
}


def run(arguments: Namespace) -> int:
    settings = Settings.read(vars(arguments))
    if not settings.model:
        raise ValueError(NO_MODEL)
    labels, schema = given_labels(arguments), given_schema(arguments)
    opinion = (arguments.second_opinion or ["true"])[-1]
    if arguments.question is None and opinion != "true":
        say(f"{opinion!r} is the model of --second-opinion, so the question must be on standard input.")
    question = as_messages(_question(arguments.question), [], with_schema(arguments.system, schema))
    given, defaults = settings.command_options(vars(arguments) | {"labels": labels})
    options, models = settings.load_models(defaults | given)
    display = _Display(sampler_for(schema, models, options))
    job = Job(convert_to_messages(question), options, models, display, {})
    job.announce = display.round
    try:
        # Async, because Ctrl-C then cancels the call and closes its request.
        record, reply, *_ = asyncio.run(arun(answer(job)))
    except NoAnswerError as error:
        if arguments.json:
            print(json.dumps(error.record, indent=2))
        raise
    except KeyboardInterrupt:
        if display.standing:
            display.say(f"The answer so far:\n{display.standing[min(display.standing)]}")
        raise
    finally:
        display.end_line()

    for line in _closing_lines(record):
        display.say(line)
    text = restore(reply).text if reply else ""
    if arguments.json:
        print(json.dumps(record, indent=2))
    elif record["answer"] is not None:
        print(printable(text))
    elif text:
        display.say(text)
    return 0 if record["answer"] is not None else 1


def _closing_lines(record: Record) -> Iterator[str]:
    if votes := record.get("votes"):
        yield "Votes: " + ", ".join(f"{one_line(v['key'] or 'no key')} ({v['count']})" for v in votes)
    if record["disputed"]:
        yield f"Disputed fields: {', '.join(map(one_line, record['disputed']))}"
    if record["agreement"] == "repeated":
        yield "The model repeated the answer that it was shown. Only --second-opinion checks it blind."
    key = "" if record["key"] is None else f" Key: {one_line(record['key'])}."
    cancelled = f" Cancelled calls: {record['cancelled']}." if record.get("cancelled") else ""
    why = _WHY.get(record["stop_reason"], record["stop_reason"])
    yield (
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


class _Display(Sampler):
    """Shows each round as it happens."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        self.console = console(stderr=True)
        self.mid_line = False
        self.was_reasoning = False
        self.standing: dict[int, str | None] = {}
        """The answer that each chain would return now."""

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        chain = call.chain or 1
        is_opinion = call.role == "second_opinion"
        if call.standing:
            self.standing[chain] = call.standing["answer"]
        if self.console.is_terminal and not (call.chain or is_opinion):  # Drafts at once would be a jumble.
            call = call.sent_to(with_usage_in_stream(call.model.runnable))
            config = with_handler(config, Relay(self.draft))
        reply = yield from self.sampler.ask(call, config)
        new = round_of({"role": call.role, "reply": reply, "seconds": 0}, call.round, call.question)
        if new["status"] == "complete" and not is_opinion:  # The opinion beside it may take long yet.
            self.standing.setdefault(chain, new["answer"])
        return reply

    def draft(self, chunk: BaseMessage) -> None:
        reasoning = reasoning_apart(chunk)
        if chunk.text and self.was_reasoning:
            self.end_line()
        if text := reasoning + chunk.text:
            self.console.print(printable(text), style="dim", end="", soft_wrap=True)
            self.mid_line = not text.endswith("\n")
            self.was_reasoning = not chunk.text

    def round(self, event: dict[str, Any]) -> None:
        if event["event"] != "round_end":
            return
        if event["status"] == "complete":
            outcome = one_line(event["key"] or event["answer"])
        else:
            outcome = f"[{event['status']}] {event.get('error', '')}".rstrip()
        tokens = f"{'about ' if event.get('estimated') else ''}{event['output_tokens']:,} tokens"
        model = f"{one_line(event['model'])}, " if event["model"] and "role" in event else ""
        self.say(f"{round_name(event)}: {outcome} ({model}{tokens}, {event['seconds']:.1f} s)")
        if failure := event.get("reader", {}).get("error"):
            self.say(f"The reader failed: {failure}")

    def say(self, line: str) -> None:
        self.end_line()
        self.console.print(printable(line), soft_wrap=True)

    def end_line(self) -> None:
        if self.mid_line:
            self.console.print()
        self.mid_line = False
