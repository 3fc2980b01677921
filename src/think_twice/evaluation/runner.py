"""Drive the real graph through a run's chains, saving each round before its chain asks again."""

import asyncio
import errno
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from typing import Any

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel

from think_twice.core.errors import describe, failure_kind
from think_twice.core.options import check_options
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.grading import Grading
from think_twice.evaluation.results import ChainId, Result, StoredReply
from think_twice.loop.asking import ask_models
from think_twice.loop.graph import ENOUGH_STEPS, build_graph
from think_twice.loop.nodes import Loop
from think_twice.runs.journal import Journal

_FATAL = (exceptions.ModelAuthenticationError, exceptions.ModelNotFoundError)
# Once any call has worked, these are about one prompt, and must not hold up the others.
_REJECTIONS = (
    exceptions.ContextOverflowError,
    exceptions.ModelInvalidRequestError,
    exceptions.ModelPermissionDeniedError,
)
_MOST_FAILURES_IN_A_ROW = 20
_RESERVE_PER_CALL = 2**19  # Bytes. Twice a reply of 32,768 tokens, with its answer.


class Runner:
    def __init__(self, folder: RunFolder, model: BaseChatModel, grading: Grading, concurrency: int) -> None:
        self.folder, self.grading, self.concurrency = folder, grading, concurrency
        self.chains = folder.chains()
        self.failures: Counter[str] = Counter()
        self.halted: str | None = None
        """Why no more rounds start. Those in flight still finish."""
        self._failures_in_a_row = 0
        self._reserve = folder.path / ".reserve"
        options = {"max_rounds": folder.plan["rounds"], "converge_after": None, "on_error": "raise"}
        self._graph = build_graph(
            Loop(ask_models(model), check_options(options), nested=True, may_abstain=True)
        )

    def rounds_left(self, chain: ChainId) -> int:
        results = self.chains[chain]
        is_corrected = self.folder.plan["command"] == "corrections" and results and results[-1]["correct"]
        return 0 if is_corrected else self.folder.plan["rounds"] - len(results)

    async def run(self, on_result: Callable[[Result], None]) -> None:
        waiting = iter(self.chains)
        try:
            # Given up if the disk fills, which makes room for the rounds that are already paid for.
            self._reserve.write_bytes(bytes(_RESERVE_PER_CALL * min(self.concurrency, len(self.chains), 256)))
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self.concurrency, len(self.chains))):
                    workers.create_task(self._work(waiting, on_result))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._reserve.unlink(missing_ok=True)

    async def _work(self, waiting: Iterator[ChainId], on_result: Callable[[Result], None]) -> None:
        for chain in waiting:
            try:
                while self._goes_on(chain):  # A refusal ends the graph's run, but not the chain.
                    await self._advance(chain, on_result)
            except _CallFailed as failure:
                self.failures[str(failure)] += 1

    def _goes_on(self, chain: ChainId) -> bool:
        return not self.halted and self.rounds_left(chain) > 0

    async def _advance(self, chain: ChainId, on_result: Callable[[Result], None]) -> None:
        async with aclosing(self._replies(chain)) as replies:
            async for reply in replies:
                reply_at = self._save(self.folder.replies, reply)
                try:
                    result = await self.grading.grade(reply_at)
                except Exception as error:  # The reply is safe, and the next start grades it.
                    self.halted = self.halted or f"Grading failed: {describe(error)}"
                    return
                self._save(self.folder.results, result)
                self.chains[chain].append(result)
                on_result(result)
                if not self._goes_on(chain):
                    return

    async def _replies(self, chain: ChainId) -> AsyncGenerator[StoredReply, None]:
        """The graph takes its next step only when the next reply is asked for."""
        earlier = [self.folder.replies.at(result["reply_at"])["record"] for result in self.chains[chain]]
        task: Any = {"messages": self.folder.question(chain).prompt, "earlier_rounds": earlier}
        updates: Any = self._graph.astream(
            task | {"chain": chain.sample}, ENOUGH_STEPS, stream_mode="updates"
        )
        try:
            async with aclosing(updates):
                async for update in updates:
                    if "think" in update:
                        self._failures_in_a_row, message = 0, update["think"]["raw"]["reply"]["message"]
                    elif "strip-reasoning" in update:
                        record = update["strip-reasoning"]["rounds"][0]
                        reply: Any = {**chain._asdict(), "record": record, "message": message}
                        yield reply
        except Exception as error:
            kind = failure_kind(error)
            if kind in _FATAL:
                raise
            self._failures_in_a_row += kind not in _REJECTIONS or not any(self.chains.values())
            if self._failures_in_a_row >= max(_MOST_FAILURES_IN_A_ROW, 2 * self.concurrency):
                self.halted = f"{self._failures_in_a_row} model calls failed in a row."
            raise _CallFailed(describe(error)) from None

    def _save(self, journal: Journal, value: object) -> int:
        try:
            return journal.append(value)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.halted = f"The disk that holds {self.folder.path} is full. Free some space."
            self._reserve.unlink(missing_ok=True)
            return journal.append(value)


class _CallFailed(Exception):
    """The provider failed. That says nothing about the model's answer, so nothing is scored."""
