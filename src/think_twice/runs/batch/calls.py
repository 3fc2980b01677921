"""Save each model call as it ends, so that a resumed row repeats only the calls that were in flight."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda

from think_twice.core.errors import describe
from think_twice.runs.journal import Journal
from think_twice.runs.runner import Runner


class SavedCalls:
    def __init__(self, model: BaseChatModel, journal: Journal, runner: Runner, jobs: Collection[str]) -> None:
        self.model = RunnableLambda(self._call, name="saved_call")
        """Stands in for the real model."""
        self._model, self._journal, self._runner = model, journal, runner
        self._offsets = {line["call"]: offset for offset, line in journal if line["job"] in jobs}
        self._failures: dict[str, list[str]] = {}

    @contextmanager
    def of(self, job: str, attempt: int) -> Iterator[tuple[RunnableConfig, list[str]]]:
        """The config under which to run a job, and the list that its failed calls are added to."""
        self._failures[job] = []
        try:
            yield {"metadata": {"batch_job": job, "batch_attempt": attempt}}, self._failures[job]
        finally:
            del self._failures[job]

    async def _call(self, prompt: list[BaseMessage], config: RunnableConfig) -> AIMessage:
        labels = config["metadata"]
        job, failures = labels["batch_job"], self._failures[labels["batch_job"]]
        place = [job, labels["batch_attempt"], labels.get("think_twice_chain"), labels["think_twice_round"]]
        call = hashlib.sha256(ascii([place, [each.content for each in prompt]]).encode()).hexdigest()[:32]
        if call in self._offsets:
            return AIMessage(**self._journal.at(self._offsets[call])["message"])
        if self._runner.halted:
            failures.append(self._runner.halted)
            raise RuntimeError(self._runner.halted)
        try:
            reply = await self._model.ainvoke(prompt, config)
        except Exception as error:
            failures.append(describe(error))
            self._runner.call_failed(error)
            raise
        self._runner.call_worked()
        message = reply.model_dump(exclude={"type"}, exclude_defaults=True, mode="json")
        self._runner.save(self._journal, {"job": job, "call": call, "message": message})
        return reply
