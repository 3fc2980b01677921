"""A run's samples as the engine's chains, which take their stored replies in place of model calls."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda

from think_twice.core.options import VoteOptions, check_options
from think_twice.core.records import Role, StopReason
from think_twice.core.waiting import Waiting, at_hand
from think_twice.engine.chain import Chain
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.log import Steps, digest
from think_twice.engine.reader import ReadersCall
from think_twice.engine.replies import Outcome
from think_twice.engine.samplers import Sampler
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.plan import Request
from think_twice.evaluation.readings import NOT_ASKED, Readings
from think_twice.evaluation.results import ChainId, chain_id
from think_twice.migrations.run_folder import old_reading
from think_twice.rules.policy import Action
from think_twice.runs.prompts import as_messages
from think_twice.runs.schema_sampler import sampler_for


class Chains:
    """What the chains of a folder share."""

    def __init__(self, folder: RunFolder, request: Request | None) -> None:
        """Without a `request` there is no model, and only stored readings are used."""
        self.folder = folder
        self.readings = Readings(folder.readings)
        self._has_model = request is not None

        given = request.loop_options() if request else folder.options()
        self.options = check_options({**given, "on_error": "raise"})
        if request:
            models = Models.of(request.model, self.options | {"max_rounds": folder.plan["rounds"]})
        else:
            never_called = RunnableLambda(str)
            models = Models([], [], None, self.options["reader"] is not False and never_called)
        self._models = replace(models, keeps_temperature=True)
        self._sampler = sampler_for(folder.schema, self._models, self.options) if request else Sampler()

        self.stored: dict[ChainId, list[int]] = defaultdict(list)
        """Where each chain's replies are."""
        for offset, reply in folder.replies:
            self.stored[chain_id(reply)].append(offset)

    def job(self, id_: ChainId) -> Job:
        question = self.folder.question(id_)
        messages = convert_to_messages(as_messages(question.prompt, question.earlier, self.folder.system))
        steps = Steps(self.readings, f"{digest(*id_.question)}/", partial(self._unpaid_reading, id_))
        return Job(messages, self.options, self._models, self._sampler, {}, steps)

    def _unpaid_reading(self, id_: ChainId, step: str, answer: str) -> ReadersCall | None:
        """No model reads a reply that release 0.1 or 0.2 has judged, or any reply in `report --regrade`."""
        if not step.endswith("/reading"):
            return None
        _chain, round_number, *_ = step.split("/")
        record = self.folder.record(self.stored[id_][int(round_number) - 1])
        return old_reading(record, answer) or (None if self._has_model else NOT_ASKED)


class StoredChain(Chain):
    """Runs for a fixed number of rounds, even where the loop would stop: a replay may need any of them."""

    def __init__(self, chains: Chains, id_: ChainId, rounds: int) -> None:
        super().__init__(chains.job(id_), id_.sample + 1)
        self.id = id_
        self.folder = chains.folder
        self.stored = chains.stored[id_]
        self._rounds = rounds

    def finish(self) -> Waiting[StopReason]:
        return self.run(self.job.options)

    def next_step(self, options: VoteOptions) -> Action | StopReason:
        return "main" if len(self.facts) < self._rounds else "max_rounds"

    def think(self, role: Role, re_ask: str | None = None) -> Waiting[Outcome]:
        if len(self.facts) >= len(self.stored):
            return super().think(role, re_ask)
        return at_hand(self.folder.outcome(self.stored[len(self.facts)]))
