"""Pass a chain's course from one node of the graph to the next.

The state holds only the facts. Working the course out again in each node would compare every pair of replies
three times a round.
"""

from collections.abc import Sequence
from operator import is_

from think_twice.rules.course import NO_ROUNDS, Course
from think_twice.rules.rounds import Fact


class Handover:
    """Holds the latest course, and gives it only for the very objects that it was made from.

    So another run, a resumed one and an edited state all get a course that is worked out afresh.
    """

    def __init__(self) -> None:
        self._latest: tuple[Sequence[Fact], Course] = ((), NO_ROUNDS)

    def keep(self, facts: Sequence[Fact], course: Course) -> None:
        self._latest = (tuple(facts), course)

    def forget(self) -> None:
        self.keep((), NO_ROUNDS)

    def course_of(self, facts: Sequence[Fact]) -> Course:
        known, course = self._latest
        if len(facts) == len(known) and all(map(is_, facts, known)):
            return course
        return Course.of(facts)
