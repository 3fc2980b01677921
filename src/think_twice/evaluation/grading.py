"""Grade a chain's rounds into results."""

import asyncio
import json
import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress

from think_twice.core.records import Role
from think_twice.core.waiting import Waiting, arun, wait
from think_twice.engine.consulting import users_agreement
from think_twice.engine.job import Job
from think_twice.engine.replies import restore
from think_twice.evaluation.chains import Chains, StoredChain
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.marking import Grade, Marker, round_with
from think_twice.evaluation.plan import Request
from think_twice.evaluation.readings import NO_MODEL, ReadingFailedError
from think_twice.evaluation.results import ChainId, QuestionId, Result, ungraded_result
from think_twice.rules.course import Judged
from think_twice.rules.rounds import StoredRound
from think_twice.runs.folder import replacing
from think_twice.runs.runner import Runner


class Grading(AbstractContextManager["Grading"]):
    def __init__(self, folder: RunFolder, *, sandboxed: bool, request: Request | None = None) -> None:
        """Only a `request` can bring the user's own functions, as the folder has just their names."""
        if not request and (folder.plan["grader"] or folder.plan["settings"].get("functions")):
            raise ValueError(
                f"{folder.path} was made with your own functions. Call evaluate() to regrade it."
            )
        self.folder = folder
        self.chains = Chains(folder, request)
        self._marker = Marker(folder, request.grader if request else None, sandboxed=sandboxed)
        # The user's grader may wait for a model, and ours only compute.
        self._at_once = request.concurrency if request and request.grader else os.cpu_count() or 1
        self._threads = ThreadPoolExecutor(self._at_once)

        self._distinct_replies: dict[QuestionId, list[int]] = defaultdict(list)
        """Where each question's answers are that the user's `agree` has told apart."""
        self._turns: dict[QuestionId, asyncio.Lock] = defaultdict(asyncio.Lock)

    def __exit__(self, *_: object) -> None:
        self._marker.grader.sandbox.close()
        self._threads.shutdown(cancel_futures=True)
        self._marker.grader.maths.close()

    async def regrade(self) -> None:
        """Read and grade every stored reply again, and replace the results."""
        results: list[Result] = []

        async def work(id_: ChainId) -> None:
            chain = GradedChain(self, id_, len(self.chains.stored[id_]), [], results.append)
            with suppress(ReadingFailedError):  # The run tries it again, and reports it.
                await arun(chain.finish())

        await Runner(self.folder.path, self._at_once, has_worked=True).run(list(self.chains.stored), work)
        results.sort(key=lambda result: result["reply_at"])
        with replacing(self.folder.results.path) as draft, draft.open("w") as file:
            file.writelines(json.dumps(result) + "\n" for result in results)

    async def result_of_last_round(self, chain: "GradedChain") -> Result:
        judged = chain.course.judged[-1]
        reply_at = chain.stored[len(chain.facts) - 1]
        message = restore(self.folder.outcome(reply_at)["reply"])
        result = ungraded_result(chain.id, judged, message, reply_at)
        if "reading" not in result:
            return result

        if "reader" in result and result["reader"].get("error") == NO_MODEL:
            del result["reader"]
            result["lacks_reading"] = True
        if "like" in result["reading"]:
            like = await self._first_like(chain, reply_at)
            result["reading"] = {**result["reading"], "like": str(like)}

        standing = chain.course.answer
        if standing and _only_remarks(judged):  # It leaves the answer that it is about.
            result["correct"] = chain.results[standing["round"] - 1]["correct"]
        else:
            result["correct"], result["unread"] = await asyncio.wrap_future(chain.grade(judged.round))
        return result

    def start_grading(self, id_: ChainId, round_: StoredRound, job: Job) -> Future[Grade]:
        return self._threads.submit(self._marker.grade, id_, round_, job)

    async def _first_like(self, chain: StoredChain, reply_at: int) -> int:
        """As in a vote, the chain's last answer joins the first of its question's that `agree` accepts."""
        agree = chain.job.options["agree"]
        assert agree is not None
        new = chain.course.rounds[-1]
        async with self._turns[chain.id.question]:
            distinct = self._distinct_replies[chain.id.question]
            for earlier_at in distinct:
                earlier: StoredRound = {**new, **self.folder.texts(earlier_at)}
                if await arun(users_agreement(agree, earlier, new, chain.job)):
                    return earlier_at
            distinct.append(reply_at)
        return reply_at


class GradedChain(StoredChain):
    """Adds to `results` those that it lacks, and tells `on_result` of each."""

    def __init__(
        self,
        grading: Grading,
        id_: ChainId,
        rounds: int,
        results: list[Result],
        on_result: Callable[[Result], None] = lambda _: None,
    ) -> None:
        super().__init__(grading.chains, id_, rounds)
        self.results = results
        self._grading = grading
        self._on_result = on_result
        self._grades: dict[str | None, Future[Grade]] = {}

        is_declared = self.job.options["key"] or self.job.options["labels"]
        if self.folder.plan["command"] == "corrections" and not is_declared:
            # The loop pays for no reading of an answer that its verifier has accepted.
            self.job.options = self.job.options | {"verify": self._is_right}

    def grade(self, round_: StoredRound) -> Future[Grade]:
        """A chain's equal answers are graded once."""
        if round_["answer"] not in self._grades:
            self._grades[round_["answer"]] = self._grading.start_grading(self.id, round_, self.job)
        return self._grades[round_["answer"]]

    def take_round(self, role: Role) -> Waiting[None]:
        yield from super().take_round(role)
        if len(self.results) >= len(self.facts):
            return
        new = self.course.rounds[-1]
        failure = new["reader"].get("error") if "reader" in new else None
        if failure not in (None, NO_MODEL):
            raise ReadingFailedError(f"The reader failed: {failure}")
        result = yield from self._result_of_last_round()
        self.results.append(result)
        self._on_result(result)

    def _is_right(self, answer: str, _question: object) -> bool:
        if len(self.facts) < len(self.results):
            return self.results[len(self.facts)]["correct"]
        return self.grade(round_with(answer)).result().is_correct

    def _result_of_last_round(self) -> Waiting[Result]:
        work = self._grading.result_of_last_round
        return wait(lambda chain: asyncio.run(work(chain)), work, self)


def _only_remarks(judged: Judged) -> bool:
    """A weak reader finds a value in any remark, so only one that a rule read has an answer of its own."""
    reading = judged.round["reading"]
    return judged.status == "remark" and (reading["kind"] != "value" or reading["source"] == "reader")
