"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, _MutuallyExclusiveGroup
from importlib.metadata import version
from pathlib import Path

from think_twice.cli.argument_types import count, whole_number
from think_twice.cli.report_arguments import add_no_sandbox, add_recommend, add_report

_DATASET = "aime2024, math500, gpqa-diamond, livecodebench, NAME=PATH for a copy of one, or your own file"
_MODEL_VARIABLES = ("MODEL", "BASE_URL", "API_KEY", "MAX_TOKENS", "MODEL_OPTIONS", "TIMEOUT", "DEBUG")
_THINKING_VARIABLES = (
    *("MAX_ROUNDS", "TOKEN_BUDGET", "SECOND_OPINION", "ESCALATE_TO", "READER"),
    *("MAX_CHAINS", "LEAD", "PARALLEL"),
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="think-twice", description="Answer, drop the reasoning, ask again.")
    parser.add_argument("--version", action="version", version=version("think-twice"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str) -> ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(function=function)
        return subparser

    _add_ask(command("ask", "ask:run", "Answer one question."))
    _add_batch(command("batch", "batch:run", "Answer every row of a file."))
    _add_audit(command("audit", "audit:run", "Read a checked batch, and bound how many rows are wrong."))
    _add_eval(command("eval", "evaluate:evaluate", "Measure what re-asking does for a model."))
    add_report(command("report", "report:report", "Write a run's summary and report again."))
    add_recommend(
        command("recommend", "report:recommend", "Replay a run under every setting, and recommend one.")
    )
    _add_corrections(
        command("corrections", "evaluate:corrections", "Write corrected answers as training data.")
    )
    return parser


def _add_ask(parser: ArgumentParser) -> None:
    parser.add_argument("question", nargs="?", help="read from standard input if left out")
    _add_thinking(parser, second_opinion="none")
    parser.add_argument("--json", action="store_true", help="print the run's record instead of the answer")


def _add_batch(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV, JSON Lines, JSON, xlsx or Parquet")
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="its suffix picks the format")
    _add_file(parser, at_once="rows")
    parser.add_argument(
        "--sample",
        type=whole_number,
        metavar="N",
        help="accepted rows to mark for a check; default: a tenth, and at most 200",
    )
    _add_thinking(parser, second_opinion="the same model, unless you set a number of rounds or a vote")


def _add_audit(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="what batch wrote, with `decision` filled in")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the table with a column `final`")
    parser.add_argument("--json", action="store_true", help="print the counts and the bound as JSON")
    _add_encoding(parser)
    _add_labels(parser.add_mutually_exclusive_group())


def _add_eval(parser: ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", metavar="DATASET", help=_DATASET)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run folder; default: runs/DATASET")
    parser.add_argument("--rounds", type=count, metavar="N", help="default: 2")
    _add_answer_form(parser)
    _add_run(parser, samples="the paper's, or 4 for a file")
    _name_variables(parser, "READER")


def _add_corrections(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help=_DATASET)
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="JSON Lines to write")
    parser.add_argument("--max-rounds", dest="rounds", type=count, metavar="N", help="default: 4")
    _add_run(parser, samples="1")
    parser.set_defaults(labels=None, labels_file=None, schema_file=None, reader=None)
    _name_variables(parser)


def _add_run(parser: ArgumentParser, *, samples: str) -> None:
    _add_model(parser)
    parser.add_argument("--temperature", type=float, metavar="T", help="default: 0.6, or the provider's")
    parser.add_argument("--top-p", type=float, metavar="P", help="default: 0.95, or the provider's")
    _add_file(parser, at_once="calls")
    parser.add_argument("--answer-column", metavar="NAME", help="the column that holds the right answer")
    parser.add_argument(
        "--kind", choices=["math", "choice", "code", "text"], help="how to grade your own file"
    )
    parser.add_argument("--samples", type=count, metavar="K", help=f"chains per question; default: {samples}")
    parser.add_argument("--limit", type=count, metavar="N", help="only the first N questions of a dataset")
    parser.add_argument(
        "--months", type=_months, metavar="FROM:TO", help="LiveCodeBench's contests, such as 2025-01:2025-04"
    )
    add_no_sandbox(parser)


