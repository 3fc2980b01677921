"""What release 0.3 was the first to store. The files must never be made again."""

import pytest
from langgraph.types import Command

import released
from helpers import boxed, calls, chain_of, re_ask, role_of, thought
from released import (
    ACCEPT,
    ESSAYS,
    LABELS,
    LYON,
    LYON_AGAIN,
    ONE_CHAIN,
    PARIS,
    PARIS_AGAIN,
    REMARK,
    REWORKED,
    WORKED,
    Total,
    rounds,
    scripted,
    texts,
)
from think_twice import load_model

CONTINUE = {"action": "continue"}
# The tool saves its calls just as the runnable does.
each_way_of_saving = pytest.mark.parametrize("name", ["graph", "middleware", "runnable"])


@pytest.fixture
def resume(mode, tmp_path):
    def load(name, script, /, **options):
        model = scripted(script)
        return released.reopened("0.3", name, model, mode, tmp_path, **options), model

    return load


def answer(output):
    return texts(output)[-1]


def labelled(output):
    """The answer, and how far to trust it."""
    return answer(output), output["messages"][-1].response_metadata["think_twice"]["agreement"]


def test_a_structured_runnable_returns_its_object(resume):
    send, model = resume("parser", [calls("Total", value=2)])
    assert (answer(send()), rounds(model)) == (repr(Total(value=2)), [3])


@pytest.mark.parametrize(("edit", "value"), [({}, 2), ({"answer": '{"value": 9}'}, 9)])
def test_the_pending_review_of_a_structured_runnable(resume, edit, value):
    send, model = resume("parser-review", [], review=True)
    assert (answer(send(Command(resume=ACCEPT | edit))), model.prompts) == (repr(Total(value=value)), [])


def test_a_graph_returns_its_object(resume):
    send, model = resume("graph-object", [calls("Total", value=2)], response_format=Total)
    assert (send()["structured_response"], rounds(model)) == (Total(value=2), [3])


def test_the_pending_review_of_a_graphs_object(resume):
    send, model = resume("graph-object-review", [], response_format=Total, review=True)
    assert (send(Command(resume=ACCEPT))["structured_response"], model.prompts) == (Total(value=2), [])


@each_way_of_saving
def test_a_second_opinion_still_settles_the_answer(resume, name):
    """Round 1 said 1, and the opinion said 2."""
    send, model = resume(f"{name}-opinion", [thought(2)], second_opinion=True)
    assert labelled(send()) == (boxed(2), "settled")
    assert [prompt[-1].text for prompt in model.prompts] == ["Q" + re_ask(boxed(1))]


@each_way_of_saving
def test_only_the_opinion_that_was_in_flight_is_asked_for_again(resume, name):
    send, model = resume(f"{name}-no-opinion-yet", [thought(1)], second_opinion=True)
    assert labelled(send()) == (boxed(1), "unanimous")
    assert list(map(role_of, model.prompts)) == ["second_opinion"]


@each_way_of_saving
def test_a_run_that_died_in_its_escalation_asks_only_the_strong_model(resume, name):
    strong = scripted([thought(3)])
    send, model = resume(f"{name}-escalation", [], escalate_to=strong)
    assert (answer(send()), model.prompts) == (boxed(3), [])
    assert [prompt[-1].text for prompt in strong.prompts] == ["Q"]


@pytest.mark.parametrize(("decision", "value", "strong_calls"), [(ACCEPT, 1, 0), (CONTINUE, 3, 1)])
@each_way_of_saving
def test_a_pending_review_before_an_escalation(resume, name, decision, value, strong_calls):
    strong = scripted([thought(3)])
    send, model = resume(f"{name}-escalation-review", [], escalate_to=strong, review=True)
    assert answer(send(Command(resume=decision))) == boxed(value)
    assert (model.prompts, len(strong.prompts)) == ([], strong_calls)


def test_an_escalation_that_was_paid_for_is_kept(resume):
    """The node's first question had been escalated, and its second had no reply yet."""
    strong = scripted([])
    send, model = resume("runnable-escalated", [thought(2), thought(2)], escalate_to=strong)
    assert (texts(send())[2:], strong.prompts) == ([boxed(7), boxed(2)], [])
    assert [prompt[-1].text for prompt in model.prompts] == ["Q", "Q"]


