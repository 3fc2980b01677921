"""Call the user's own functions: `verify`, `key` and `agree`. Each result is saved like a paid call's."""

from collections.abc import Callable
from typing import Any, NotRequired, TypeVar

from langchain_core.runnables import RunnableLambda
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from think_twice.core.errors import AnswerRejected
from think_twice.core.options import Agree, Verify
from think_twice.core.waiting import Waiting, arun, call, invoke, run
from think_twice.engine.job import Job
from think_twice.engine.storable import storable
from think_twice.engine.streams import unstreamed
from think_twice.rules.rounds import StoredRound, compared_text
from think_twice.text.json_text import canonical_json

T = TypeVar("T")


class Verification(TypedDict):
    verified: bool
    feedback: NotRequired[str]


def verification(verify: Verify, round_: StoredRound, job: Job) -> Waiting[Verification]:
    answer = round_["answer"] or ""

    def work() -> Waiting[Verification]:
        try:
            return {"verified": bool((yield from call(verify, answer, job.question)))}
        except AnswerRejected as rejection:
            return {"verified": False, "feedback": storable(str(rejection))}

    return _once("verify", answer, work, round_, job)


def users_key(key: Callable[[str], Any], round_: StoredRound, job: Job) -> Waiting[str | None]:
    text = compared_text(round_)

    def work() -> Waiting[list[str | None]]:
        return [_as_text((yield from call(key, text)))]  # In a list, as the log takes `None` for no entry.

    (found,) = yield from _once("key", text, work, round_, job)
    return found


def users_agreement(agree: Agree, earlier: StoredRound, later: StoredRound, job: Job) -> Waiting[bool]:
    texts = (compared_text(earlier), compared_text(later))

    def work() -> Waiting[list[bool]]:
        return [bool((yield from call(agree, *texts)))]

    (agrees,) = yield from _once("agree", texts, work, later, job)
    return agrees


def _once(
    name: str, arguments: object, work: Callable[[], Waiting[T]], about: StoredRound, job: Job
) -> Waiting[T]:
    """The function gets a traced run of its own, which keeps its model calls out of the streams."""

    async def awaitable(_: None) -> T:
        return await arun(work())

    function = RunnableLambda(lambda _: run(work()), awaitable, name=name)
    return job.steps.once(
        f"{about['log_name']}/{name}",
        arguments,
        lambda config: invoke(function, None, config),
        unstreamed(job.config),
    )


def _as_text(key: Any) -> str | None:
    """Keys are text, like the built-in ones. As JSON, `true` does not equal `1`, but `1.0` does."""
    try:
        value = to_jsonable_python(sorted(key) if isinstance(key, set | frozenset) else key)
    except ValueError:
        raise TypeError(f"key must return a JSON value or None, got {type(key).__name__}.") from None
    return value if value is None or isinstance(value, str) else canonical_json(value)
