"""Training rows from the chains that went from a wrong answer to a verified one."""

import json
from collections import Counter
from collections.abc import Sequence

from langchain_core.messages import AIMessage

from think_twice.core.options import PAPER_TEMPLATE
from think_twice.core.records import last_complete
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.results import Result
from think_twice.rules.prompt import re_ask_text
from think_twice.runs.folder import Output
from think_twice.runs.prompts import as_messages
from think_twice.text.reasoning import strip_reasoning


def write_corrections(folder: RunFolder, out: Output) -> Counter[str]:
    """Writes one row for each corrected chain, and counts the chains by what became of them."""
    counts = Counter(dict.fromkeys(("corrected", "right at once", "never right"), 0))
    settings = folder.plan["settings"]
    with out.replacing() as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
        for chain, results in folder.chains().items():
            # After a regrading, a chain may have gone on past an answer that now counts as right.
            results = results[: next((each["round"] for each in results if each["correct"]), None)]
            if not (results and results[-1]["correct"]):
                counts["never right" if len(results) == folder.plan["rounds"] else "unfinished"] += 1
            elif not last_complete(results[:-1]):  # After only cut-off rounds, it got the plain question.
                counts["right at once"] += 1
            elif (reply := _reply_text(folder, results)) is None:
                counts["left out because reasoning and answer cannot be told apart"] += 1
            else:
                counts["corrected"] += 1
                earlier = [folder.replies.at(each["reply_at"])["record"] for each in results[:-1]]
                question = folder.question(chain)
                re_ask = re_ask_text(settings.get("template", PAPER_TEMPLATE), earlier)
                messages = as_messages(f"{question.prompt}{re_ask}", question.earlier, settings.get("system"))
                messages.append({"role": "assistant", "content": reply})
                file.write(json.dumps({"messages": messages}) + "\n")
    return counts


def _reply_text(folder: RunFolder, results: Sequence[Result]) -> str | None:
    """The verified reply in one format, however the provider delivered its reasoning."""
    reply = strip_reasoning(AIMessage(**folder.replies.at(results[-1]["reply_at"])["message"]))
    text = f"<think>\n{reply.reasoning}\n</think>\n\n{reply.answer}" if reply.reasoning else reply.answer
    return text if text and strip_reasoning(text).answer == reply.answer else None
