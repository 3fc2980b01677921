"""Whether two answers are the same. The loop, the vote and the replays all ask here."""

from dataclasses import dataclass
from typing import Self

from think_twice.core.options import Agree, Options
from think_twice.text.answers import same_answer


@dataclass(frozen=True)
class Comparer:
    same: Agree = same_answer

    @classmethod
    def of(cls, options: Options) -> Self:
        return cls(options["agree"] or same_answer)

    @property
    def needs_keys(self) -> bool:
        return self.same is same_answer
