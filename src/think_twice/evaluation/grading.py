"""Grade stored replies into results."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from think_twice.evaluation.folder import RunFolder, replacing
from think_twice.evaluation.graders import Grader
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.evaluation.results import Result, StoredReply, chain_id, make_result


class Grading:
    def __init__(self, folder: RunFolder, *, sandboxed: bool) -> None:
        self.folder = folder
        self.grader = Grader(Sandbox(isolated=sandboxed))
        self.threads = ThreadPoolExecutor(os.cpu_count())

    def __enter__(self) -> Self:
        if any(question.kind == "code" for question in self.folder.questions()):
            self.grader.sandbox.check()
        return self

    def __exit__(self, *_: object) -> None:
        self.grader.sandbox.close()
        self.threads.shutdown(cancel_futures=True)
        self.grader.maths.close()

    async def grade(self, reply_at: int) -> Result:
        return await asyncio.wrap_future(self.threads.submit(self._grade, reply_at))

    def catch_up(self) -> None:
        """Grade the replies that a stopped run had saved but not yet graded."""
        graded = {result["reply_at"] for _, result in self.folder.results}
        waiting = [offset for offset, _ in self.folder.replies if offset not in graded]
        for result in self.threads.map(self._grade, waiting):
            self.folder.results.append(result)

    def regrade(self) -> None:
        offsets = [offset for offset, _ in self.folder.replies]
        with replacing(self.folder.results.path) as draft, draft.open("w") as file:
            file.writelines(json.dumps(result) + "\n" for result in self.threads.map(self._grade, offsets))

    def _grade(self, reply_at: int) -> Result:
        reply: StoredReply = self.folder.replies.at(reply_at)
        record = reply["record"]
        correct = record["status"] == "complete" and self.grader.is_correct(
            self.folder.question(chain_id(reply), with_tests=True), record["answer"] or ""
        )
        return make_result(reply, reply_at, correct)
