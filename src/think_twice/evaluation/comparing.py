"""Reduce each answer to a small value, by which a replay can tell which answers agree."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from think_twice.core.options import check_options
from think_twice.core.waiting import arun, call
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.results import ChainId, Comparison, Result, StoredReply, chain_id
from think_twice.rules.comparing import Comparer
from think_twice.text.answers import Comparable, comparable

_LONGEST_KEY = 100


class Comparing:
    """Each chain's replies must come to it in order."""

    def __init__(self, folder: RunFolder, options: Mapping[str, Any]) -> None:
        self.folder = folder
        self.comparer = Comparer.of(check_options(options))
        self._standing: dict[ChainId, Comparable] = {}
        self._firsts: dict[tuple[str, str], list[int]] = defaultdict(list)
        """Under `agree`, where the first reply of each of a question's groups is stored."""
        self._turns: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    def recall(self, result: Result) -> None:
        if result["compared_as"]:
            self._standing[chain_id(result)] = Comparable(*result["compared_as"])

    async def compare(self, reply: StoredReply, reply_at: int) -> Comparison:
        record, chain = reply["record"], chain_id(reply)
        if record["status"] != "complete":
            return Comparison()
        answer = record["answer"] or ""
        found = self._comparable(answer)
        found = found._replace(value=_short(found.value))
        key = found.value if found.is_key else None
        if self.comparer.by == "agree":
            found = Comparable(f"like the reply at {await self._first_like(chain, answer, reply_at)}")
        before, self._standing[chain] = self._standing.get(chain), found
        return Comparison(key, found, agrees=before is not None and found.matches(before))

    def _comparable(self, answer: str) -> Comparable:
        if self.comparer.by != "key":
            return comparable(answer)
        key = self.comparer.key(answer)
        return Comparable(answer, is_key=False) if key is None else Comparable(key)

    async def _first_like(self, chain: ChainId, answer: str, reply_at: int) -> int:
        """As in a vote, an answer joins the first group whose first answer it agrees with."""
        question = chain.benchmark, chain.id
        async with self._turns[question]:
            for first in self._firsts[question]:
                theirs = self.folder.replies.at(first)["record"]["answer"]
                if await arun(call(self.comparer.same, theirs, answer)):
                    return first
            self._firsts[question].append(reply_at)
        return reply_at


def _short(value: str) -> str:
    """A program or an essay is kept as its hash, so that memory does not grow with a run's text."""
    if len(value) <= _LONGEST_KEY:
        return value
    return f"sha256:{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:32]}"
