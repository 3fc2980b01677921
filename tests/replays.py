"""Check what `recommend` predicts against the real graph, on a simulated clock."""

import asyncio
import random
import selectors
from statistics import fmean

import pytest
from langchain_core.outputs import ChatGeneration, ChatResult

import think_twice
from eval_runs import number_of, results, without_report
from helpers import chain_of, cut, reply, round_of, thought, write_rows
from think_twice.engine.reader import READS_KEY
from think_twice.evaluation import evaluate
from think_twice.testing import ScriptedModel

TOKENS_A_SECOND = 64  # A power of two, so that sums of times are exact.
LONGEST_FREE_READING = 200
SENTENCES = [
    "It was the red fox from the hill farm.",
    "The red fox from the hill took it.",
    "Most likely a fox from the hill farm took it.",
    "Nobody in the village knows who took it.",
]
REMARK = "I have been through my previous answer, and have nothing to add. " * 4
REPLIES = {
    "values": [*map(thought, (1, 1, 1, 2, 3, "x=1", "y=1")), REMARK, None],
    "units": ["Answer: 1 km", "Answer: 1 m", "Answer: 1", "Answer: 2", "What should I change?"],
    "sentences": SENTENCES,
    "prose": [f"{sentence} " * 30 for sentence in SENTENCES],
    "talk": [thought(1), thought(2), REMARK, "Yes, that is correct.", None],
}


def varied(kinds):
    """A script in which question n gets replies of the nth kind, of many lengths."""

    def script(question, sample, round_):
        chance = random.Random(f"{question} {sample} {round_}")
        text, tokens = chance.choice(REPLIES[kinds[question]]), chance.randint(1, 8000)
        if text and len(text) > LONGEST_FREE_READING:  # A replay bills the reading of a repeated text again.
            text += f"Take {sample}{round_}."
        return cut(tokens=tokens) if text is None else reply(text, tokens)

    return script


def is_right(answer, _reference=None):
    return "fox from the hill farm" in answer or (
        think_twice.answer_key(answer) == "1" and " m" not in answer
    )


class Model(ScriptedModel):
    """Only its readings of long replies cost tokens, which keeps the sums easy to follow."""

    def _reply(self, messages, settings):
        text = messages[-1].response_metadata.get(READS_KEY)
        if text is None:
            return super()._reply(messages, settings)
        if len(text) <= LONGEST_FREE_READING:
            return reply(text, 0)
        return reply("[[EMPTY]]" if REMARK in text else "[[LONG]]" if "Nobody" in text else "fox", 7)


def timed_run(out, script, count, *, wrap=lambda make: make(), **options):
    """A run whose every reply took as long as it is long."""
    rows = [{"question": f"Q{number}", "answer": "1"} for number in range(count)]

    def line(prompt):
        return script(number_of(prompt), chain_of(prompt) - 1, round_of(prompt))

    with without_report():
        evaluate(wrap(lambda: Model(line)), rows, out=out, grader=is_right, **options)
    return as_slow_as_long(out)


def as_slow_as_long(out):
    """A scripted model's own times are noise, which would decide the races."""
    timed = [each | {"seconds": each["output_tokens"] / TOKENS_A_SECOND} for each in results(out)]
    for each in timed:
        each.get("reader", {})["seconds"] = 0
    write_rows(out / "results.jsonl", timed)
    return out


def assert_as_predicted(found, script, count, samples, *, wrap=lambda make: make(), **options):
    for setting in found["settings"]:
        arguments = setting["arguments"] | options
        runs = [
            run for first in range(samples) for run in _runs(script, count, samples, first, arguments, wrap)
        ]
        actual = {name: fmean(run[name] for run in runs) for name in ("accuracy", "tokens", "seconds")}
        assert {name: setting[name] for name in actual} == pytest.approx(actual), (arguments, actual)
        assert set(setting["labels"]) == {run["agreement"] for run in runs}, arguments
        for label, figures in setting["labels"].items():
            grades = [run["accuracy"] for run in runs if run["agreement"] == label]
            shares = {"share": len(grades) / len(runs), "wrong": grades.count(False) / len(runs)}
            assert figures == pytest.approx(shares | {"accuracy": fmean(grades)}), arguments


def _runs(script, count, samples, first, arguments, wrap):
    is_vote, written = "max_chains" in arguments, []

    def line(prompt):
        place = prompt[-1].response_metadata.get("sample", {})
        sample = first + (place["chain"] - 1 if is_vote else "role" in place)
        return script(number_of(prompt), sample % samples, round_of(prompt))

    class Slow(Model):
        async def _agenerate(self, messages, *_, **__):
            message, loop = self._reply(messages, {}), asyncio.get_running_loop()
            began = loop.time()
            if READS_KEY in messages[-1].response_metadata:  # It takes no time.
                written.append(message.usage_metadata["output_tokens"])
                return ChatResult(generations=[ChatGeneration(message=message)])
            try:
                await asyncio.sleep(message.usage_metadata["output_tokens"] / TOKENS_A_SECOND)
            finally:  # A cancelled call is billed up to the cancel.
                written.append((loop.time() - began) * TOKENS_A_SECOND)
            return ChatResult(generations=[ChatGeneration(message=message)])

    create = think_twice.create_think_twice_ensemble if is_vote else think_twice.create_think_twice
    graph = create(wrap(lambda: Slow(line, disable_streaming=True)), **arguments)
    for question in range(count):
        written.clear()
        with asyncio.Runner(loop_factory=_SimulatedClock) as runner:
            try:
                record = runner.run(graph.ainvoke({"messages": f"Q{question}"}))["think_twice"]
            except think_twice.NoAnswerError as error:
                record = error.record
            spent = {"tokens": sum(written), "seconds": runner.get_loop().time()}
        yield {"accuracy": is_right(record["answer"] or ""), "agreement": record["agreement"], **spent}


class _SimulatedClock(asyncio.SelectorEventLoop):
    """Nothing really waits: once every task is blocked, the clock jumps to the next reply's end."""

    def __init__(self):
        self.now, loop = 0.0, self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task waits for ever"
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now

    def run_in_executor(self, executor, function, *args):
        done = self.create_future()
        try:
            done.set_result(function(*args))
        except Exception as error:
            done.set_exception(error)
        return done
