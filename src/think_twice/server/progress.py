"""A run's events, as the text of `reasoning_content`."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from think_twice.core.records import round_name
from think_twice.server.requests import Json


@dataclass
class _Draft:
    unsent: list[str] = field(default_factory=list)
    has_ended: bool = False


class Progress:
    """A line for each round, after its draft if the graph streams those.

    Calls that run at once would mix their words, so one draft is shown at a time and the others wait.
    """

    def __init__(self) -> None:
        self._drafts: dict[Hashable, _Draft] = {}

    def text_for(self, event: Json) -> str:
        """What can be shown now that `event` has come."""
        call: Hashable = event.get("chain"), event["round"], event.get("role")
        was_drafted = call in self._drafts
        draft = self._drafts.setdefault(call, _Draft())
        if event["event"] == "draft":
            draft.unsent.append(event["text"])
        else:
            draft.unsent.append(f"\n\n{_line(event)}" if was_drafted else _line(event))
            draft.has_ended = True

        shown: list[str] = []
        for call, draft in list(self._drafts.items()):
            shown += draft.unsent
            draft.unsent = []
            if not draft.has_ended:
                break
            del self._drafts[call]
        return "".join(shown)

    def rest(self) -> str:
        """What still waits behind a call that was cancelled, and so never ended."""
        return "".join(
            "".join(draft.unsent) + "\n\n" * (not draft.has_ended) for draft in self._drafts.values()
        )


def _line(round_: Json) -> str:
    is_shown = round_["status"] == "complete" and round_["answer"]
    outcome = round_["answer"] if is_shown else f"[{round_['status']}]"
    return f"{round_name(round_)}: {outcome}\n\n"
