import pytest
from langchain_core.messages import AIMessage

from helpers import cut
from think_twice import NoAnswerError, load_model, strip_reasoning, with_think_twice
from think_twice.core.errors import no_answer


@pytest.mark.parametrize(
    ("metadata", "outcome", "ending"),
    [
        ({"finish_reason": "stopstop"}, "complete", None),
        ({"finish_reason": "STOP", "stop_reason": 128009}, "complete", None),
        (
            {"finish_reason": "another_context", "normalized_finish_reason": "other"},
            "complete",
            "another_context",
        ),
        ({"finish_reason": "repetition"}, "truncated", "repetition"),
        ({"finish_reason": "lengtherror"}, "truncated", "lengtherror"),
        ({"finish_reason": "stop", "native_finish_reason": "OTHER"}, "truncated", "OTHER"),
        ({"finish_reason": "length", "native_finish_reason": "odd"}, "truncated", "length"),
        ({"status": "failed"}, "truncated", "failed"),
        ({"finish_reason": "MODEL_ARMOR"}, "refused", "MODEL_ARMOR"),
    ],
)
def test_an_ending_is_classed_and_recorded(metadata, outcome, ending):
    reply = strip_reasoning(AIMessage("</think>4", response_metadata=metadata))
    assert (reply.truncated, reply.refused) == (outcome == "truncated", outcome == "refused")
    assert reply.ending == ending


@pytest.mark.parametrize(
    ("ending", "remedy"),
    [
        (None, "Raise the model's max_tokens"),
        ("MAX_TOKENS", "Raise the model's max_tokens"),
        ("model_context_window_exceeded", "Shorten the prompt"),
        ("repetition", "higher temperature"),
        ("insufficient_system_resource", "Try again"),
        ("pause_turn", "paused"),
        ("MALFORMED_FUNCTION_CALL", "Simplify the tools"),
    ],
)
def test_the_remedy_fits_the_cause(ending, remedy):
    message = str(
        no_answer({"rounds": [{"status": "truncated", "ending": ending}], "stop_reason": "max_rounds"})
    )
    assert remedy in message
    assert ("max_tokens" in message) == ("max_tokens" in remedy)


@pytest.mark.parametrize(("settings", "partial"), [({}, None), ({"reasoning_effort": "none"}, "The sum is")])
def test_cut_text_without_a_marker_is_an_answer_only_if_the_model_does_not_think(wire, settings, partial):
    model = load_model("m", base_url=wire.play([cut("The sum is")]).url, **settings)
    with pytest.raises(NoAnswerError) as raised:
        with_think_twice(model, max_rounds=1).invoke("Q")
    assert raised.value.record["rounds"][0]["answer"] == partial
