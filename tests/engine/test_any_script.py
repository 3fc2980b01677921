"""What holds for any script of replies, readings and failures."""

import json
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import chain_of, cut, reply, role_of, round_of
from think_twice import NoAnswerError, create_think_twice, with_think_twice
from think_twice.testing import ScriptedModel


class Sample(NamedTuple):
    text: str
    answer: object = None
    """What it really answers. An essay or a remark answers nothing that could be compared."""
    form: str = "text"
    reading: str | None = None
    """What an honest reader copies out, if one is asked."""


LONG_FIELD = "We have looked into your order, and you are %s to a refund of the whole amount."
ESSAY = "The sea shapes the weather of the coast, and %s. It is slow to warm and slow to cool."
SAMPLES = [
    Sample("7", 7, "number"),
    Sample("Three and four make \\boxed{7}.", 7, "number"),
    Sample("Answer: 8", 8, "number"),
    Sample("She is left with 8 of them, I make it.", 8, "number", "8"),
    Sample("The dose is 5 mg [[1]].", "5 mg", "number", "5 mg"),
    Sample("The dose is 50 mg [[1]].", "50 mg", "number", "50 mg"),
    Sample("Most people would name Sydney here.", "sydney", reading="Sydney"),
    Sample("Parliament sits in Canberra, so that one.", "canberra", reading="Canberra"),
    Sample("Canberra", "canberra", reading="Canberra"),
    Sample('{"total": 1}', {"total": 1}, "json"),
    Sample('{"total": 1.0}', {"total": 1}, "json"),
    Sample('Here it is:\n```json\n{"total": 2}\n```', {"total": 2}, "json"),
    Sample(json.dumps({"total": 1, "reply": LONG_FIELD % "entitled"}), "entitled", "json"),
    Sample(json.dumps({"total": 1, "reply": LONG_FIELD % "not entitled"}), "not entitled", "json"),
    Sample("```python\ndef f(n):\n    return n\n```", "same", "code"),
    Sample("Try this.\n```python\ndef f(n):\n    return -n\n```", "minus", "code"),
    Sample(ESSAY % "its winds", reading="[[LONG]]"),
    Sample(ESSAY % "its rain", reading="[[LONG]]"),
    Sample("Which order do you mean, the first or the second?"),
    Sample("Yes, I checked it again and it holds."),
]
BY_TEXT = {sample.text: sample for sample in SAMPLES}
UNFENCED = {'{"total": 2}': SAMPLES[11]}
FAILURES = [OSError("down"), cut(), reply(""), reply("I cannot.", finish="refusal")]

lines = st.sampled_from([sample.text for sample in SAMPLES] * 2 + FAILURES)
# A few lines that come again and again, so that answers often agree.
scripts = st.lists(lines, min_size=1, max_size=4).flatmap(
    lambda few: st.lists(st.sampled_from(few), min_size=18, max_size=18)
)
reader_faults = st.dictionaries(st.sampled_from(list(BY_TEXT)), st.sampled_from(["fails", "invents"]))
options = st.fixed_dictionaries(
    {},
    optional={
        "max_rounds": st.integers(1, 4),
        "converge_after": st.sampled_from([2, 3, None]),
        "second_opinion": st.just(True),
        "escalate_to": st.just(True),
        "reader": st.just(False),
        "max_chains": st.integers(2, 4),
    },
)


def model_of(script, faults):
    def line(prompt):
        role = role_of(prompt)
        if role != "main":
            return script[-1 if role == "escalation" else -2]
        chain = chain_of(prompt) if "sample" in prompt[-1].response_metadata else None
        return script[4 * ((chain or 1) - 1) + round_of(prompt) - 1]

    def reading(text):
        if faults.get(text) == "fails":
            raise OSError("429")
        return "Zanzibar" if faults.get(text) == "invents" else BY_TEXT[text].reading

    return ScriptedModel(line, reading=reading)


def answer_and_record(model, options, is_graph):
    if is_graph and "max_chains" not in options:
        message = create_think_twice(model, **options).invoke({"messages": "Q"})["messages"][-1]
    else:
        message = with_think_twice(model, **options).invoke("Q")
    return message.text, message.response_metadata["think_twice"]


def sample_of(round_or_record):
    return (BY_TEXT | UNFENCED)[round_or_record["answer"]]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(scripts, reader_faults, options, st.booleans())
def test_the_reply_is_a_models_own_in_the_first_ones_form_and_unanimous_means_equal(
    script, faults, options, is_graph
):
    model = model_of(script, faults)
    options = options | ({"escalate_to": model} if "escalate_to" in options else {})
    try:
        text, record = answer_and_record(model, options, is_graph)
    except (OSError, NoAnswerError):
        assert not isinstance(script[0], str), "One plain call would have given an answer."
        return
    if record["answer"] is None:
        assert (record["stop_reason"], record["agreement"]) == ("refused", "unknown")
        assert not isinstance(script[0], str)
        return

    returned = sample_of(record)
    assert text == record["answer"]
    assert returned.text in script

    chains = record.get("chains", [record])
    first = next(each for chain in chains for each in chain["rounds"] if each["answer"])
    form = sample_of(first).form
    is_form_known = form in ("json", "code") or (form == "number" and first["key"] is not None)
    if is_form_known:
        assert returned.form == form
    if first["answer"].startswith("{"):
        json.loads(text)

    if record["agreement"] == "unanimous":
        answers = [each for chain in chains for each in chain["rounds"] if each["answer"]]
        assert len(answers) > 1
        assert all(each["key"] is not None for each in answers)
        assert all(sample_of(each).answer == returned.answer is not None for each in answers)
