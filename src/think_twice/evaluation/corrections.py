"""Training rows from the chains that went from a wrong answer to a verified one."""

import json
from collections import Counter
from typing import Any

from langchain_core.messages import AIMessage

from think_twice.core.waiting import run
from think_twice.evaluation.grading import GradedChain, Grading
from think_twice.evaluation.results import ChainId, Result
from think_twice.runs.folder import Output
from think_twice.text.reasoning import strip_reasoning


def write_corrections(grading: Grading, out: Output) -> Counter[str]:
    """Writes one row for each corrected chain, and counts the chains by what became of them."""
    counts = Counter(dict.fromkeys(("corrected", "right at once", "never right"), 0))
    folder = grading.folder
    with out.replacing() as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
        for id_, results in folder.chains().items():
            # After a regrading, a chain may have gone on past an answer that now counts as right.
            results = results[: next((each["round"] for each in results if each["correct"]), None)]
            if not (results and results[-1]["correct"]):
                counts["never right" if len(results) == folder.plan["rounds"] else "unfinished"] += 1
            elif (re_ask := _re_ask_after(results[:-1], id_, grading)) is None:
                counts["right at once"] += 1  # After only cut-off rounds, it got the plain question.
            elif (reply := _reply_text(folder.replies.at(results[-1]["reply_at"])["message"])) is None:
                counts["left out because reasoning and answer cannot be told apart"] += 1
            else:
                counts["corrected"] += 1
                messages = folder.messages(folder.question(id_), re_ask)
                messages.append({"role": "assistant", "content": reply})
                file.write(json.dumps({"messages": messages}) + "\n")
    return counts


def _re_ask_after(results: list[Result], id_: ChainId, grading: Grading) -> str | None:
    chain = GradedChain(grading, id_, len(results), results)
    run(chain.finish())
    return chain.re_ask()


def _reply_text(message: dict[str, Any]) -> str | None:
    """The verified reply in one format, however the provider delivered its reasoning."""
    reply = strip_reasoning(AIMessage(**message))
    text = f"<think>\n{reply.reasoning}\n</think>\n\n{reply.answer}" if reply.reasoning else reply.answer
    return text if text and strip_reasoning(text).answer == reply.answer else None
