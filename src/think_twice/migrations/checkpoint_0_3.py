"""What format 0.3 saved in a log of paid calls: beside a caller's node, or in a `batch` folder.

Its readings and the results of the user's functions are saved as they are today. Its replies were saved under
a digest of their re-ask, which showed the earliest reply with an answer, where today's shows the latest.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.runtime import ExecutionInfo, get_runtime

from think_twice.core.internals import pending_question
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.log import Steps, digest
from think_twice.migrations.checkpoint_0_2 import about
from think_twice.migrations.rounds_0_3 import cancelled_chains

Finder = Callable[[str, Any], Any]

_REPLY = re.compile(r"(?P<name>\d+/\d+/(?P<role>main|second_opinion|escalation))/(?P<digest>\w{20})")
_PENDING_REVIEW = "pending review of 0.3"


def finder(entries: Mapping[str, Any], prefix: str) -> Finder | None:
    """Looks up the steps that 0.3 saved under `prefix`. `None` if it saved no reply there."""
    replies: dict[str, dict[str, Any]] = {}
    for key, outcome in entries.items():
        step = _REPLY.fullmatch(key, len(prefix)) if key.startswith(prefix) else None
        if step and "role" not in outcome:
            replies.setdefault(step["name"], {})[step["digest"]] = {**outcome, "role": step["role"]}

    def find(name: str, arguments: Any) -> Any:
        if name == "cancelled" and f"{prefix}losers" in entries:
            return cancelled_chains(*entries[f"{prefix}losers"])
        if name not in replies:
            return None
        _, re_ask = arguments
        return replies[name].get(digest(re_ask)) or [*replies[name].values()][-1]

    return find if replies else None


def saved_run(log: NodeLog, steps: Steps, config: RunnableConfig) -> Waiting[Finder | None]:
    """As `finder`. A pending review is tied to the answer that it showed, as today another may stand."""
    find_step = finder(log.entries, steps.prefix)
    if find_step is None:
        return None
    if steps.get(_PENDING_REVIEW) is None:  # Saved, because the next pause takes the old one's place.
        yield from steps.put(_PENDING_REVIEW, (yield from _pending_review(log, config)))
    pending = steps.get(_PENDING_REVIEW)

    def find(name: str, arguments: Any) -> Any:
        key = steps.prefix + name
        if key.rpartition("/")[0] == pending["review"]:  # Its last part counts the attempts to answer it.
            return about(pending["answer"], log.known_answer(key))
        return find_step(name, arguments)

    return find


def _pending_review(log: NodeLog, config: RunnableConfig) -> Waiting[dict[str, str | None]]:
    """The name in the log of the review at which the node paused, and the answer that it showed."""
    notes = [note for key, note in log.entries.items() if key.startswith("question/")]
    _, last_question = max(notes, default=(0, ""))
    task_id = cast(ExecutionInfo, get_runtime().execution_info).task_id
    shown = yield from pending_question(config, task_id)
    if "/review/" not in last_question or not isinstance(shown, dict) or "answer" not in shown:
        return {"review": None, "answer": None}
    return {"review": last_question.rpartition("/")[0], "answer": shown["answer"]}
