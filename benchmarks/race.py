"""Replay recorded AIME samples through the real vote, with each reply as slow as it is long."""

import asyncio
import json
import random
import sys
import time
from pathlib import Path
from statistics import fmean

import httpx

from benchmarks.tools import judge, model_server
from think_twice import NoAnswerError, create_think_twice_ensemble, load_model

DATA = Path(__file__).parents[2] / "shared/data/samples_aime.jsonl"
TOKENS_PER_SECOND = 5000
PACE = 0.2  # Seconds between questions, so that they do not queue for the processor.
GRACE = 0.5  # Seconds after a vote's end by which the server must have seen its losers go.
SETTINGS = {
    "parallel=8": {"parallel": 8},
    "parallel=4": {"parallel": 4},
    "parallel=None": {},
    "a full vote of eight": {"lead": 8},
}


def draws() -> list[tuple[str, list]]:
    """For each model and question: the right answer, and eight of its samples at random."""
    chance, rows = random.Random(0), map(json.loads, DATA.read_text().splitlines())
    return [
        (row["gold"], chance.sample([*zip(row["answers"], row["tokens"], strict=True)], 8)) for row in rows
    ]


async def vote(graph, name: str, gold: str, samples: list, delay: float) -> tuple[bool, float, float]:
    await asyncio.sleep(delay)
    timed = [[answer, tokens, tokens / TOKENS_PER_SECOND] for answer, tokens in samples]
    started = time.monotonic()
    try:
        record = (await graph.ainvoke({"messages": json.dumps({"name": name, "samples": timed})}))[
            "think_twice"
        ]
    except NoAnswerError as error:
        record = error.record
    return record["answer"] == f"\\boxed{{{gold}}}", started, time.monotonic()


async def measure(url: str, setting: str, questions: list) -> dict[str, float]:
    graph = create_think_twice_ensemble(load_model("replay", base_url=url), max_rounds=1, **SETTINGS[setting])
    names = [f"{setting}/{index}" for index in range(len(questions))]
    votes = (vote(graph, names[index], *each, index * PACE) for index, each in enumerate(questions))
    results = dict(zip(names, await asyncio.gather(*votes), strict=True))
    await asyncio.sleep(GRACE)
    seen = httpx.get(url).json()
    requests = [each for each in seen["ended"] if each[0] in results]
    return {
        "accuracy": 100 * fmean(right for right, _, _ in results.values()),
        "tokens": sum(tokens for _, _, tokens, _ in requests) / len(questions),
        "seconds": fmean(end - start for _, start, end in results.values()),
        "hung up": sum(hung_up for *_, hung_up in requests),
        "ran on": seen["open"] + sum(end > results[name][2] + GRACE for name, end, _, _ in requests),
    }


if not DATA.exists():
    print("skip race: it needs ../shared/data, which is not part of this repository")
    sys.exit()
questions = draws()
every = [(answer == gold, tokens) for gold, samples in questions for answer, tokens in samples]
one_accuracy, one_tokens = 100 * fmean(right for right, _ in every), fmean(tokens for _, tokens in every)
print(f"     one call: {one_accuracy:.1f}%, {one_tokens:,.0f} tokens, on {len(questions)} questions")
figures = {}
with model_server("benchmarks.replay_server") as url:
    for setting in SETTINGS:
        figures[setting] = each = asyncio.run(measure(url, setting, questions))
        each["time"] = each["seconds"] * TOKENS_PER_SECOND / one_tokens
        print(
            f"     {setting}: {each['accuracy']:.1f}%, {each['tokens'] / one_tokens:.1f} times the tokens, "
            f"{each['time']:.2f} times the time, {each['hung up']} requests closed early"
        )
race = figures["parallel=8"]
judge(
    (
        "points that parallel=8 loses to a full vote",
        figures["a full vote of eight"]["accuracy"] - race["accuracy"],
        1,
    ),
    ("its time over one call's", race["time"], 1),
    ("losers that the server did not see disconnect", sum(each["ran on"] for each in figures.values()), 0),
)
