"""The method, step by step: think, strip the reasoning, judge the answer, then stop or ask again.

Here `yield from` stands for `await`: see `core/waiting.py`. The standing answer is the latest whole one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError
from langgraph.runtime import get_runtime
from langgraph.types import Overwrite

from think_twice.core.errors import no_answer
from think_twice.core.failures import NoCheckpointerError
from think_twice.core.internals import checkpointer_of
from think_twice.core.limits import lowered, requested_limits
from think_twice.core.options import VoteOptions, round_limit
from think_twice.core.records import StopReason, last_complete, published
from think_twice.core.waiting import Waiting
from think_twice.loop.asking import Call
from think_twice.loop.events import announce
from think_twice.loop.host import Host
from think_twice.loop.judging import Judge, standing_reply
from think_twice.loop.replies import CallOutcome, final_message, read_round, store
from think_twice.loop.review import ask_reviewer
from think_twice.loop.state import NestedStartState, State, Update
from think_twice.rules.agreement import make_record
from think_twice.rules.conversation import check_question
from think_twice.rules.prompt import re_ask_text
from think_twice.rules.stopping import stop_reason

STEPS_PER_ROUND = 3


@dataclass(frozen=True)
class Loop:
    options: VoteOptions
    host: Host | None = None
    """Makes the model calls. Without one, each run brings its own in its config."""
    nested: bool = False
    """Leave the final message, or the lack of an answer, to the code that runs this graph."""

    def start(self, state: NestedStartState, config: RunnableConfig) -> Update:
        """Forget the last turn, and refuse a run that could not finish before it costs anything."""
        check_question(state["messages"])
        context = get_runtime().context
        limits = state.get("limits", {}) if self.nested else requested_limits(self.options, context)
        _check_steps(STEPS_PER_ROUND * round_limit(lowered(self.options, limits)), state, config)
        if self.options["review"] and not checkpointer_of(config):
            raise NoCheckpointerError("review=True needs a checkpointer, on this graph or on its parent.")
        earlier = state.get("earlier_rounds", [])
        return {
            "limits": limits,
            "rounds": Overwrite(earlier),
            "re_ask": re_ask_text(self.options["template"], earlier),
            "raw": _draft(state["messages"]) if self.options["draft"] else None,
            "standing": None,
            "think_twice": None,
        }

    def think(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Make one model call. Its reply is saved before anything else can fail."""
        number, chain = len(state["rounds"]) + 1, state.get("chain")
        call = Call(
            self._question(state), state["re_ask"], config, number, chain, last_complete(state["rounds"])
        )
        announce(chain, "round_start", {"round": number})
        can_end_well = call.standing is not None or self.nested  # A vote has other chains.
        keeps_errors = can_end_well and self.options["on_error"] == "keep"
        host, drafts = self._host(config), self.options["stream_drafts"]
        outcome = yield from host.ask(call, drafts=drafts, keeps_errors=keeps_errors)
        return {"raw": outcome}

    def strip_reasoning(self, state: State, config: RunnableConfig) -> Update:
        """Keep only the answer, as a new round and as the message that would deliver it."""
        number = len(state["rounds"]) + 1
        new, reply = read_round(
            cast(CallOutcome, state["raw"]), number, self._question(state), state["re_ask"]
        )
        if not self.options["keep_reasoning"]:
            new.pop("reasoning", None)
        return {"raw": None, "rounds": [*state["rounds"], new], "candidate": reply}

    def judge(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Decide whether the new round is an answer, whether it agrees, and which reply now stands."""
        *earlier, new = state["rounds"]
        new = yield from self._judge(state, config).judged(new, earlier)
        announce(state.get("chain"), "round_end", published(new))
        self._host(config).saw(rounds := [*earlier, new])
        standing = standing_reply(new, earlier, state.get("candidate"), state["standing"])
        return {"rounds": rounds, "standing": standing}

    def stop(self, state: State, config: RunnableConfig) -> Update:
        reason = stop_reason(state["rounds"], lowered(self.options, state["limits"]))
        return self._finish(state, reason) if reason else {}

    def review(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """With `review=True`, let a person accept or replace the standing answer."""
        rounds, reply, old = state["rounds"], state["standing"], last_complete(state["rounds"])
        if not self.options["review"] or reply is None or old is None:
            return {}
        if old.get("form") == "call":  # `confirm_tools` asks about those.
            return {}
        is_accepted, edit = ask_reviewer(len(rounds), old["answer"], reply, self._host(config).source)
        new = (yield from self._judge(state, config).edited(old, edit)) if edit else old
        update: Update = {
            "rounds": [new if each is old else each for each in rounds],
            "standing": edit or reply,
        }
        if is_accepted or new["verified"]:
            update |= self._finish(
                cast(State, {**state, **update}), "accepted" if is_accepted else "verified"
            )
        return update

    def re_ask(self, state: State, config: RunnableConfig) -> Update:
        """Carry the standing answer forward, and nothing else."""
        return {"re_ask": re_ask_text(self.options["template"], state["rounds"])}

    def _finish(self, state: State, reason: StopReason) -> Update:
        record = make_record(state["rounds"], reason, lowered(self.options, state["limits"]))
        if self.nested:
            return {"think_twice": record}
        if state["standing"] is None:
            raise no_answer(state["rounds"], record)
        return {"think_twice": record, "messages": [final_message(state["standing"], record)]}

    def _question(self, state: State) -> list[BaseMessage]:
        return list(state["messages"][:-1] if self.options["draft"] else state["messages"])

    def _host(self, config: RunnableConfig) -> Host:
        return self.host or Host.of(config)

    def _judge(self, state: State, config: RunnableConfig) -> Judge:
        return Judge(self.options, self._question(state), self._host(config), config)


def _draft(messages: Sequence[BaseMessage]) -> CallOutcome:
    *question, draft = messages
    if not question or not isinstance(draft, AIMessage):
        raise ValueError("draft=True needs a question, followed by an AI message as the draft.")
    return {"reply": store(draft), "seconds": 0.0, "is_draft": True}


def _check_steps(needed: int, state: NestedStartState, config: RunnableConfig) -> None:
    if needed > state["steps_left"]:
        raise GraphRecursionError(
            f"This run may take {needed} steps, which recursion_limit={config.get('recursion_limit')} does "
            f"not allow. Pass {{'recursion_limit': {needed + 1}}} as its config."
        )