@each_way_of_saving
def test_two_labels_that_differed_are_kept(resume, name):
    """Round 1 said billing, and the opinion said shipping."""
    send, model = resume(f"{name}-labels", ["Label: shipping"], labels=LABELS, second_opinion=True)
    assert (labelled(send()), rounds(model)) == (("Label: shipping", "settled"), [2])
    assert re_ask("Label: billing") in model.prompts[0][-1].text


def test_a_vote_on_labels_counts_its_finished_chains(resume):
    send, model = resume("ensemble-labels", ["Label: shipping"], labels=LABELS, max_rounds=1)
    votes = [(each["key"], sorted(each["chains"])) for each in send()["think_twice"]["votes"]]
    assert votes == [("shipping", [2, 3, 4]), ("billing", [1])]
    assert list(map(chain_of, model.prompts)) == [4]


def test_a_vote_on_sentences_keeps_its_readings(resume):
    newest = "They sent it on to Paris last night, so look for it there."
    send, model = resume("ensemble-read", [newest], max_rounds=1)
    output = send()
    assert answer(output) in (PARIS, PARIS_AGAIN)
    assert [sorted(each["chains"]) for each in output["think_twice"]["votes"]] == [[2, 3, 4], [1]]
    assert (list(map(chain_of, model.prompts)), model.reading.seen) == ([4], [newest])


@each_way_of_saving
def test_what_the_reader_has_read_is_not_read_again(resume, name):
    """Round 1 said Lyon, and round 2 said Paris."""
    send, model = resume(f"{name}-read", [PARIS_AGAIN])
    assert labelled(send()) == (PARIS, "repeated")
    assert (rounds(model), model.reading.seen) == ([3], [PARIS_AGAIN])


@each_way_of_saving
def test_a_run_that_died_in_the_reader_keeps_its_other_reading(resume, name):
    """Round 2 had been read, and the reading of round 1 was in flight."""
    send, model = resume(f"{name}-half-read", [PARIS_AGAIN])
    assert (answer(send()), rounds(model)) == (PARIS, [3])
    assert sorted(model.reading.seen) == sorted([LYON, PARIS_AGAIN])


@pytest.mark.parametrize(
    ("script", "returned"), [([LYON_AGAIN], LYON), ([PARIS, PARIS_AGAIN], PARIS)], ids=["kept", "corrected"]
)
@each_way_of_saving
def test_a_sentence_that_nobody_had_read_is_read_once(resume, name, script, returned):
    send, model = resume(f"{name}-unread", script)
    assert labelled(send()) == (returned, "repeated")
    assert rounds(model) == [2, 3][: len(script)]
    assert sorted(model.reading.seen) == sorted([LYON, *script])


@each_way_of_saving
def test_the_pending_review_of_a_sentence_that_nobody_had_read(resume, name):
    send, model = resume(f"{name}-unread-review", [], review=True)
    assert (answer(send(Command(resume=ACCEPT))), model.prompts) == (LYON, [])


@pytest.mark.parametrize("name", ONE_CHAIN)
def test_a_round_is_kept_whichever_wording_it_was_shown(resume, name):
    """Round 2 had said Lyon in other words. Round 3 was shown round 1's words, and said Paris."""
    send, model = resume(f"{name}-reworded", [PARIS_AGAIN], converge_after=3)
    assert answer(send()) == PARIS
    assert [prompt[-1].text for prompt in model.prompts] == ["Q" + re_ask(PARIS)]
    assert (rounds(model), model.reading.seen) == ([4], [PARIS_AGAIN])


@each_way_of_saving
def test_a_remark_does_not_take_the_answers_place(resume, name):
    send, model = resume(f"{name}-remark", [WORKED])
    assert (answer(send()), rounds(model)) == (WORKED, [3])
    assert re_ask(WORKED) in model.prompts[0][-1].text
    assert REMARK not in model.reading.seen


def test_the_round_after_a_remark_is_kept(resume):
    send, model = resume("runnable-past-remark", [REWORKED])
    assert (answer(send()), rounds(model)) == (REWORKED, [4])
    assert REMARK not in model.reading.seen


