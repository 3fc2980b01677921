"""Judge a round: apply the rules, and ask the user's `agree` and `verify` where they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from think_twice.core.errors import AnswerRejected
from think_twice.core.options import Options, Verify
from think_twice.core.records import WorkingRound, last_complete
from think_twice.core.waiting import Waiting, call
from think_twice.loop.host import Host, step_name
from think_twice.loop.replies import StoredReply, restore, with_text
from think_twice.rules.comparing import Comparer, compared_text
from think_twice.rules.returning import has_main_answer, kind_of, repeating, weighed


@dataclass(frozen=True)
class Judge:
    options: Options
    question: list[BaseMessage]
    host: Host
    config: RunnableConfig

    def judged(self, new: WorkingRound, earlier: Sequence[WorkingRound]) -> Waiting[WorkingRound]:
        if new["status"] == "tool_call" and new.get("fallback") and has_main_answer(earlier):
            return {**new, "status": "dissent"}
        if new["status"] != "complete":
            return new
        standing = last_complete(earlier)
        if standing is None:
            return (yield from self._verified(self._keyed(new)))

        comparer = Comparer.of(self.options)
        kind = kind_of(new, standing, self._asked(), comparer)
        if kind == "endorses":
            return {**repeating(new, standing), "agrees": True, "endorsed": True}
        if kind == "remark" or kind == "patch":
            return {**new, "status": kind}
        agrees = kind == "restates" or (yield from self.same(standing, new, f"{new['round']}"))
        new = yield from self._verified({**self._keyed(new), "agrees": agrees})
        return weighed(new, kind, earlier, comparer)

    def edited(self, old: WorkingRound, edit: StoredReply) -> Waiting[WorkingRound]:
        new: WorkingRound = {**old, "answer": restore(edit).text, "agrees": False}
        new.setdefault("replaced", old["answer"] or "")
        new.pop("feedback", None)
        if "validated" in edit:
            new["validated"] = edit["validated"]
        return self._verified(self._keyed(new))

    def same(self, a: Any, b: Any, occasion: str) -> Waiting[bool]:
        """Whether two rounds agree. `occasion` tells this comparison from the run's others."""
        if (a.get("form") == "call") != (b.get("form") == "call"):
            return False
        comparer, texts = Comparer.of(self.options, b.get("form")), (compared_text(a), compared_text(b))
        if comparer.by != "agree":
            return bool(comparer.same(*texts))

        def agree() -> Waiting[bool]:
            return bool((yield from call(comparer.same, *texts)))

        return (yield from self.host.consult(step_name(f"agree/{occasion}", texts), agree, self.config))

    def _keyed(self, round_: WorkingRound) -> WorkingRound:
        return {**round_, "key": Comparer.of(self.options, round_.get("form")).key(compared_text(round_))}

    def _verified(self, new: WorkingRound) -> Waiting[WorkingRound]:
        verify, answer = self.options["verify"], new["answer"] or ""
        if verify is None or new.get("form") == "call":
            return new
        step = step_name(f"verify/{new['round']}", answer)
        verdict = yield from self.host.consult(step, lambda: self._verdict(verify, answer), self.config)
        return cast(WorkingRound, new | verdict)

    def _verdict(self, verify: Verify, answer: str) -> Waiting[Any]:
        try:
            return {"verified": bool((yield from call(verify, answer, self.question)))}
        except AnswerRejected as rejection:
            return {"verified": False, "feedback": str(rejection)}

    def _asked(self) -> str:
        """The instructions and the user's last message."""
        last = next((each for each in reversed(self.question) if each.type == "human"), self.question[-1])
        return "\n".join(each.text for each in self.question if each.type == "system" or each is last)


def standing_reply(
    new: WorkingRound,
    earlier: Sequence[WorkingRound],
    reply: StoredReply | None,
    standing: StoredReply | None,
) -> StoredReply | None:
    """The reply to return after `new`, which came as `reply`, where until now it was `standing`."""
    previous = last_complete(earlier)
    if new["status"] == "complete" and "said" not in new:
        return reply
    if new["status"] == "complete" and reply and not new["agrees"]:  # It went back to an older answer.
        return with_text(reply, new["answer"] or "")
    if previous is None and new["status"] in ("refused", "tool_call"):
        return reply
    has_turned_to_another_tool = previous and previous.get("form") == "call" and new["status"] == "tool_call"
    return reply if has_turned_to_another_tool else standing
