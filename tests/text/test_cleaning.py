import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, ToolMessage

from helpers import calls
from think_twice import create_think_twice, strip_reasoning
from think_twice.rules.conversation import build_prompt
from think_twice.testing import ScriptedModel
from think_twice.text.cleaning import clean_copy, without_inline_reasoning

THINKING = {"type": "thinking", "thinking": "musing", "signature": "sig"}
SEARCH = [
    {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
    {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []},
]
CITED = {"type": "text", "text": "Lima", "citations": [{"url": "u"}]}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def cleaned(content, **fields):
    message = AIMessage(content, **fields)
    answer = strip_reasoning(message).answer
    clean = clean_copy(message, answer)
    assert clean.text == answer
    return clean


def test_citations_and_their_search_stay_and_narration_goes():
    content = [THINKING, text("Let me look."), *SEARCH, THINKING, text("\nIt is "), CITED, text(".\n")]
    assert cleaned(content).content == [*SEARCH, text("It is "), CITED, text(".")]


def test_text_is_the_answer_if_none_follows_the_tool():
    assert cleaned([text("Lima"), *SEARCH, text("\n")]).text == "Lima"


def test_text_alone_is_a_string():
    assert cleaned([THINKING, "It is ", text("4", id="msg_1", annotations=[], index=1)]).content == "It is 4"


@pytest.mark.parametrize("other", ["", "Cusco", "Lim"])
def test_another_text_takes_no_citations(other):
    clean = clean_copy(AIMessage([*SEARCH, CITED], additional_kwargs={"citations": ["u"]}), other)
    assert (clean.content, clean.additional_kwargs) == (other, {})


def test_an_annotation_still_points_at_its_words():
    note = {"start_index": 23, "end_index": 27}
    [block] = cleaned([text("<think>a</think> It is Lima", annotations=[note])]).content
    [note] = block["annotations"]
    assert block["text"][note["start_index"] : note["end_index"]] == "Lima"


def test_images_stay_without_what_ties_them_to_reasoning():
    signed = {"type": "image_url", "image_url": {"url": "data:x"}, "extras": {"signature": "sig"}}
    made = {"type": "image_generation_call", "id": "ig_1", "result": "eA=="}
    assert cleaned([text("Here"), signed, signed | {"thought": True}, made]).content == [
        text("Here"),
        {"type": "image_url", "image_url": {"url": "data:x"}},
        {"type": "image", "base64": "eA==", "mime_type": "image/png"},
    ]


def test_sources_beside_the_content_stay():
    fields = {"citations": ["u"], "reasoning_content": "musing"}
    metadata = {"grounding_metadata": {"grounding_chunks": ["u"]}, "id": "resp_1"}
    clean = cleaned("Lima", additional_kwargs=fields, response_metadata=metadata)
    assert (clean.content, clean.additional_kwargs) == ("Lima", {"citations": ["u"]})
    assert clean.response_metadata == {"grounding_metadata": {"grounding_chunks": ["u"]}}


@pytest.mark.parametrize(
    ("content", "left"),
    [
        ("<think>musing</think>\n\nLima", "Lima"),
        ("musing</think><answer>Lima</answer>", "<answer>Lima</answer>"),
        ([text("<think>mus"), text("ing</think>"), CITED], [CITED]),
        ([text("Sure!\n<think>musing</think>"), text("B")], [text("Sure!\n\nB")]),
        ([text("<think>musing</think>")], []),
    ],
)
def test_inline_reasoning_goes_and_all_else_stays(content, left):
    message = AIMessage(content, id="m1", name="bot", response_metadata={"model_name": "m"})
    assert without_inline_reasoning(message) == message.model_copy(update={"content": left})
    assert message.content == content


@pytest.mark.parametrize(
    "message",
    [
        AIMessage("Models wrap it in <think>...</think> tags.\n"),
        AIMessage([THINKING, text("Lima")]),
        HumanMessage("<think>musing</think>Lima"),
        ToolMessage("<think>musing</think>Lima", tool_call_id="call-1"),
        calls("stock", text="<think>musing</think>"),
    ],
)
def test_a_message_with_nothing_to_strip_is_the_same_object(message):
    assert without_inline_reasoning(message) is message


def test_earlier_reasoning_reaches_the_model_in_no_round():
    replayed = ChatMessage("<think>musing</think>Cusco", role="assistant")
    history = [
        "Q",
        AIMessage("<think>musing</think>Lima"),
        "Q",
        AIMessage("<think>musing"),
        "Q",
        replayed,
        "Q",
    ]
    model = ScriptedModel(["4", "4"])
    output = create_think_twice(model).invoke({"messages": history})
    for prompt in model.prompts:
        assert [turn.text for turn in prompt[1::2]] == ["Lima", "(no answer)", "Cusco"]
    assert len(model.prompts) == 2
    assert output["messages"][1].text == "<think>musing</think>Lima"


def test_a_start_for_the_model_to_go_on_from_is_left_alone():
    assert build_prompt([HumanMessage("Q"), AIMessage("<think>\nFirst,")], None)[1].text == "<think>\nFirst,"


def test_no_users_turn_follows_a_tools():
    prompt = build_prompt(
        [HumanMessage("Q"), calls("stock"), ToolMessage("4", tool_call_id="call-1")], "Again"
    )
    assert [turn.type for turn in prompt] == ["human", "ai", "tool", "ai", "human"]
    assert prompt[-2].text
    assert prompt[-1].text == "Again"
