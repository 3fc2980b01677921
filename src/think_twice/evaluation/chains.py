"""A run's samples as the engine's chains. Each stored reply is judged as the loop would judge it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda

from think_twice.core.options import check_options
from think_twice.core.records import WorkingRound
from think_twice.core.waiting import Waiting, arun, at_hand
from think_twice.engine.chain import Chain
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.log import Log, Steps, digest
from think_twice.engine.samplers import Sampler
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.plan import Request
from think_twice.evaluation.results import ChainId, chain_id
from think_twice.migrations.run_folder import old_reading
from think_twice.runs.journal import Journal
from think_twice.runs.prompts import as_messages

_FREE = {"input_tokens": 0, "output_tokens": 0, "seconds": 0}


class Readings(Log):
    """Keeps the reader's calls alone. The user's functions run again, as they may have been corrected."""

    is_saved = True

    def __init__(self, journal: Journal) -> None:
        self.save: Callable[[Journal, object], int] = Journal.append
        self._journal, self._offsets = journal, {row["step"]: offset for offset, row in journal}

    def get(self, key: str) -> Any:
        return self._journal.at(self._offsets[key]) if key in self._offsets else None

    def put(self, key: str, value: Any) -> Waiting[None]:
        if "/reading/" in key:
            self._offsets[key] = self.save(self._journal, {"step": key, **value})
        return at_hand(None)


class Chains:
    def __init__(self, folder: RunFolder, request: Request | None) -> None:
        """Without a `request` there is no model, and only stored readings are used."""
        self.folder, self.has_model, self.readings = folder, bool(request), Readings(folder.readings)
        given = request.options if request else folder.options()
        self.options = check_options({**given, "on_error": "raise"})
        if request:
            self._models = Models.of(request.model, self.options | {"max_rounds": folder.plan["rounds"]})
        else:
            self._models = Models([], [], None, self.options["reader"] is not False and RunnableLambda(str))
        self._models = replace(self._models, keeps_temperature=True)
        self.stored: dict[ChainId, list[int]] = defaultdict(list)
        """Where each chain's replies are."""
        for offset, reply in folder.replies:
            self.stored[chain_id(reply)].append(offset)
        self._firsts: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._turns: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    def resumed(self, id_: ChainId, rounds: int) -> Waiting[Chain]:
        """The chain after that many of its stored replies."""
        question, system = self.folder.question(id_), self.folder.plan["settings"].get("system")
        messages = convert_to_messages(as_messages(question.prompt, question.earlier, system))
        steps = Steps(self.readings, f"{digest(*id_.question)}/", partial(self._unpaid_reading, id_))
        chain = Chain(Job(messages, self.options, self._models, Sampler(), {}, steps), id_.sample + 1)
        for offset in self.stored[id_][:rounds]:
            yield from add_reply(chain, self.folder.replies.at(offset))
        return chain

    async def first_like(self, id_: ChainId, chain: Chain, reply_at: int) -> int:
        """As in a vote, the chain's last answer joins the first of its question's that `agree` accepts."""
        async with self._turns[id_.question]:
            for first in self._firsts[id_.question]:
                if await arun(chain.kind.agree(self.folder.record(first), chain.rounds[-1])):
                    return first
            self._firsts[id_.question].append(reply_at)
        return reply_at

    def _unpaid_reading(self, id_: ChainId, place: str, answer: Any) -> Any:
        """No model reads a reply that an earlier release has judged, or any reply in `report --regrade`."""
        if not place.endswith("/reading"):
            return None
        reply_at = self.stored[id_][int(place.split("/")[1]) - 1]
        reading = old_reading(self.folder.record(reply_at), answer)
        return None if reading is None and self.has_model else {"reading": reading, "cost": _FREE}


def add_reply(chain: Chain, stored: Any) -> Waiting[WorkingRound]:
    facts = stored["record"] | stored
    reply: Any = {name: facts[name] for name in ("message", "model", "fallback", "request") if name in facts}
    return chain.strip_reasoning("main", {"reply": reply, "seconds": facts["seconds"]})
