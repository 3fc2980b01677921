"""Whether a reply is known to be a copy of another. A copy is no independent answer, so it earns no trust."""

from collections.abc import Iterable

from think_twice.rules.rounds import Origin, StoredRound


def is_copy(round_: StoredRound, others: Iterable[StoredRound]) -> bool:
    """It says just what another says, and there is a sign that it had no chance to differ."""
    origin = _origin_of(round_)
    if origin is None:
        return False
    earlier = [each for each in map(_origin_of, others) if each]
    alike = [each for each in earlier if each["content"] == origin["content"]]
    if alike and any(each.get("was_cached") for each in (origin, *alike)):
        return True
    # A server that gave one id to different replies gives it to all, so that id shows nothing.
    unlike = [each for each in earlier if each["content"] != origin["content"]]
    ids = set(origin.get("ids", ())) - {id_ for each in unlike for id_ in each.get("ids", ())}
    return any(ids.intersection(each.get("ids", ())) or _share_a_draw(origin, each) for each in alike)


def _share_a_draw(one: Origin, other: Origin) -> bool:
    return "draw" in one and one["draw"] == other.get("draw")


def _origin_of(round_: StoredRound) -> Origin | None:
    return round_["reply"].get("origin") if "reply" in round_ else None