@each_way_of_saving
def test_a_reviewers_edit_outlives_a_run_that_died_in_the_next_round(resume, name):
    send, model = resume(f"{name}-edited", [thought(5)], review=True)
    assert answer(send()) == boxed(5)
    assert [prompt[-1].text for prompt in model.prompts] == ["Q" + re_ask(boxed(5))]


def test_the_record_keeps_what_a_reviewer_replaced(resume):
    send, _ = resume("graph-second-review", [], review=True)
    first, second = send(Command(resume=ACCEPT))["think_twice"]["rounds"]
    assert (first["replaced"], first["answer"], second["answer"]) == (boxed(1), boxed(5), boxed(2))


@pytest.mark.parametrize("name", ONE_CHAIN)
def test_accepting_an_essay_returns_the_one_that_the_person_was_shown(resume, name):
    """Round 2 had written another essay, and the person was still shown the first."""

    def accept(pauses):
        assert [pause.value for pause in pauses] == [{"round": 2, "answer": ESSAYS[0]}]
        return Command(resume=ACCEPT)

    send, model = resume(f"{name}-essay-review", [], review=True, max_rounds=4)
    assert (answer(send(accept)), model.prompts) == (ESSAYS[0], [])
    assert ESSAYS[1] not in model.reading.seen


@pytest.mark.parametrize("name", ["graph", "middleware"])
def test_an_edit_of_an_essay_that_nobody_had_read(resume, name):
    send, model = resume(f"{name}-first-essay-review", [], review=True)
    assert (answer(send(Command(resume=ACCEPT | {"answer": ESSAYS[2]}))), model.prompts) == (ESSAYS[2], [])


@pytest.mark.parametrize("name", ["graph", "middleware"])
def test_an_essay_is_not_written_again(resume, name):
    """The run died in round 2, which a later release need not ask for."""
    send, model = resume(f"{name}-essay", [ESSAYS[1]])
    assert labelled(send()) == (ESSAYS[0], "unknown")
    assert 1 not in rounds(model)


def test_three_essays_are_kept_though_each_was_shown_the_first(resume):
    send, model = resume("runnable-essays", [ESSAYS[0]], max_rounds=4)
    assert (answer(send()), rounds(model)) == (ESSAYS[0], [4])
    assert set(model.reading.seen) <= {ESSAYS[0]}


@pytest.mark.parametrize("name", ["graph", "middleware"])
def test_a_verifiers_rejections_are_kept(resume, name):
    verifier = released.Verifier()
    send, model = resume(f"{name}-verified", [thought(3)], verify=verifier)
    assert (answer(send()), rounds(model), verifier.seen) == (boxed(3), [3], [boxed(3)])
    assert "Too small." in model.prompts[0][-1].text


@each_way_of_saving
def test_agree_is_not_asked_about_the_same_pair_again(resume, name):
    """It had found that the first two essays differ."""
    judge = released.Judge()
    send, model = resume(f"{name}-agree", [ESSAYS[2]], agree=judge)
    assert (answer(send()), rounds(model)) == (ESSAYS[1], [3])
    assert judge.seen == [(ESSAYS[1], ESSAYS[2])]


@pytest.mark.parametrize(
    ("kind", "model_name", "settings"),
    [("compatible", "scripted", {}), ("hosted", "openai:gpt-5.2", {"api_key": "none"})],
    ids=["compatible", "hosted"],
)
@pytest.mark.parametrize("is_review", [False, True], ids=["died", "review"])
def test_an_unnamed_runnable_on_a_loaded_model(mode, tmp_path, kind, model_name, settings, is_review):
    with released.WireAtItsOldAddress(lambda _: thought(2)) as wire:
        model = load_model(model_name, base_url=wire.url, **settings)
        name = f"runnable-{kind}-review" if is_review else f"runnable-{kind}"
        send = released.reopened("0.3", name, model, mode, tmp_path, review=is_review)
        assert answer(send(Command(resume=ACCEPT) if is_review else None)) == boxed(2)
    assert wire.prompts == ([] if is_review else ["Q" + re_ask(boxed(2))])
