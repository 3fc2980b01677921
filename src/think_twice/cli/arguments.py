"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

from argparse import ArgumentParser, ArgumentTypeError
from importlib.metadata import version


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="think-twice", description="Answer, drop the reasoning, ask again.")
    parser.add_argument("--version", action="version", version=version("think-twice"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(module=module)
        return subparser

    ask = command("ask", "ask", "Answer one question.")
    ask.add_argument("question", nargs="?", help="read from standard input if left out")
    _add_model(ask)
    ask.add_argument("--max-rounds", type=_count, metavar="N", help="default: 4, or 2 for prose")
    ask.add_argument("--chains", type=_count, metavar="N", help="vote over at most N independent chains")
    ask.add_argument("--json", action="store_true", help="print the run's record instead of the answer")
    return parser


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="provider:name, local:REPO, or a name at --base-url")
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server")
    parser.add_argument("--max-tokens", type=_count, metavar="N", help="the most output tokens in a round")
    parser.epilog = "THINK_TWICE_MODEL, _BASE_URL, _API_KEY and _MAX_TOKENS are read from the environment."


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"must be a positive whole number, got {text!r}")
    return int(text)
