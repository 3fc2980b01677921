"""The nodes of the loop: `think`, `strip-reasoning` and `re-ask`, and the one that starts a run."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.errors import GraphBubbleUp, GraphRecursionError
from langgraph.runtime import get_runtime
from langgraph.types import Overwrite, interrupt

from think_twice.core.errors import AnswerRejected, MistakeError, describe, no_answer
from think_twice.core.options import Options, lowered, requested_limits, round_limit
from think_twice.core.records import StopReason, WorkingRound, last_complete, make_record, published
from think_twice.core.waiting import Waiting, call
from think_twice.loop.asking import Ask, Turn, call_config
from think_twice.loop.rounds import read_round
from think_twice.loop.state import Raw, StartState, State, final_message, store
from think_twice.rules.comparing import Comparer
from think_twice.rules.conversation import as_new_sample, build_prompt, check_question
from think_twice.rules.prompt import re_ask_text
from think_twice.rules.stopping import stop_reason
from think_twice.text.answers import answer_key, is_endorsement, same_answer

logger = logging.getLogger("think_twice")

Update = dict[str, Any]
STEPS_PER_ROUND = 3


@dataclass(frozen=True)
class Loop:
    ask: Ask
    options: Options
    nested: bool = False
    """Leave the final message to the caller, so that it reaches a stream once and from there."""
    may_abstain: bool = False
    """Record a run that has no answer instead of raising, as a chain of an ensemble does."""
    fits: Callable[[str, RunnableConfig], bool] | None = None
    """Whether a reviewer's answer can stand in for the model's."""

    def start(self, state: StartState, config: RunnableConfig) -> Update:
        """Forget the last turn, and refuse a run that could not finish before it costs anything."""
        check_question(state["messages"])
        given = state.get("limits") if self.nested else None
        limits = given or requested_limits(self.options, get_runtime().context)
        check_steps(STEPS_PER_ROUND * round_limit(lowered(self.options, limits)), state["steps_left"], config)
        if self.options["review"] and not config["configurable"].get(CONFIG_KEY_CHECKPOINTER):
            raise ValueError("review=True needs a checkpointer, on this graph or on its parent.")

        raw: Raw | None = None
        if self.options["draft"]:
            *question, draft = state["messages"]
            if not question or not isinstance(draft, AIMessage):
                raise ValueError("draft=True needs a question, followed by an AI message as the draft.")
            raw = {"reply": store(draft), "seconds": 0.0, "is_draft": True}
        earlier = state.get("earlier_rounds", [])
        fresh = {"limits": limits, "raw": raw, "kept": None, "think_twice": None}
        return fresh | {"rounds": Overwrite(earlier), "re_ask": self._re_ask_text(last_complete(earlier))}

    def think(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Make one model call, and save its reply before anything else can fail."""
        number, chain = len(state["rounds"]) + 1, state.get("chain")
        turn = Turn(
            prompt=as_new_sample(build_prompt(self._question(state), state["re_ask"]), number, chain),
            config=call_config(config, number, chain, stream=self.options["stream_drafts"]),
            round=number,
            has_answer=last_complete(state["rounds"]) is not None,
        )
        _announce(state, {"event": "round_start", "round": number})
        started = time.perf_counter()
        try:
            outcome: Update = {"reply": store(*(yield from self.ask(turn)))}
        except (GraphBubbleUp, MistakeError):
            raise
        except Exception as error:
            if self.options["on_error"] == "raise" or not (turn.has_answer or self.may_abstain):
                raise
            outcome = {"error": describe(error)}
            if turn.has_answer or chain is not None:  # Otherwise the caller raises it.
                logger.warning("Round %d failed, so this chain ends: %r", number, outcome["error"])
        return {"raw": {**outcome, "seconds": round(time.perf_counter() - started, 3)}}

    def strip_reasoning(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Turn the raw reply into a round record, and decide whether that was the last round."""
        assert state["raw"] is not None
        question, previous = self._question(state), last_complete(state["rounds"])
        new, message = read_round(state["raw"], len(state["rounds"]) + 1, question, state["re_ask"])
        if not self.options["keep_reasoning"]:
            new.pop("reasoning", None)

        kept = state["kept"]
        if new["status"] == "complete" and previous and is_endorsement(new["answer"] or ""):
            new = _endorsing(new, previous)  # The user never saw that answer, so it must stay.
        elif new["status"] == "complete":
            new, kept = (yield from self._judged(new, previous, question)), message
        elif not previous and new["status"] in ("refused", "tool_call"):
            kept = message
        _announce(state, {"event": "round_end", **published(new)})

        rounds = [*state["rounds"], new]
        update: Update = {"raw": None, "rounds": [new]} | ({} if kept is state["kept"] else {"kept": kept})
        reason = stop_reason(rounds, lowered(self.options, state["limits"]))
        return update | self._finish(rounds, kept, reason) if reason else update

    def re_ask(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Carry the last complete answer forward. Without one, the original prompt is asked again."""
        rounds, kept, previous = state["rounds"], state["kept"], last_complete(state["rounds"])
        update: Update = {}
        if previous and self.options["review"]:
            action, edit = self._review(len(rounds), previous["answer"], config)
            if kept and edit and edit != previous["answer"]:
                previous = yield from self._edited(previous, edit, self._question(state))
                rounds = [previous if each["round"] == previous["round"] else each for each in rounds]
                kept = {**kept, "message": {**kept["message"], "content": edit}}
                update = {"rounds": Overwrite(rounds), "kept": kept}
            if action == "accept" or previous["verified"]:
                return update | self._finish(rounds, kept, "accepted" if action == "accept" else "verified")
        return update | {"re_ask": self._re_ask_text(previous)}

    def _re_ask_text(self, previous: WorkingRound | None) -> str | None:
        return re_ask_text(self.options["template"], previous) if previous else None

    def _question(self, state: State) -> list[BaseMessage]:
        return list(state["messages"][:-1] if self.options["draft"] else state["messages"])

    def _review(self, number: int, answer: str | None, config: RunnableConfig) -> tuple[str, str | None]:
        request = {"round": number, "answer": answer}
        while True:
            error = 'Resume with {"action": "accept" or "continue"}, and optionally "answer": "some text".'
            match interrupt(request):
                case {"action": "accept" | "continue" as action, **rest} if _is_edit(rest):
                    edit = cast(str | None, rest.get("answer"))
                    if not edit or not self.fits or self.fits(edit, config):
                        return action, edit
                    error = "The answer must be JSON that fits the agent's response_format."
            # Ask again instead of raising: LangGraph would replay the bad value on every later resume.
            request = {**request, "error": error}

    def _judged(
        self, new: WorkingRound, previous: WorkingRound | None, question: list[BaseMessage]
    ) -> Waiting[WorkingRound]:
        agree, verify = Comparer.of(self.options).same, self.options["verify"]
        new, answer = new.copy(), new["answer"] or ""
        if previous and Comparer.of(self.options).needs_keys:
            new["agrees"] = previous["key"] == new["key"] and same_answer(previous["answer"] or "", answer)
        elif previous:
            new["agrees"] = bool((yield from call(agree, previous["answer"], answer)))
        if verify:
            try:
                new["verified"] = bool((yield from call(verify, answer, question)))
            except AnswerRejected as rejection:
                new["verified"], new["feedback"] = False, str(rejection)
        return new

    def _edited(self, old: WorkingRound, answer: str, question: list[BaseMessage]) -> Waiting[WorkingRound]:
        new: WorkingRound = {**old, "answer": answer, "key": answer_key(answer), "agrees": False}
        new.setdefault("replaced", old["answer"] or "")
        new.pop("feedback", None)
        return (yield from self._judged(new, None, question))

    def _finish(self, rounds: list[WorkingRound], kept: Any, reason: StopReason) -> Update:
        record = make_record(rounds, reason)
        if kept is None and not last_complete(rounds) and not self.may_abstain:
            raise no_answer(rounds, record)
        return {"think_twice": record} | ({} if self.nested else {"messages": [final_message(kept, record)]})


def check_steps(needed: int, steps_left: int, config: RunnableConfig) -> None:
    """Called from a graph's first node, with the steps that the whole run may take."""
    if needed > steps_left:
        raise GraphRecursionError(
            f"This run may take {needed} steps, which recursion_limit={config.get('recursion_limit')} does "
            f"not allow. Pass {{'recursion_limit': {needed + 1}}} as its config."
        )


def _endorsing(new: WorkingRound, previous: WorkingRound) -> WorkingRound:
    new = {**new, "answer": previous["answer"], "key": previous["key"], "verified": previous["verified"]}
    if "feedback" in previous:
        new["feedback"] = previous["feedback"]
    return {**new, "agrees": True, "endorsed": True}


def _is_edit(rest: dict[Any, Any]) -> bool:
    answer = rest.get("answer")
    return rest.keys() <= {"answer"} and (
        answer is None or (isinstance(answer, str) and bool(answer.strip()))
    )


def _announce(state: State, event: dict[str, Any]) -> None:
    get_stream_writer()(event | ({"chain": state["chain"]} if "chain" in state else {}))
