"""`think-twice audit`."""

import json
import math
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from think_twice.cli.answer_forms import given_labels
from think_twice.cli.progress import say
from think_twice.cli.terminal import one_line, printable
from think_twice.runs.audit.tally import Tally, audit


def run(arguments: Namespace) -> int:
    labels = given_labels(arguments)
    tally = audit(arguments.file, arguments.out, list(labels or ()), arguments.encoding)
    if arguments.json:
        counts = {"accepted": tally.accepted, "sampled": tally.sampled, "wrong": tally.wrong}
        print(json.dumps({**counts, "upper": tally.upper, "to_check": tally.waiting.total()}))
        if tally.flaw:
            say(_no_bound(tally.flaw))
    else:
        for line in [*_sample_lines(tally), *_mistake_lines(tally), *_waiting_lines(tally)]:
            print(printable(line))
        if arguments.out:
            print(printable(f"Wrote {arguments.out}."))
    if tally.remarks:
        say("\n".join(tally.remarks))
    return 1 if tally.unclear else 0


def _sample_lines(tally: Tally) -> Iterator[str]:
    if not tally.sampled:
        yield f"Accepted rows: {tally.accepted:,}. None is marked `sample`, so there is no bound."
        return
    so_far = f"Wrong in the sample: {tally.wrong:,} of {tally.checked:,}. " if tally.checked else ""
    yield f"{so_far}Accepted rows: {tally.accepted:,}."
    if tally.flaw:
        yield _no_bound(tally.flaw)
    elif (upper := tally.upper) is None:
        yield f"There is no bound until all {tally.sampled:,} rows marked `sample` are decided."
    else:
        percent = math.ceil(upper * 1000) / 10  # Rounded up, so that it is still a bound.
        yield f"With 95% confidence, at most {percent}% of the accepted rows are wrong."


def _no_bound(flaw: str) -> str:
    return f"There is no bound, because {flaw}. It needs each `sample_number` of one batch, once."


def _mistake_lines(tally: Tally) -> Iterator[str]:
    if tally.corrections:
        yield "The sample's mistakes, by label:"
    for label, right in sorted(tally.corrections.items(), key=lambda pair: (-pair[1].total(), pair[0])):
        share = f"{right.total():,} of {tally.checked_by_label[label]:,}"
        yield f"  {one_line(label)}: {share} wrong. Should be: {_counted(right)}."
    if tally.wrong_fields:
        yield f"The sample's mistakes, by field: {_counted(tally.wrong_fields)}."
    if tally.others_corrected:
        yield f"Corrected outside the sample: {tally.others_corrected:,}."


def _waiting_lines(tally: Tally) -> Iterator[str]:
    if not tally.waiting:
        yield "No row is left to check."
        return
    yield f"Still to check: {_counted(tally.waiting)}."
    for name in tally.first_waiting:
        yield f"  {name}"
    if more := tally.waiting.total() - len(tally.first_waiting):
        yield f"  and {more:,} more"


def _counted(counts: Counter[str]) -> str:
    ordered = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{count:,} {one_line(name)}" for name, count in ordered)
