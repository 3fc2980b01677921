"""The calls that release 0.2 saved for a row of a batch. Each has a digest of its place and its prompt."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from think_twice.engine.job import Job
from think_twice.engine.replies import round_of
from think_twice.migrations.checkpoint_0_2 import Older
from think_twice.migrations.rounds_0_2 import upgraded_outcome
from think_twice.rules.conversation import build_prompt, re_ask_text
from think_twice.rules.course import Course, Judged


def saved_row(row: str, attempt: int, lines: Mapping[str, Any], job: Job) -> Older:
    outcomes: dict[str, Any] = {
        call: upgraded_outcome({"reply": line, "seconds": 0.0})
        for call, line in lines.items()
        if "message" in line
    }

    def re_asks() -> Iterator[str | None]:
        """Any that it may have sent, as it carried forward the latest of equal answers."""
        for outcome in outcomes.values():
            shown = round_of(outcome, 1, job.question)
            yield re_ask_text(job.options["template"], Course(shown=shown))
            yield re_ask_text(job.options["template"], Course((Judged(shown, "remark"),), shown=shown))

    def find(place: str, arguments: Any) -> Any:
        if not outcomes or not place.endswith("/main"):
            return None
        _, re_ask = arguments
        chain, round_ = map(int, place.split("/")[:2])
        where = [row, attempt, None if job.options["max_chains"] == 1 else chain, round_]
        for text in [re_ask, *re_asks()]:
            contents = [each.content for each in build_prompt(job.question, text)]
            if found := outcomes.get(hashlib.sha256(ascii([where, contents]).encode()).hexdigest()[:32]):
                return found
        return None

    return find
