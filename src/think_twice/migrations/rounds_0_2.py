"""Rounds and replies as checkpoint formats 0.1 and 0.2 had them, brought to the shape of 0.3.

Those kept one reply beside the rounds, under `kept` or `standing`, and marked each round that `agrees`.
"""

import json
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage

from think_twice.engine.storable import storable
from think_twice.text.json_text import object_in
from think_twice.text.reasoning import strip_reasoning

Json = dict[str, Any]

_GONE = ("agrees", "effort", "said", "endorsed")


def upgraded_rounds(state: Mapping[str, Any]) -> list[Json]:
    """Judged as they were then. Their keys are left out, as the rules that made them have changed."""
    rounds: list[Json] = []
    for index, old in enumerate(state["rounds"]):
        new = {"model": None, **{name: value for name, value in old.items() if name not in _GONE}}
        standing = rounds[-1]["standing"] if rounds else None
        new |= {"group": None, "standing": standing, "place": f"1/{old['round']}/main"}
        if old.get("effort", old["output_tokens"]) != old["output_tokens"]:
            new["draft_tokens"] = old["effort"]
        if old["status"] == "patch":
            new["status"] = "remark"
        if old["status"] == "complete":
            group = rounds[standing]["group"] if old.get("agrees") and standing is not None else index
            new |= {"group": group, "standing": index, "key": None}
            new["reply"] = {"message": {"content": old["answer"]}}
        rounds.append(new)
    if (reply := state.get("standing") or state.get("kept")) and rounds:
        kept_at = rounds[-1]["standing"]
        rounds[-1 if kept_at is None else kept_at]["reply"] = upgraded_reply(reply)
    return rounds


def upgraded_outcome(old: Mapping[str, Any]) -> Json:
    """Those releases asked only the main model."""
    new = {**old, "role": "main"}
    return new | {"reply": upgraded_reply(old["reply"])} if "reply" in old else new


def upgraded_reply(old: Mapping[str, Any]) -> Json:
    original = old.get("original") or old.get("extra") or {}
    new = {name: value for name, value in old.items() if name in ("message", "fallback", "validated")}
    new["following"] = original.get("following", [])
    calls, value = original.get("tool_calls"), original.get("value")
    if old.get("form") == "call":  # Its message was the call as text.
        message, *following = original["result"]
        new = {"message": message["data"], "following": following}
    elif old.get("form") == "object" or original.get("structured"):
        text = strip_reasoning(AIMessage(old["message"]["content"])).answer or "null"
        given = json.loads(text) if (found := object_in(text)) is None else found
        name = calls[0]["name"] if calls else None
        if calls and given != calls[0]["args"] and isinstance(given, dict) and len(given) == 1:
            (variant, fields), *_ = given.items()  # One of several variants, or else a reviewer's edit.
            name, given = (variant, fields) if variant == name else (name, given)
        kind = [type(value).__module__, type(value).__qualname__]
        new["object"] = {"name": name, "arguments": given, "type": kind, "call": calls[0] if calls else None}
        new.setdefault("validated", text)
    return dict(storable(new))
