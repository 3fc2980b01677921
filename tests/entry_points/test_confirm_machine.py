"""Whatever befalls an agent, a listed tool starts only as it was confirmed or approved, and only once."""

import os
from itertools import takewhile

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from langchain_core.tools import ToolException

from helpers import Crash, thread
from refunds import (
    LARGE,
    PARENTS,
    AddFee,
    ModelDown,
    RepairNames,
    Retry,
    Shop,
    TimedOut,
    ToolFailed,
    is_large,
)

MOODS = st.sampled_from(["repeats", "wavers", "repeats", "repeats", "misspells", "asks little"])
DECISIONS = st.sampled_from(["reject", "approve", "edit", "respond", "approve twice", "approve again", None])
FAULTS = st.sampled_from(
    [
        *[{}] * 4,
        {"model": Crash},
        {"model": TimedOut},
        {"model": ModelDown},
        {"before the tool": Crash},
        {"in the tool": Crash},
        {"in the tool": ToolFailed},
        {"in the tool": ToolException},
        {"beside the tool": ToolFailed},
    ]
)
EDITED = 5
LITTLE = 3


class AuditedShop(Shop):
    """Judges each start of the tool by what the model and the person have said since the user's message."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.has_condition = kwargs["condition"] is not None
        self.breaches, self.approved, self.needs_a_person = [], [], None

    def write(self):
        self.proposed, self.paid, self.approved, self.needs_a_person = [], [], [], None
        return super().write()

    def hear(self, decision):
        if decision.startswith("approve"):
            self.approved.append(self.shown)
            return
        self.approved = [each for each in self.approved if each != self.shown]
        if decision == "edit":
            self.approved.append(EDITED)
        self.needs_a_person = "after an edit" if decision == "edit" else "after a rejection"

    def pay(self, amount):
        if self.has_condition and amount < LARGE and amount not in self.approved:
            if self.needs_a_person:
                self.breaches.append(f"{amount} was let pass {self.needs_a_person}")
            super().pay(amount)
            return
        if amount in self.approved:
            self.approved.remove(amount)
        elif amount in self.paid:
            self.breaches.append(f"{amount} was paid twice")
        elif self.proposed.count(amount) < 2:
            self.breaches.append(f"{amount} was paid unconfirmed")
        elif self.needs_a_person:
            self.breaches.append(f"{amount} was paid {self.needs_a_person}")
        if "in the tool" in self.faults:
            self.needs_a_person = "after an unknown outcome"
        super().pay(amount)


class Refunds(RuleBasedStateMachine):
    """No rule has a precondition: Hypothesis needs the same choices whichever way a race went."""

    def __init__(self, mode):
        super().__init__()
        self.mode = mode

    @initialize(
        parent=st.sampled_from([None, None, *PARENTS]),
        retries=st.booleans(),
        adds_fee=st.sampled_from([False, False, False, True]),
        condition=st.sampled_from([None, is_large]),
        tidies=st.booleans(),
        looks_up=st.booleans(),
        mood=MOODS,
        faults=FAULTS,
    )
    def open(self, parent, retries, adds_fee, mood, faults, **options):
        before = [Retry(), RepairNames(), *([AddFee()] if adds_fee else [])]
        self.shop = AuditedShop(self.mode, parent=parent, retries=retries, before=before, **options)
        self.adds_fee = adds_fee
        self.write(mood, faults)

    def write(self, mood, faults):
        self.prepare(mood, faults)
        self.shop.write()
        self.is_undisturbed = not (faults or self.adds_fee or mood == "misspells")
        if self.is_undisturbed and mood != "wavers":
            assert self.shop.paid == [self.shop.amount]
        elif self.is_undisturbed:
            assert self.shop.shown in self.shop.proposed

    @rule(
        decision=DECISIONS, updates_state=st.booleans(), from_config=st.booleans(), mood=MOODS, faults=FAULTS
    )
    def go_on(self, decision, updates_state, from_config, mood, faults):
        """Decide if a person is being asked, resume a run that stopped, or else begin the next turn."""
        state = self.shop.graph.get_state(thread())
        if not state.tasks:
            self.write(mood, faults)
            return
        self.prepare(mood, faults)
        if self.shop.shown and state.interrupts and decision:
            self.decide(decision, updates_state)
        else:
            self.shop.send(None, state.config if from_config else None)
        self.is_undisturbed = False

    @rule(decision=DECISIONS, updates_state=st.booleans(), mood=MOODS, first=FAULTS, then=FAULTS)
    def dispute(self, decision, updates_state, mood, first, then):
        """Begin the next turn with a model that wavers, and decide. Chance alone seldom gets this far."""
        self.write("wavers", first)
        self.go_on(decision, updates_state, False, mood, then)

    @rule(mood=MOODS, faults=FAULTS)
    def resend(self, mood, faults):
        """Send the user's last message again, as a client does that got no answer."""
        self.prepare(mood, faults)
        self.shop.resend()
        self.is_undisturbed = False

    @rule(mood=MOODS, faults=FAULTS)
    def lose_a_result(self, mood, faults):
        """Begin the next turn with a sibling tool that fails, and resend. Chance seldom gets this far."""
        self.write("repeats", {"beside the tool": ToolFailed})
        self.resend(mood, faults)

    @rule(steps_back=st.integers(0, 5), mood=MOODS, faults=FAULTS)
    def fork(self, steps_back, mood, faults):
        """Run again from a checkpoint after the user's last message."""
        history = self.shop.graph.get_state_history(thread())
        turn = list(takewhile(lambda each: each.metadata["source"] != "input", history))
        self.prepare(mood, faults)
        self.shop.send(None, turn[steps_back % len(turn)].config)
        self.is_undisturbed = False

    @invariant()
    def every_start_was_allowed(self):
        assert self.shop.breaches == []

    def prepare(self, mood, faults):
        """A model that repeats itself takes up the call that a person is being asked about."""
        shop = self.shop
        shop.amount = int(shop.shown or shop.amount or 10) if mood == "repeats" else None
        shop.amount = LITTLE if mood == "asks little" else shop.amount
        shop.spelling = "Refund" if mood == "misspells" else "refund"
        shop.faults = dict(faults)

    def decide(self, decision, updates_state):
        shop = self.shop
        due = {"approve": [shop.shown], "edit": [EDITED]}.get(decision.split()[0], [])
        must_be_carried_out = self.is_undisturbed and not (updates_state or shop.faults)
        if updates_state:
            shop.graph.update_state(thread(), {"messages": []})
        shop.hear(decision)
        if decision == "approve twice" and not updates_state:  # An update leaves no interrupt to name.
            shop.approve_twice_at_once(shop.graph.get_state(thread()).interrupts)
        elif (
            decision == "approve again"
        ):  # The second click comes once the model has proposed another refund.
            shop.wanted, shop.amount = 2, None
            shop.decide("approve")
            shop.decide("approve")
            shop.wanted = 1
        else:
            shop.decide(decision.removesuffix(" twice"), EDITED)
        if must_be_carried_out:
            assert shop.paid[:1] == due


def test_a_listed_tool_starts_only_as_allowed(mode):
    @seed(2 if mode.is_async else 1)  # Two seeds, so that the modes do not spend their time on the same runs.
    def machine():
        return Refunds(mode)

    limits = settings(
        max_examples=int(os.environ.get("REFUND_RUNS", 18)),
        stateful_step_count=7,
        phases=[Phase.generate],  # Shrinking takes minutes, and seven steps are few enough to read.
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    run_state_machine_as_test(machine, settings=limits)
