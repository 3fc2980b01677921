"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import json
import math
import re
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

_DATASET = "aime2024, math500, gpqa-diamond, livecodebench, NAME=PATH for a copy of one, or your own file"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="think-twice", description="Answer, drop the reasoning, ask again.")
    parser.add_argument("--version", action="version", version=version("think-twice"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str) -> ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(function=function)
        return subparser

    ask = command("ask", "ask:run", "Answer one question.")
    ask.add_argument("question", nargs="?", help="read from standard input if left out")
    _add_thinking(ask)
    ask.add_argument("--json", action="store_true", help="print the run's record instead of the answer")

    batch = command("batch", "batch:run", "Answer every row of a file.")
    batch.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV, JSON Lines, JSON, xlsx or Parquet")
    batch.add_argument("--out", type=Path, metavar="FILE", required=True, help="its suffix picks the format")
    _add_thinking(batch)
    _add_file(batch, at_once="rows")

    evaluate = command("eval", "evaluate:evaluate", "Measure what re-asking does for a model.")
    evaluate.add_argument("datasets", nargs="+", metavar="DATASET", help=_DATASET)
    evaluate.add_argument("--out", type=Path, metavar="DIR", help="the run folder; default: runs/DATASET")
    evaluate.add_argument("--rounds", type=_count, metavar="N", help="default: 2")
    _add_labels(evaluate)
    _add_run(evaluate, samples="the paper's, or 4 for a file")

    report = command("report", "report:report", "Write a run's summary and report again.")
    report.add_argument("folder", type=Path, metavar="DIR")
    report.add_argument("--regrade", action="store_true", help="first grade the stored replies again")
    _add_no_sandbox(report)

    recommend = command(
        "recommend", "report:recommend", "Replay a run under every setting, and recommend one."
    )
    recommend.add_argument("folder", type=Path, metavar="DIR")
    recommend.add_argument(
        "--budget", type=_count, metavar="TOKENS", help="the most per question, on average"
    )
    recommend.add_argument(
        "--seconds", type=_seconds, metavar="S", help="the longest wait per question, on average"
    )
    recommend.add_argument("--all", action="store_true", help="list every setting, not only the frontier")

    corrections = command("corrections", "evaluate:corrections", "Write corrected answers as training data.")
    corrections.add_argument("dataset", metavar="DATASET", help=_DATASET)
    corrections.add_argument("--out", type=Path, metavar="FILE", required=True, help="JSON Lines to write")
    corrections.add_argument("--max-rounds", dest="rounds", type=_count, metavar="N", help="default: 4")
    _add_run(corrections, samples="1")
    return parser


def _add_run(parser: ArgumentParser, *, samples: str) -> None:
    _add_model(parser)
    parser.add_argument("--temperature", type=float, metavar="T", help="default: 0.6, or the provider's")
    parser.add_argument("--top-p", type=float, metavar="P", help="default: 0.95, or the provider's")
    _add_file(parser, at_once="calls")
    parser.add_argument("--answer-column", metavar="NAME", help="the column that holds the right answer")
    parser.add_argument(
        "--kind", choices=["math", "choice", "code", "text"], help="how to grade your own file"
    )
    parser.add_argument(
        "--samples", type=_count, metavar="K", help=f"chains per question; default: {samples}"
    )
    parser.add_argument("--limit", type=_count, metavar="N", help="only the first N questions of a dataset")
    parser.add_argument(
        "--months", type=_months, metavar="FROM:TO", help="LiveCodeBench's contests, such as 2025-01:2025-04"
    )
    _add_no_sandbox(parser)


def _add_file(parser: ArgumentParser, *, at_once: str) -> None:
    parser.add_argument("--prompt", metavar="TEXT", help="the whole prompt, from columns: 'Ticket: {body}'")
    parser.add_argument("--encoding", metavar="NAME", help="of a CSV or TSV file, such as cp1252")
    parser.add_argument(
        "--concurrency", type=_count, default=8, metavar="C", help=f"{at_once} at once; default: 8"
    )


def _add_thinking(parser: ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument("--max-rounds", type=_count, metavar="N", help="default: 4, or 2 for prose")
    parser.add_argument(
        "--chains", dest="max_chains", type=_count, metavar="N", help="vote over at most N independent chains"
    )
    parser.add_argument("--lead", type=_count, metavar="N", help="end the vote when an answer leads by N")
    parser.add_argument("--parallel", type=_count, metavar="N", help="race N chains, and cancel the losers")
    parser.add_argument(
        "--second-opinion",
        action="append",
        nargs="?",
        const="true",
        type=_model,
        metavar="MODEL",
        help="also get a blind answer, from the same model or this one; repeat it for a vote; or none",
    )
    parser.add_argument(
        "--escalate-to", metavar="MODEL", help="the model that answers when the others differ"
    )
    parser.add_argument("--reader", metavar="MODEL", help="who reads an answer that no rule can; or none")
    _add_labels(parser)


def _add_labels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--label", dest="labels", action="append", metavar="TEXT", help="an answer to choose from; repeatable"
    )


def _add_no_sandbox(parser: ArgumentParser) -> None:
    parser.add_argument("--no-sandbox", action="store_true", help="unsafe: run model-written code unconfined")


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="provider:name, local:REPO, or a name at --base-url")
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server")
    parser.add_argument("--max-tokens", type=_count, metavar="N", help="the most output tokens in a round")
    parser.add_argument(
        "--model-option",
        dest="model_options",
        type=_model_option,
        action="append",
        metavar="NAME=VALUE",
        help="any model setting, as JSON or else text; repeatable",
    )
    parser.add_argument("--system", metavar="TEXT", help="the system prompt")
    parser.add_argument("--template", metavar="TEXT", help="the re-ask text, with {answer} in it")
    parser.add_argument(
        "--key", action="append", metavar="FIELD", help="compare JSON answers by this field; repeatable"
    )
    parser.epilog = "THINK_TWICE_MODEL, _BASE_URL, _API_KEY and _MAX_TOKENS are read from the environment."


def _model_option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise ArgumentTypeError("must look like temperature=0.6")
    try:
        return name.strip(), json.loads(value)
    except ValueError:
        return name.strip(), value


def _model(text: str) -> str:
    if len(text.split()) != 1 and not text.startswith("local:"):
        raise ArgumentTypeError(f"{text!r} is no model's name. Put the question before this flag.")
    return text


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"must be a positive number, got {text!r}")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"must be a positive whole number, got {text!r}")
    return int(text)


def _months(text: str) -> tuple[str, str]:
    if not (months := re.fullmatch(r"(\d{4}-\d\d):(\d{4}-\d\d)", text)):
        raise ArgumentTypeError(f"must look like 2024-08:2025-01, got {text!r}")
    return months[1], months[2]