def _add_file(parser: ArgumentParser, *, at_once: str) -> None:
    parser.add_argument("--prompt", metavar="TEXT", help="the whole prompt, from columns: 'Ticket: {body}'")
    _add_encoding(parser)
    parser.add_argument(
        "--concurrency", type=count, default=8, metavar="C", help=f"{at_once} at once; default: 8"
    )


def _add_thinking(parser: ArgumentParser, *, second_opinion: str) -> None:
    _add_model(parser)
    _name_variables(parser, *_THINKING_VARIABLES)
    parser.add_argument(
        "--max-rounds",
        type=lambda text: text if text == "auto" else count(text),
        metavar="N",
        help="the most rounds in a chain; default: auto, which is up to 4, but 1 for an essay",
    )
    parser.add_argument(
        "--converge-after",
        type=lambda text: text if text == "none" else count(text),
        metavar="N",
        help="stop after N equal answers in a row; or none, to run every round",
    )
    parser.add_argument(
        "--chains", dest="max_chains", type=count, metavar="N", help="vote over at most N independent chains"
    )
    parser.add_argument("--lead", type=count, metavar="N", help="end the vote when an answer leads by N")
    parser.add_argument("--parallel", type=count, metavar="N", help="race N chains, and cancel the losers")
    parser.add_argument(
        "--second-opinion",
        action="append",
        nargs="?",
        const="true",
        type=_model,
        metavar="MODEL",
        help="also get a blind answer, from the same model or this one; repeat it for a vote; or none; "
        f"default: {second_opinion}",
    )
    parser.add_argument(
        "--escalate-to", metavar="MODEL", help="the model that answers when the others differ"
    )
    _add_answer_form(parser)


def _add_answer_form(parser: ArgumentParser) -> None:
    parser.add_argument("--reader", metavar="MODEL", help="who reads an answer that no rule can; or none")
    forms = parser.add_mutually_exclusive_group()
    _add_labels(forms)
    forms.add_argument(
        "--schema", dest="schema_file", type=Path, metavar="FILE", help="a JSON Schema that answers must fit"
    )


def _add_labels(forms: _MutuallyExclusiveGroup) -> None:
    forms.add_argument(
        "--label", dest="labels", action="append", metavar="TEXT", help="an answer to choose from; repeatable"
    )
    forms.add_argument(
        "--labels",
        dest="labels_file",
        type=Path,
        metavar="FILE",
        help="a table with the columns `label` and `description`",
    )


def _add_encoding(parser: ArgumentParser) -> None:
    parser.add_argument("--encoding", metavar="NAME", help="of a CSV or TSV file, such as cp1252")


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="provider:name, local:REPO, or a name at --base-url")
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server")
    parser.add_argument("--max-tokens", type=count, metavar="N", help="the most output tokens in a round")
    parser.add_argument(
        "--model-option",
        dest="model_options",
        type=_model_option,
        action="append",
        metavar="NAME=VALUE",
        help="any model setting, as JSON or else text; repeatable",
    )
    parser.add_argument("--system", metavar="TEXT", help="the system prompt")
    parser.add_argument("--template", metavar="TEXT", help="the re-ask text, with {answer} or {key} in it")
    parser.add_argument(
        "--key", action="append", metavar="FIELD", help="compare JSON answers by this field; repeatable"
    )


def _name_variables(parser: ArgumentParser, *beyond_the_models: str) -> None:
    names = ", ".join(f"THINK_TWICE_{name}" for name in (*_MODEL_VARIABLES, *beyond_the_models))
    parser.epilog = f"These are read from the environment, unless a flag overrides them: {names}."


def _model_option(text: str) -> tuple[str, object]:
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


def _months(text: str) -> tuple[str, str]:
    if not (months := re.fullmatch(r"(\d{4}-\d\d):(\d{4}-\d\d)", text)):
        raise ArgumentTypeError(f"must look like 2024-08:2025-01, got {text!r}")
    return months[1], months[2]
