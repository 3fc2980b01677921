"""A choice among several models in plain sentences, which the terminal and the page both show."""

from collections.abc import Iterator

from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import FEWEST_QUESTIONS, Difference
from think_twice.evaluation.report import sentences
from think_twice.evaluation.report.sentences import counted, is_chosen, is_one_call, listed, money


def headline(found: Json) -> str:
    chosen = found["chosen"]
    advice = f"Use {described(chosen)}" + (", without Think Twice" if is_one_call(chosen) else "")
    for_how_many = " per 1,000 questions" if found["cost_in"] == "dollars" else " a question"
    score = f"it gets {chosen['accuracy']:.1%} right for {cost_in_words(chosen, found)}{for_how_many}"
    return f"{sentences.doubt(found)}{advice}: {score}."


def reasons(found: Json) -> Iterator[str]:
    """What the choice loses, and how sure that is."""
    chosen = found["chosen"]
    best = found["most_accurate"]
    tolerance = counted(found["tolerance"], "point")
    questions = counted(found["questions"], "question")
    if found["loss"] is None:
        yield f"It is the most accurate setting on {questions}, and no cheaper one is within {tolerance}."
        if cheaper := found["next_cheaper"]:
            yield f"The next cheaper, {_scored(cheaper, found)}. That loses {_lost(cheaper['loss'])}."
            if 100 * cheaper["loss"]["low"] <= found["tolerance"]:
                yield "More questions are needed to tell whether the cheaper one is good enough."
    else:
        yield f"It is the cheapest within {tolerance} of the most accurate."
        yield f"That one, {_scored(best, found)}."
        yield f"On {questions}, the choice loses {_lost(found['loss'])}."
        if 100 * found["loss"]["high"] > found["tolerance"]:
            yield f"More questions are needed to tell whether the loss is within {tolerance}."
        if found["questions_needed"]:
            needed = float(f"{found['questions_needed']:.2g}")
            yield f"Try about {needed:,.0f}."

    alone = found["one_call"]
    is_named_above = alone == best or (found["loss"] is None and _is_next_cheaper(alone, found))
    if not (is_chosen(alone, found) or is_named_above):
        yield f"The best single call, to {alone['model']}, {_score(alone, found)}."
    yield from sentences.accepted(chosen)
    if found["held_out"]:
        yield sentences.luck(found)
    yield from sentences.limits(found)


def caveats(found: Json) -> Iterator[str]:
    models = found["models"]
    if any(each["questions"] > found["questions"] for each in models):
        sizes = listed([f"{each['folder']} has {each['questions']:,}" for each in models])
        yield f"Only the {counted(found['questions'], 'question')} in common are compared: {sizes}."
    if unfinished := [each["folder"] for each in models if each["missing_rounds"]]:
        yield f"Some rounds are missing from {listed(unfinished)}. Run `eval` again to finish."
    if found["questions"] < FEWEST_QUESTIONS:
        yield f"With fewer than {FEWEST_QUESTIONS} questions, this choice is mostly chance."
    if found["cost_in"] == "tokens":
        unpriced = [each["model"] for each in models if not each["price"]]
        unpriced += [each["unpriced_reader"] for each in models if each["unpriced_reader"]]
        yield (
            f"No price is known for {listed(list(dict.fromkeys(unpriced)))}, so cost is counted in tokens, "
            "as if all models charged the same. Give each price as --price MODEL=IN,OUT, in dollars for a "
            "million tokens."
        )
    if not found["mixes_models"]:
        yield "No setting mixes the models, because your `agree` has only compared answers within each run."
    if estimated := [each["model"] for each in models if each["tokens_are_estimated"]]:
        yield f"Some replies of {listed(estimated)} came without usage, so their tokens are estimated."


def described(setting: Json) -> str:
    model = setting["model"]
    opinion = setting["second_opinion"]
    if isinstance(opinion, list):
        return f"a vote of {listed([model, *opinion])}"
    if setting["escalate_to"]:
        pair = f"{model} twice" if opinion is True else f"{model} and {opinion}"
        return f"{pair}, escalating to {setting['escalate_to']}"

    extras = []
    if setting["max_rounds"] != 1:
        extras.append(sentences.in_words(setting | {"second_opinion": False}))
    if opinion:
        extras.append("its own second opinion" if opinion is True else f"a second opinion from {opinion}")
    return f"{model} with {listed(extras)}" if extras else f"{model} alone"


def cost_in_words(setting: Json, found: Json) -> str:
    return money(setting) if found["cost_in"] == "dollars" else f"{setting['cost']:,.0f} tokens"


def _is_next_cheaper(setting: Json, found: Json) -> bool:
    cheaper = found["next_cheaper"]
    return bool(cheaper) and described(cheaper) == described(setting)


def _scored(setting: Json, found: Json) -> str:
    return f"{described(setting)}, {_score(setting, found)}"


def _score(setting: Json, found: Json) -> str:
    return f"gets {setting['accuracy']:.1%} for {cost_in_words(setting, found)}"


def _lost(loss: Difference) -> str:
    return (
        f"{100 * loss['mean']:.1f} points (95% interval {100 * loss['low']:.1f} to {100 * loss['high']:.1f})"
    )
