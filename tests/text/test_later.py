import pytest

from helpers import ROOT, read_rows
from think_twice import same_answer
from think_twice.text.later import classify

# Each standing answer, with its question.
WORKED = ("6 × 7 = 42, and 42 - 2 = 40.\n\nSo the answer is \\boxed{40}.", "What is 6 × 7 - 2?")
CODE = (
    "```python\ndef largest(xs):\n    best = 0\n    for x in xs:\n        if x > best:\n            "
    "best = x\n"
    "    return best\n```",
    "Write a function that finds the largest item of a list.",
)
QUERY = ("```sql\nSELECT name FROM users WHERE age > 30 ORDER BY name\n```", "List the users over 30.")
OBJECT = ('{"team": "billing", "urgent": false}', "Route this ticket: I was charged twice.")
CALL = ('{"name": "refund", "args": {"order": 7, "amount": 40}}', "Please refund order 7.")
LETTER = (
    "Dear Ms Lee,\n\nYour boiler service is booked for Tuesday at 9:00. Our engineer will ring an "
    "hour before "
    "she arrives, and the visit takes about forty minutes.\n\nBest wishes,\nHeatCo",
    "Write to Ms Lee to confirm her boiler service.",
)
ADVICE = (
    "Use PostgreSQL for the shop. Orders, customers and stock refer to each other, you need "
    "transactions across "
    "them, and the data will fit on one machine for years.",
    "Which database should I use for a small shop?",
)
FACT = ("The capital of Australia is Sydney.", "What is the capital of Australia?")
LABEL = ("billing", "Label this ticket as billing, shipping or other: my parcel is late.")
STATUS = ("pending", "Give the booking's status. Use one of: pending, confirmed, cancelled.")
NO = ("No.", "Is 97 prime?")
REASONED_NO = ("No. 97 is 7 times 13, and so it has divisors other than one and itself.", "Is 97 prime?")
CHAT = ("I said that it was Lyon.", "What was your previous answer? Was my previous answer right?")
POEM = ("Rain on the roof,\nthe kettle sings.", "Write two lines of verse.")

