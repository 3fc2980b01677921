"""A script that answers the guides' prompts as the real models did when the outputs were taken."""

import re
from itertools import count

from helpers import calls, cut, reply

CHAIRS = """\
17 chairs at 24 euros each: 17 * 24 = 408 euros
Delivery cost: 35 euros
Total cost: 408 + 35 = 443 euros

Answer: 443"""
CLOSING_WORDS = {
    "order 7": "The order with ID 7 has been successfully refunded with 24 euros.",
    "order 8": (
        "The order with the number 8 has been refunded, and 240 euros have been returned to the customer."
    ),
    "damaged": (
        "I intended to refund order 9, but I need confirmation that this is indeed the correct order "
        "and the correct amount. Please confirm the details."
    ),
    "receipt": "The refund has been processed successfully. The refunded amount is 383 euros.",
}
LABELS_BY_WORD = {
    "account": ("password", "email", "profile", "sign in"),
    "shipping": ("parcel", "box", "courier"),
}
"""Any other ticket was labelled billing."""
CUT_OFF_TICKETS = ("Why did I pay for delivery", "Please delete my profile")


def recorded_models(wire):
    call_ids = (f"call-{number}" for number in count())

    def refund(order, euros):
        return calls("refund", next(call_ids), order=order, euros=euros)

    looks = {
        "order 7": [refund(7, 24)],
        "order 8": [refund(8, 240) for _ in range(3)],
        "damaged": [refund(9, euros) for euros in (313, 315, 321)],  # The guide does not show the amounts.
        "receipt": [refund(9, 383), call_as_text(333), call_as_text(311)],
    }
    labelled = set()

    def script(prompt):
        question = next(message.text for message in prompt if message.type == "human")
        if "chairs" in question:
            return reply(CHAIRS, tokens=43)
        if "lamps" in question:
            return "Answer: 486"
        if "Ticket: " in question:
            return label(question, wire.current.request["model"], labelled)
        [request] = [words for words in looks if words in question]
        return CLOSING_WORDS[request] if prompt[-1].type == "tool" else looks[request].pop(0)

    return script


def call_as_text(euros):
    return f'<tool_call>{{"name": "refund", "arguments": {{"order": 9, "euros": {euros}}}}}</tool_call>'


def label(question, model, labelled):
    """`labelled` holds the tickets that have had their first answer from `batch`."""
    if model != "smollm3":
        return reply("Label: billing", tokens=4, read=110)
    ticket = re.search("Ticket: (.*)", question)[1]
    is_opinion = "shipping, account, billing" in question
    if ticket.startswith(CUT_OFF_TICKETS) and (is_opinion or ticket in labelled):
        return cut("Label: billing\n\nI am not able", tokens=60)
    if not is_opinion:
        labelled.add(ticket)
    if "shoes" in ticket and is_opinion:
        return reply("Label: account", tokens=4, read=105)
    named = [name for name, words in LABELS_BY_WORD.items() if any(word in ticket for word in words)]
    return reply(f"Label: {named[0] if named else 'billing'}", tokens=4, read=105)
