import random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from helpers import ROOT, cut, read_rows
from think_twice import strip_reasoning
from think_twice.text.inline import _split_if_plain, _split_with_care
from think_twice.text.wrappers import without_stray_tags

CASES = read_rows(ROOT / "tests/cases/replies.jsonl")
FAMILIES = [
    ("<think>", "</think>", ""),
    ("<think>", "</think> <answer>", "</answer>"),
    ("<think>", "</think><response>", "</response>"),
    ("<thought>", "</thought>", ""),
    ("<mm:think>", "</mm:think>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("[THINK]", "[/THINK]", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|channel>thought\n", "<channel|>", ""),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>", "<|close|>response<|sep|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_TEXT|>", "<|END_TEXT|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|><|END_OF_TURN_TOKEN|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]", "[END FINAL RESPONSE]<|end|>"),
    ("analysis", "assistantfinal", ""),
    ("Here is my thought process:", "Here is my response:", ""),
]
PIECES = ["word", "So", "42", " ", "\n", "\n\n", ".", ",", "(", ")", '"', "'", "`", "`x`", "答", "\\boxed{7}"]
PIECES += ["\n```python\nx = 1\n```\n", "\n```\n", "a < b", "{", "}"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_labelled_replies(case):
    reply = strip_reasoning(AIMessage(**case["message"]))
    assert (reply.answer, reply.truncated) == (case["answer"], case["truncated"])
    assert reply.refused == case["id"].startswith("refusal")
    if case["reasoning_has"]:
        assert reply.reasoning.count(case["reasoning_has"]) == 1


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(FAMILIES), st.booleans(), st.sampled_from(["", "\n", "\n\n"]), texts, texts)
def test_nothing_leaks_and_nothing_is_lost(family, opener_in_prompt, gap, reasoning, answer):
    opener, closer, end = family
    # With a fence left open on each side of it, a closer reads exactly like one inside a code block.
    assume(not (reasoning.count("```") % 2 and answer.count("```") % 2))
    opener = "" if opener_in_prompt and not opener.startswith("Here") else opener
    reasoning, answer = f"We muse {reasoning} and muse.", f"Result {answer} end"
    reply = strip_reasoning(f"{opener}{reasoning}{gap}{closer}{gap}{answer}{end}")
    assert reply.answer == answer
    assert reasoning in reply.reasoning


def test_the_shortcut_for_plain_replies_changes_no_result():
    chance = random.Random(0)
    tags = ["<think>", "</think>", "[/THINK]", "Here is my thought process:"]
    pieces = [*PIECES, *tags, "/", "’", "    ", "["]
    taken = 0
    for _ in range(20_000):
        reasoning, answer = ("".join(chance.choices(pieces, k=chance.randrange(5))) for _ in "ra")
        text = f"{chance.choice(['', '<think>'])}{reasoning}</think>{answer}".strip()
        if split := _split_if_plain(text):
            taken += 1
            assert split == _split_with_care(text), text
    assert taken > 5000


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(FAMILIES), st.booleans(), texts)
def test_a_reply_cut_while_reasoning_has_no_answer(family, opener_in_prompt, reasoning):
    assert strip_reasoning(cut(f"{'' if opener_in_prompt else family[0]}We muse {reasoning}")).answer is None


