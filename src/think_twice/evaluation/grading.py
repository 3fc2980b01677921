"""Grade stored replies into results."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from think_twice.evaluation.comparing import Comparing
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.graders import Grader, can_read
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.evaluation.plan import Request
from think_twice.evaluation.results import Grade, Result, StoredReply, chain_id, make_result
from think_twice.runs.folder import replacing
from think_twice.text.answers import same_answer
from think_twice.text.conclusions import find_conclusion


class Grading:
    def __init__(self, folder: RunFolder, *, sandboxed: bool, request: Request | None = None) -> None:
        """Only a `request` can bring the user's own functions, as the folder has just their names."""
        if not request and (folder.plan["grader"] or folder.set_up().functions):
            raise ValueError(
                f"{folder.path} was made with your own functions. Call evaluate() to regrade it."
            )
        self.folder = folder
        self.grader = Grader(Sandbox(isolated=sandboxed))
        self.own_grader = request and request.grader
        self.comparing = Comparing(folder, request.options if request else folder.set_up().options)
        # The user's grader may wait for a model, and ours only compute.
        self.threads = ThreadPoolExecutor(
            request.concurrency if request and request.grader else os.cpu_count()
        )

    def __enter__(self) -> Self:
        if any(question.kind == "code" for question in self.folder.questions()):
            self.grader.sandbox.check()
        return self

    def __exit__(self, *_: object) -> None:
        self.grader.sandbox.close()
        self.threads.shutdown(cancel_futures=True)
        self.grader.maths.close()

    async def grade(self, reply_at: int) -> Result:
        return await self._result(
            reply_at, await asyncio.wrap_future(self.threads.submit(self._check, reply_at))
        )

    async def catch_up(self) -> None:
        """Grade the replies that a stopped run had saved but not yet graded."""
        graded = set()
        for _, result in self.folder.results:
            graded.add(result["reply_at"])
            self.comparing.recall(result)
        async for result in self._results([at for at, _ in self.folder.replies if at not in graded]):
            self.folder.results.append(result)

    def regrade(self) -> None:
        asyncio.run(self.aregrade())

    async def aregrade(self) -> None:
        """Grade and compare every reply again, as today's code and the request's functions do."""
        with replacing(self.folder.results.path) as draft, draft.open("w") as file:
            async for result in self._results([at for at, _ in self.folder.replies]):
                file.write(json.dumps(result) + "\n")

    async def _results(self, offsets: Sequence[int]) -> AsyncIterator[Result]:
        checks = [self.threads.submit(self._check, reply_at) for reply_at in offsets]
        for reply_at, check in zip(offsets, checks, strict=True):
            yield await self._result(reply_at, await asyncio.wrap_future(check))

    async def _result(self, reply_at: int, grade: Grade) -> Result:
        reply: StoredReply = self.folder.replies.at(reply_at)
        return make_result(reply, reply_at, grade, await self.comparing.compare(reply, reply_at))

    def _check(self, reply_at: int) -> Grade:
        reply: StoredReply = self.folder.replies.at(reply_at)
        if reply["record"]["status"] != "complete":
            return Grade()
        question = self.folder.question(chain_id(reply), with_tests=True)
        answer = reply["record"]["answer"] or ""
        if self.own_grader:
            verdict = self.own_grader(answer, question.reference)
            if verdict not in (True, False):
                raise TypeError(f"The grader must return True or False, not {verdict!r}.")
            return Grade(bool(verdict))
        references = [question.answer, *question.alternatives]
        if any(self._matches(replace(question, answer=each), answer) for each in references):
            return Grade(correct=True)
        return Grade(unread=not self._can_read(question, answer))

    def _can_read(self, question: Question, answer: str) -> bool:
        comparer = self.comparing.comparer
        if comparer.by == "key" and question.kind != "code":
            return comparer.key(answer) is not None
        return (
            find_conclusion(answer).source == "json" if question.expects_json else can_read(question, answer)
        )

    def _matches(self, question: Question, answer: str) -> bool:
        """Under a `key`, only the part of an answer that the loop compares is graded."""
        comparer = self.comparing.comparer
        has_key = comparer.by == "key" and question.kind != "code"
        if question.expects_json:
            return bool((comparer.same if has_key else same_answer)(question.answer, answer))
        if not has_key:
            return self.grader.is_correct(question, answer)
        key = comparer.key(answer)
        stated = f"\\boxed{{{key}}}" if question.kind == "math" else f"Answer: {key}"
        return key is not None and self.grader.is_correct(question, stated)