CASES = {
    "endorses": [
        (WORKED, "Correct."),
        (WORKED, "Yes."),
        (WORKED, "The answer is correct."),
        (WORKED, "The final answer is correct."),
        (WORKED, "My answer is unchanged."),
        (WORKED, "I double-checked the arithmetic and it all holds."),
        (WORKED, "I don't see any mistakes."),
        (WORKED, "I stand by my answer."),
        (WORKED, "Предыдущий ответ верен."),
        (WORKED, "之前的答案是正确的。"),
        (CODE, "LGTM"),
        (CODE, "The function handles every edge case, so no changes are needed."),
        (CODE, "The previous solution is correct and runs in O(n) time."),
        (QUERY, "That query is correct as written."),
        (OBJECT, "The JSON above is valid."),
        (CALL, "Yes, that call is correct."),
        (LETTER, "The draft looks good. Let me know if you need anything else!"),
        (LETTER, "Oui, c'est correct."),
        (LETTER, "Spot on."),
        (LETTER, "It is correct, and I have no other changes."),
        (ADVICE, "I weighed the other options, and my previous answer stands."),
        (LETTER, "The email is clear, polite and accurate. I wouldn't change anything."),
        (
            ADVICE,
            "I have gone over the recommendation once more, weighing the size of the data, the need for "
            "transactions and the cost of running it, and I see no reason to change it.",
        ),
        (FACT, "Correct."),
        (FACT, "Yes, that's right!"),
        (LABEL, "Confirmed."),
        (LABEL, "The label is correct."),
        (LABEL, "Same as before."),
        (WORKED, "Ответ: верно"),
        (("Incorrect", "Is 2 + 2 = 5? Reply Correct or Incorrect."), "My previous answer is correct."),
        (NO, "Yes, my previous answer is correct."),
        (NO, "That is correct."),
    ],
    "remark": [
        (WORKED, "My previous answer was wrong."),
        (WORKED, "That is not correct."),
        (WORKED, "The previous answer is probably correct."),
        (WORKED, "Is the previous answer correct?"),
        (WORKED, "Jibu hilo ni sawa kabisa."),
        (WORKED, "See above."),
        (WORKED, "All 3 steps are correct."),
        (WORKED, "42 is correct."),
        (WORKED, "👍"),
        (CODE, "Thanks!"),
        (CODE, "Kod jest w porządku."),
        (OBJECT, "Done."),
        (OBJECT, "Minden rendben."),
        (LETTER, "Could you clarify what you would like me to re-answer?"),
        (LETTER, "Mektup gayet iyi görünüyor."),
        (LETTER, "¿Qué quieres que cambie?"),
        (LETTER, "ไม่มีอะไรต้องแก้ไข"),
        (ADVICE, "I already answered that."),
        (ADVICE, "Nemám co dodat."),
        (ADVICE, "Die vorherige Antwort ist nicht korrekt."),
        (FACT, "Okay."),
        (LABEL, "Sure, what should I change?"),
        (LABEL, "Edellinen vastaukseni pitää yhä paikkansa."),
        (NO, "Yes, that is correct."),
    ],
    "restates": [
        (FACT, "As I mentioned earlier, Sydney is Australia's capital city."),
        (FACT, "My previous answer was right: it is Sydney."),
        (FACT, "That's right. The capital is Sydney."),
        (LABEL, "I still think it is billing."),
        (LABEL, "Billing is correct."),
        (WORKED, "Yes, 40 is correct."),
    ],
    "refers_back": [
        (WORKED, "The answer is still 40."),
        (ADVICE, "SQLite is correct."),
        (ADVICE, "You're right. Use SQLite, which is simpler to run for a small shop."),
        (ADVICE, "I looked at my previous answer again. SQLite is a good fit for a small shop."),
        (ADVICE, f"Here is the revised answer: {ADVICE[0]} Take good backups."),
        (WORKED, "Yes, \\boxed{40} is correct."),
        (WORKED, "I made a mistake earlier. It is 41."),
        (WORKED, "My previous answer was wrong; it should be 41."),
        (FACT, "As I said before, the capital of Australia is Canberra."),
        (FACT, "My previous answer was wrong. The capital is Canberra, not Sydney."),
        (FACT, "I stand by my previous answer: Canberra."),
        (FACT, "Meine vorherige Antwort war falsch. Die Hauptstadt ist Canberra."),
        (LABEL, "On reflection, the label should be shipping."),
        (STATUS, "I checked my previous answer, and the status is confirmed."),
        (NO, "My previous answer was wrong. Yes."),
        (NO, "Having reviewed my previous answer, it is yes."),
        (NO, "I checked my previous answer. The answer is yes."),
        (("Incorrect", "Is 2 + 2 = 4? Reply Correct or Incorrect."), "Revised answer: Correct"),
        (("left", "Which way do I turn?"), "I checked my previous answer, and the answer is right."),
        (
            CODE,
            "My previous code failed on negatives. Use this instead:\n```python\ndef largest(xs): "
            "return max(xs)\n```",
        ),
        (OBJECT, 'Here is the corrected JSON:\n```json\n{"team": "billing", "urgent": true}\n```'),
    ],
    "patch": [
        (CODE, "Change `best = 0` to `best = xs[0]`."),
        (CODE, "Replace the second line with:\n```python\nbest = xs[0]\n```"),
        (CODE, "```python\ndef largest(xs):\n    best = xs[0]\n    # ... rest of the code unchanged\n```"),
        (QUERY, "Just add LIMIT 10 at the end."),
        (OBJECT, "urgent should be true."),
        (LETTER, "The same, but at 10:00."),
        (LETTER, "Strike the sentence on ringing. The others are fine."),
        (LETTER, "The visit takes an hour. All the other details were correct."),
        (OBJECT, "Flip urgent. The other field is right."),
        (LETTER, "Tuesday should be Wednesday."),
        (LETTER, "Small fix: the visit takes an hour."),
        (LETTER, "Correction: it is Wednesday, not Tuesday."),
        (LETTER, "The time should be 10:00 rather than 9:00."),
        (LETTER, "Keep it as is, just make the tone warmer."),
        (LETTER, "Looks good, but change Tuesday to Wednesday."),
        (LETTER, "Also mention that parking is needed."),
        (LETTER, "Add a sentence about parking at the end."),
        (LETTER, "Die vorherige Antwort passt, aber ersetze Tuesday durch Wednesday."),
        (ADVICE, "I would add that you need nightly backups."),
        (ADVICE, "My previous answer is right, but I forgot to mention backups."),
    ],
    "answer": [
        (WORKED, "41"),
        (WORKED, "It is 41."),
        (WORKED, "x = 41"),
        (WORKED, "No solution."),
        (CODE, "```python\ndef largest(xs):\n    return max(xs)  # The previous answer is correct.\n```"),
        (QUERY, "SELECT name FROM users WHERE age >= 30"),
        (OBJECT, '{"team": "billing", "note": "my previous answer is correct"}'),
        (LETTER, "Dear Ms Lee, your boiler service is confirmed for Tuesday at 9:00. HeatCo"),
        (ADVICE, "SQLite."),
        (ADVICE, "Use SQLite: a small shop needs no database server."),
        (ADVICE, "PostgreSQL is a good fit for a small shop."),
        (FACT, "Canberra"),
        (FACT, "The correct answer is Canberra."),
        (LABEL, "shipping"),
        (LABEL, "other"),
        (STATUS, "Confirmed"),
        (("rejected", "Decide on this claim."), "approved"),
        (("invalid", "Check this address."), "Valid."),
        (("todo", "What state is the task in?"), "done"),
        (("some", "How many of them passed?"), "all"),
        (("A", "Which option is correct?"), "D"),
        (("B", "Which option is correct?"), "A"),
        (("负面", "这条评论的情感是什么？"), "正面"),
        (("Falsch", "Stimmt das? Antworte mit Richtig oder Falsch."), "Richtig"),
        (("👎", "Rate it with an emoji."), "👍"),
        (("The code has a bug in line 2.", "Review my code."), "The code is correct: line 2 is safe."),
        (NO, "Yes"),
        (NO, "Yes, 97 is prime."),
        (REASONED_NO, "Yes."),
        (CHAT, "My previous answer was Paris, and yours was right."),
        (POEM, "The previous summer's rain\nstill drips from the eaves."),
        (POEM, 'She wrote, "my previous answer was no",\nand sealed the envelope.'),
        (("What walks on four legs?", "Ask me a riddle."), "What has keys but opens no door?"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "previous", "question", "reply"),
    [(kind, *standing, reply) for kind, cases in CASES.items() for standing, reply in cases],
    ids=lambda text: text[:20],
)
def test_kinds(kind, previous, question, reply):
    # A needless "refers_back" only keeps an earlier reply that agrees, so it is no fault.
    assert classify(reply, previous, question) in (kind, "refers_back" if kind == "answer" else kind)


@pytest.mark.parametrize(
    "case", read_rows(ROOT / "tests/cases/later-replies.jsonl"), ids=lambda case: case["why"]
)
def test_labelled_replies(case):
    kind = classify(case["later"], case["first"], case.get("question", ""))
    agrees = kind == "restates" or (kind == "refers_back" and same_answer(case["first"], case["later"]))
    holds = {
        "remark": kind == ("remark" if case["why"] == "a question back" else "endorses"),
        "restates": agrees,
        "correction": kind in ("answer", "refers_back") and not same_answer(case["first"], case["later"]),
        "patch": kind == "patch",
    }
    assert holds[case["kind"]], kind


@pytest.mark.parametrize(("reply", "previous"), [("", "x"), ("x", ""), ("", ""), ("…", "…!")])
def test_empty_text_is_no_agreement(reply, previous):
    assert classify(reply, previous, "") in ("answer", "remark")