@pytest.mark.parametrize(
    "answer",
    [
        "Models wrap it in <think>...</think> tags.",
        "The closing tag is </think>.",
        "Both <think> and </think> are special tokens.",
        "Split on '</think>' first.",
        'Call s.split("</think>") first.',
        "模型用<think>和</think>包裹推理。",
        '{"raw": "<think>a</think>b"}',
        "Like so:\n```\n<think>\nsteps\n</think>\nanswer\n```",
        "Like so:\n~~~\n<think>\nsteps\n</think>\n~~~",
        "Dear Kim,\n\nHere is my response:\nNo.",
        "<answer>1</answer>\n<answer>2</answer>",
        "<answer> tags hold the result.",
        "Gemma stops at <eos>",
        "The price was <s>5</s>",
        "GLM writes <|begin_of_box|> and <|end_of_box|> around it.",
        "It looks like `<|begin_of_box|>5<|end_of_box|>`.",
        "<response><status>ok</status></response>",
    ],
)
@pytest.mark.parametrize("before", ["", "<think>\nmusing\n</think>\n\n", "musing</think>"])
def test_an_answer_that_mentions_tags_stays_whole(before, answer):
    assert strip_reasoning(before + answer).answer == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>The tag </think> ends it. More musing.\n</think>\nDone", "Done"),
        ("musing\n</think>\nA draft. Wait, more musing.\n</think>\nDone", "Done"),
        ("<think>musing</think>One.\n<think>musing</think>Two.", "One.\n\nTwo."),
        ("The format is\n<think>\nx\n</think>\nso, musing</think>Done", "Done"),
        ("Sure!\n<think>musing</think>Done", "Sure!\n\nDone"),
        ("<think>musing</think>Done\n<think>more musing", "Done"),
        ("<think>musing</think>Done</think>", "Done"),
        ("<think> musing about it </think> the sum is 4", "the sum is 4"),
        ("<think> musing that never ends", None),
        ("<think>musing on the </think> tag, without an end", None),
        ("<think>a stray ` tick</think>Use `x`", "Use `x`"),
        ("I must put <think> tags first, musing.</think>Done", "Done"),
        ("<think>musing</think><answer><answer>5</answer></answer>", "5"),
        ("musing</think><think> opens and </think> ends it.", "<think> opens and </think> ends it."),
        ("thought\nLima.", "Lima."),
        ("<|channel|>commentary<|message|>musing<|end|><|start|>assistant<|channel|>final<|message|>9", "9"),
    ],
)
def test_awkward_replies(text, answer):
    assert strip_reasoning(text).answer == answer


@pytest.mark.parametrize(
    "metadata",
    [{"prompt_feedback": {"block_reason": "OTHER"}}, {"incomplete_details": {"reason": "content_filter"}}],
)
def test_filters_without_a_finish_reason(metadata):
    assert strip_reasoning(AIMessage("", response_metadata=metadata)).refused


@pytest.mark.parametrize(
    "text",
    [
        "Here is the prompt.\n\nThink first.\n<thinking>\nsteps\n</thinking>\nThen answer.",
        "Use this layout\n<think>\nsteps\n</think>\nanswer\n\nor this one\n<think>\n</think>",
        "<diary>\n  <thought>Be kind.</thought>\n</diary>",
        "Template:\n<think>\nand it is left open",
    ],
)
def test_a_block_that_opens_once_the_answer_has_begun_is_part_of_it(text):
    assert strip_reasoning(text).answer == text
    assert strip_reasoning(f"[THINK]musing[/THINK]{text}").answer == text


@pytest.mark.parametrize(
    "token", ["<eos>", "</s>", "<|im_end|>\n<|endoftext|>", "\n<end_of_turn>\n", "<｜end▁of▁sentence｜>"]
)
@pytest.mark.parametrize("before", ["", "<think>musing</think>"])
def test_an_end_token_is_no_part_of_the_answer(before, token):
    assert strip_reasoning(f'{before}{{"a": 1}}{token}').answer == '{"a": 1}'


def test_box_tokens_are_no_part_of_the_answer():
    text = "Label: <|begin_of_box|>receipt<|end_of_box|>"
    assert strip_reasoning(text).answer == "Label: receipt"
    assert strip_reasoning(f"<think>musing</think>{text}").answer == "Label: receipt"
    assert strip_reasoning(cut(f"We muse. {text}")).answer is None


@pytest.mark.parametrize("answer", ["    total = a + b\n    return total", "\treturn 1", "  a: 1\n  b: 2"])
@pytest.mark.parametrize("form", ["{}", "\n\n{}\n", "<think>musing</think>\n\n{}", "<answer>\n{}\n</answer>"])
def test_the_first_lines_indentation_is_kept(form, answer):
    assert strip_reasoning(form.format(answer)).answer == answer


def test_a_space_or_two_before_a_reply_is_no_indentation():
    assert strip_reasoning("  Paris").answer == "Paris"
    assert strip_reasoning("<think>musing</think> One.\nTwo.").answer == "One.\nTwo."


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("3 </answer>", "3"),
        ("<answer>\nDear Al,\nThank you.", "Dear Al,\nThank you."),
        ("1 + 2\n<answer>3</answer>", "1 + 2\n3"),
        ("Close it with `</answer>`", None),
        ("Put the <answer> tag first.", None),
        ("```xml\n<answer>1</answer>\n```", None),
        ("<answer>1</answer>\n<answer>2</answer>", None),
        ('["</answer>"]', None),
    ],
)
def test_only_a_stray_tag_is_removed(text, kept):
    assert without_stray_tags(text) == (kept or text)
