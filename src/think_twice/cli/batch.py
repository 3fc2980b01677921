"""`think-twice batch`."""

import asyncio
import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from langchain_core.messages import HumanMessage

from think_twice.cli.answer_forms import given_labels, given_schema
from think_twice.cli.progress import Meter, exit_status, resumable, say, show_prompt
from think_twice.cli.terminal import printable
from think_twice.core.options import Options, votes
from think_twice.core.records import Agreement
from think_twice.rules.conversation import asking_for_a_label
from think_twice.runs.batch.checks import SAMPLE, TRUSTED
from think_twice.runs.batch.folder import Batch
from think_twice.runs.batch.questions import read_questions
from think_twice.runs.batch.table import Table
from think_twice.runs.folder import given_options
from think_twice.runs.prompts import Message
from think_twice.runs.runner import most_common
from think_twice.runs.schema_sampler import sampler_for
from think_twice.runs.schemas import with_schema
from think_twice.settings import Settings

_DOUBTS_IN_WORDS = {"error": "with an error", "disputed": "with disputed fields"}
_NOTHING_INDEPENDENT = (
    "This run has no second opinion and no vote, so no row will be accepted. --max-rounds and "
    "THINK_TWICE_MAX_ROUNDS turn the default one off. To have it, start a new --out with --second-opinion."
)


def run(arguments: Namespace) -> int:
    settings = Settings.read(vars(arguments))
    labels, schema = given_labels(arguments), given_schema(arguments)
    system = with_schema(arguments.system, schema)
    questions, left_out = read_questions(arguments.file, arguments.prompt, system, arguments.encoding)
    batch = Batch(arguments.file, arguments.out, questions, arguments.sample)

    named = _named_options(settings, vars(arguments) | {"labels": labels}, batch)
    options, models = settings.load_models(_with_chain_limit(named))
    sampler = sampler_for(schema, models, options)
    with batch.locked():
        batch.prepare(_set_up(settings, arguments, named | {"schema": schema}))
        show_prompt("The first prompt", _as_sent(batch.asked[0].messages, options), left_out)
        if not (options["second_opinion"] or votes(options)):
            say(_NOTHING_INDEPENDENT)
        done = len(batch.finished())
        with resumable(batch.path), Meter("rows", done, len(batch.asked)) as meter:
            halted = asyncio.run(batch.run(models, options, sampler, arguments.concurrency, meter.count))
        table = batch.write()

    for line in _closing_lines(batch, table, has_labels=bool(labels)):
        print(printable(line))
    errors = batch.errors()
    total = [f"{errors.total():,} of {len(questions):,} rows are marked with an error:"] if errors else []
    return exit_status([*total, *most_common(errors), *filter(None, [halted])])


def _named_options(settings: Settings, flags: Mapping[str, Any], batch: Batch) -> dict[str, Any]:
    """The loop's options, with models by name."""
    given, defaults = settings.command_options(flags)
    if not (settings.vote() or settings.max_rounds):
        defaults["second_opinion"] = True
    paid = batch.paid_settings()
    if paid is not None:  # A run that began without a default goes on without it.
        defaults = {name: value for name, value in defaults.items() if name in paid}
    return given_options(defaults | given)


def _with_chain_limit(named: dict[str, Any]) -> dict[str, Any]:
    """Only a run of release 0.2 has a lead without a limit, and there a lead alone started no vote."""
    return {"max_chains": named.get("parallel", 1), **named} if "lead" in named else named


def _set_up(settings: Settings, arguments: Namespace, named: Mapping[str, Any]) -> dict[str, Any]:
    """All that a later run in the same folder may not change."""
    sampling = settings.sampling()
    sampling.pop("max_tokens", None)  # It may be raised for the rows that were cut off.
    return {
        "model": settings.model,
        "base_url": settings.base_url,
        "sampling": sampling,
        "system": arguments.system,
        "prompt": arguments.prompt,
        **{name: value for name, value in named.items() if value and name != "reader"},
    }


def _as_sent(messages: list[Message], options: Options) -> list[Message]:
    if not options["labels"]:
        return messages
    *earlier, last = messages
    (asking,) = asking_for_a_label([HumanMessage(last["content"])], options["labels"], in_system=False)
    return [*earlier, last | {"content": asking.text}]


def _closing_lines(batch: Batch, table: Table, *, has_labels: bool) -> Iterator[str]:
    finished = batch.finished()
    agreements = Counter(each["agreement"] or "unknown" for each in finished)
    counts = ", ".join(f"{agreements[name]:,} {name}" for name in get_args(Agreement))
    yield f"{counts}. {batch.output_tokens():,} output tokens. Wrote {batch.out}."

    unlabelled = {each["job"] for each in finished if has_labels and each["key"] is None}
    doubts = Counter(
        "without a label" if row in unlabelled else _DOUBTS_IN_WORDS.get(check, check)
        for row, check in table.checks.items()
        if check and check != SAMPLE
    )
    if doubts:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in doubts.most_common())
        yield f"Check {doubts.total():,} of {len(table.checks):,} rows: {reasons}."
    cut_off = sum(each.get("was_cut_off", False) and each["agreement"] not in TRUSTED for each in finished)
    if cut_off:
        yield f"In {cut_off:,} of them, a reply was cut off. To avoid that in a new run, raise --max-tokens."

    decision = table.headers().review["decision"]
    audit = shlex.join(["think-twice", "audit", str(batch.out)])
    if sampled := sum(check == SAMPLE for check in table.checks.values()):
        yield (
            f"Accepted rows can be wrong too. To find out how many, check the {sampled:,} marked `sample`, "
            f"fill in `{decision}`, and run: {audit}"
        )
    elif doubts.total() < len(table.checks):
        yield f"Accepted rows can be wrong too. To find out how many, pass --sample N, and then run: {audit}"
    else:
        yield f"No row is accepted. Fill in `{decision}`, and run: {audit}"
